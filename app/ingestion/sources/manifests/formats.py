"""Which reader a manifest needs, by its first bytes."""

from collections.abc import Collection
from pathlib import Path

from app.ingestion.sources.manifests.parquet import Parquet, ParquetFile
from app.ingestion.sources.manifests.tables import Table, open_table
from core.errors import InputError

PARQUET, ZIP = b"PAR1", b"PK\3\4"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def first_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not a file. It is read twice, so it cannot be a pipe.")
    with path.open("rb") as file:
        return file.read(4)


def open_manifest(path: Path, known: Collection[str] = ()) -> Table:
    """`known` are further names by which the header can be told from a title."""
    start = first_bytes(path)
    if start == PARQUET:
        return Parquet(ParquetFile(path))
    if start == ZIP and path.suffix.lower() in (".xlsx", ".xlsm"):
        from app.ingestion.sources.manifests.workbook import Workbook  # Slow to import.

        return Workbook(path, known)
    if start == _OLD_OFFICE:
        raise InputError(
            f"{path} is an old .xls workbook, or has a password. Save it as .xlsx without one."
        )
    return open_table(path, known)
