"""The .npy files that codes and vectors come in, read a few megabytes at a time."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app import limits
from core.descriptors.imported import MOST_DIMENSIONS
from core.errors import InputError


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ArrayFile:
    rows_at_once: int
    """As many as are stored under the write lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        mapped = self._map()
        self.rows, self.width = mapped.shape if mapped.ndim == 2 else (0, 0)
        self._type = mapped.dtype
        self._holds = f"{path} holds {mapped.dtype}{list(mapped.shape)}"

    def batches(self, size: int, start: int = 0) -> Iterator[NDArray[Any]]:
        for first in range(start, self.rows, size):
            # Mapped anew each time, so that the pages already read are let go.
            yield np.array(self._map()[first : first + size], order="C")

    def _map(self) -> NDArray[Any]:
        try:
            return np.lib.format.open_memmap(self.path, mode="r")
        except (ValueError, EOFError) as error:
            raise InputError(
                f"{self.path} is not a whole .npy file of numbers, as numpy.save writes: {error}"
            ) from error


class CodeFile(ArrayFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if self._type != np.uint8 or not self.width:
            hint = " Floats go to import-vectors." if self._type.kind == "f" else ""
            raise InputError(
                f"{self._holds}; codes are uint8[n, bits/8], "
                f"as from numpy.packbits(bits, axis=1, bitorder='little').{hint}"
            )
        self.bits = self.width * 8
        if self.bits > limits.CODE_BITS:
            raise InputError(
                f"{path} has {self.bits:,}-bit codes; the limit is {limits.CODE_BITS:,}."
            )
        self.rows_at_once = 2**20 // max(128, self.width)


class VectorFile(ArrayFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if self._type.kind not in "fiu" or not self.width:
            raise InputError(f"{self._holds}; vectors are numbers, with one row for each.")
        if self.width > MOST_DIMENSIONS:
            raise InputError(f"{self._holds}; a row has at most {MOST_DIMENSIONS:,} numbers.")
        self.rows_at_once = 2**20 // max(256, self.width)
