"""Everything that goes out: tables, originals, sidecars and datasets."""

from app.pictures.export.exports import Exports
from app.pictures.export.names import file_name

__all__ = ["Exports", "file_name"]
