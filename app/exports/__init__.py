"""Everything that goes out: tables, originals, sidecars and datasets."""

from app.exports.exports import Exports
from app.exports.names import file_name

__all__ = ["Exports", "file_name"]
