"""Codes and vectors from any of their files, read a few megabytes at a time."""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app import limits
from app.ingestion.sources.manifests.tables import Table
from app.ingestion.sources.vectors.shards import Shard, ShardTables, open_shards
from core.descriptors.imported import MOST_DIMENSIONS
from core.errors import InputError


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def joint_digest(*parts: object) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()


class ArrayFile:
    rows_at_once: int
    """As many as are stored under the write lock."""

    def __init__(self, path: Path, column: str | None = None) -> None:
        """`path` may be a folder of shards. `column` says which of several arrays is meant."""
        self.path = path
        self._shards = open_shards(path, column)
        self.width = _width(self._shards[0])
        for shard in self._shards:
            dtype = shard.vectors.dtype
            holds = f"{shard.path} holds {dtype}{list(shard.vectors.shape)}"
            if dtype.hasobject:
                raise InputError(f"{holds}: pickled objects, or rows of different lengths.")
            if _width(shard) != self.width:
                raise InputError(f"{holds}, but the first shard has {self.width:,} numbers a row.")
            self._check(dtype, holds)
        self.rows = sum(shard.vectors.shape[0] for shard in self._shards)

    def _check(self, dtype: np.dtype[Any], holds: str) -> None:
        raise NotImplementedError

    def batches(self, size: int, start: int = 0) -> Iterator[NDArray[Any]]:
        """None has rows of two shards."""
        for shard in self._shards:
            for batch in shard.vectors.batches(size):
                if start < len(batch):
                    yield batch[start:].reshape(-1, self.width)
                start = max(0, start - len(batch))

    def digests(self) -> list[tuple[str, int]]:
        """Of each shard's vectors, with their number."""
        return [(_digest(shard), shard.vectors.shape[0]) for shard in self._shards]

    def table(self) -> Table | None:
        """What the files say of their own rows."""
        table = ShardTables([shard.table() for shard in self._shards if shard.table])
        return table if table.columns else None


def _width(shard: Shard) -> int:
    """0 unless it has one vector for each row."""
    shape = shard.vectors.shape
    return math.prod(shape[1:]) if len(shape) > 1 and sum(n > 1 for n in shape[1:]) <= 1 else 0


def _digest(shard: Shard) -> str:
    digest = file_digest(shard.path)
    return joint_digest(digest, shard.vectors.name) if shard.vectors.name else digest


class CodeFile(ArrayFile):
    def _check(self, dtype: np.dtype[Any], holds: str) -> None:
        if dtype != np.uint8 or not self.width:
            hint = " Floats go to import-vectors." if dtype.kind == "f" else ""
            raise InputError(
                f"{holds}; codes are uint8[n, bits/8], "
                f"as from numpy.packbits(bits, axis=1, bitorder='little').{hint}"
            )
        self.bits = self.width * 8
        if self.bits > limits.CODE_BITS:
            raise InputError(
                f"{self.path} has {self.bits:,}-bit codes; the limit is {limits.CODE_BITS:,}."
            )
        self.rows_at_once = 2**20 // max(128, self.width)


class VectorFile(ArrayFile):
    def _check(self, dtype: np.dtype[Any], holds: str) -> None:
        if dtype.kind not in "fiu" or not self.width:
            raise InputError(f"{holds}; vectors are numbers, with one row for each.")
        if self.width > MOST_DIMENSIONS:
            raise InputError(f"{holds}; a row has at most {MOST_DIMENSIONS:,} numbers.")
        self.rows_at_once = 2**20 // max(256, self.width)
