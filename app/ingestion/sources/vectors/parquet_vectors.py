"""Vectors in a Parquet file: a column of lists, or a numbered column for each dimension."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.ingestion.sources.manifests.parquet import ParquetFile, is_list, is_number
from core import extras
from core.errors import InputError


class ParquetVectors:
    def __init__(self, file: ParquetFile, name: str, columns: list[str], width: int) -> None:
        self._file, self.name, self.columns = file, name, columns
        self.shape: tuple[int, ...] = (file.rows, width)

    @property
    def dtype(self) -> np.dtype[Any]:
        first = next(self.batches(1), None)
        return np.dtype(np.float32) if first is None else first.dtype

    def batches(self, size: int) -> Iterator[NDArray[Any]]:
        """A row without a vector gives zeros."""
        start = 0
        for batch in self._file.batches(self.columns, size):
            if len(self.columns) > 1:
                yield np.column_stack([_numbers(batch.column(name)) for name in self.columns])
            else:
                yield self._stacked(batch.column(0), start)
            start += len(batch)

    def _stacked(self, lists: Any, start: int) -> NDArray[Any]:
        width, filled = self.shape[1], np.ones(len(lists), bool)
        compute = extras.require("pyarrow.compute", "parquet")
        while is_list(lists.type):  # Twice for the shape [n, 1, d].
            lengths = _numbers(compute.list_value_length(lists).fill_null(0))
            lists = lists.flatten()
            wanted, what = (1, "lists") if is_list(lists.type) else (width, "numbers")
            for at in np.flatnonzero((lengths != wanted) & (lengths != 0))[:1]:
                raise InputError(
                    f"In {self._file.path}, row {start + np.flatnonzero(filled)[at]:,} of "
                    f"{self.name!r} has {lengths[at]:,} {what}, not {wanted:,}. "
                    "Each row must be one vector, and all must have the same length."
                )
            filled[np.flatnonzero(filled)] = lengths != 0
        numbers = _numbers(lists).reshape(-1, width)
        if numbers.dtype == np.uint8 and not filled.all():  # Zeros would pass for a code.
            raise InputError(f"In {self._file.path}, row {start + filled.argmin():,} is empty.")
        rows = np.zeros((len(filled), width), numbers.dtype)
        rows[filled] = numbers
        return rows


def _numbers(column: Any) -> NDArray[Any]:
    return np.asarray(column.to_numpy(zero_copy_only=False))


def vectors_in(file: ParquetFile) -> list[ParquetVectors]:
    """All that could be. Numbered columns go by what their names have in common."""
    found = [ParquetVectors(file, n, [n], width) for n, width in file.lists_of_numbers.items()]
    numbered = defaultdict[str, dict[int, str]](dict)
    for name, kind in file.types.items():
        if is_number(kind) and (parts := re.fullmatch(r"(.*?)([0-9]+)", name)):
            numbered[parts[1]][int(parts[2])] = name
    for prefix, names in numbered.items():
        if len(names) > 1:
            in_order = [names[number] for number in sorted(names)]
            found.append(ParquetVectors(file, prefix or in_order[0], in_order, len(names)))
    return [each for each in found if each.shape[1]]
