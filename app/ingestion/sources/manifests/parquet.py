"""Parquet files, as manifests and as vectors. They are read a few rows at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from app.ingestion.sources.manifests.tables import Parsed, Table, json_value, named_columns
from core import extras
from core.errors import InputError

LONG_LIST = 16
"""So many numbers are an embedding, and fewer are more likely a box or a colour."""

_ROWS_AT_ONCE = 1024


def arrow() -> ModuleType:
    return extras.require("pyarrow", "parquet")


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            self.rows: int = file.metadata.num_rows
            # pandas stores its index under such a name.
            fields = (each for each in file.schema_arrow if not each.name.startswith("__index_"))
            self.types: dict[str, Any] = {each.name: each.type for each in fields}

    def batches(self, columns: list[str], size: int) -> Iterator[Any]:
        with self._opened() as file:
            yield from file.iter_batches(size, columns=columns, use_threads=False)

    @cached_property
    def lists_of_numbers(self) -> dict[str, int]:
        """Each such column, with the length of its first list."""
        lengths = {}
        for name, kind in self.types.items():
            if is_list(kind) and is_number(_item(kind)):
                cells = (cell for batch in self.batches([name], 64) for cell in batch.column(0))
                first: list[Any] = next(filter(None, (cell.as_py() for cell in cells)), [])
                lengths[name] = len(first[0] if first and isinstance(first[0], list) else first)
        return lengths

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        parquet = extras.require("pyarrow.parquet", "parquet")
        try:
            # Without a buffer, a whole group of rows is read at once, and that may be all.
            with (
                self.path.open("rb") as file,
                parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as opened,
            ):
                yield opened
        except (arrow().ArrowException, OSError) as error:
            raise InputError(f"{self.path} is not a whole Parquet file: {error}") from error


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def is_number(kind: Any) -> bool:
    return bool(arrow().types.is_floating(kind) or arrow().types.is_integer(kind))


def _item(kind: Any) -> Any:
    return _item(kind.value_type) if is_list(kind) else kind


def _holds_bytes(kind: Any) -> bool:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    return any(map(_holds_bytes, inner)) if kind.num_fields else "binary" in str(kind)


class Parquet(Table):
    def __init__(self, file: ParquetFile, without: Collection[str] = ()) -> None:
        self._file, self.files = file, [file.path]
        long = {name for name, length in file.lists_of_numbers.items() if length >= LONG_LIST}
        rest = [name for name in file.types if name not in without]
        unfit = [name for name in rest if name in long or _holds_bytes(file.types[name])]
        self.remarks = [f"The column {name!r} holds bytes or vectors: left out." for name in unfit]
        self._read = [name for name in rest if name not in unfit]
        self.columns = named_columns(file.path, self._read)

    def __iter__(self) -> Iterator[Parsed]:
        batches = self._file.batches(self._read, _ROWS_AT_ONCE)
        rows = (row for batch in batches for row in zip(*map(_cells, batch.columns), strict=True))
        for line, row in enumerate(rows, 1):
            yield line, dict(zip(self.columns, row, strict=True))


def _cells(column: Any) -> list[Any]:
    pa = arrow()
    if pa.types.is_float32(column.type):  # Or 9.99 would become 9.989999771118164.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(column.type):  # Python has no nanoseconds.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return list(map(json_value, column.to_pylist()))
