"""Arrays in .npy and .npz files."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from app.ingestion.sources.manifests.tables import Parsed, Table, json_value, named_columns
from core.errors import InputError

_CELLS_AT_ONCE = 4096


class Array:
    """A .npy file, or the `member` of a .npz file."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self.path, self._member = path, member
        self.name = (member or "").removesuffix(".npy")
        with self._opened() as file:
            self.shape, self._by_column, self.dtype = _header(file)
            size = file.tell() + math.prod(self.shape) * self.dtype.itemsize
            if not (member or self.dtype.hasobject) and path.stat().st_size < size:
                raise EOFError("it is cut short")

    def batches(self, size: int) -> Iterator[NDArray[Any]]:
        with self._opened() as file:
            if self._by_column:
                whole = npy.read_array(file) if self._member else npy.open_memmap(self.path, "r")
                for at in range(0, len(whole), size):
                    yield np.array(whole[at : at + size], order="C")
                return
            _header(file)
            for at in range(0, self.shape[0], size):
                shape = (min(size, self.shape[0] - at), *self.shape[1:])
                data = bytearray(file.read(math.prod(shape) * self.dtype.itemsize))
                yield np.frombuffer(data, self.dtype).reshape(shape)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with _readable(self.path):
            if self._member:
                with zipfile.ZipFile(self.path) as archive, archive.open(self._member) as file:
                    yield file
            else:
                with self.path.open("rb") as file:
                    yield file


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole .npy or .npz file of numbers, as NumPy saves them: {error}"
        ) from error


def arrays_in(path: Path) -> list[Array]:
    with _readable(path), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    return [Array(path, name) for name in names if name.endswith(".npy")]


class ArrayColumns(Table):
    """Those arrays of a .npz file that have one value for each vector."""

    def __init__(self, arrays: list[Array]) -> None:
        path = arrays[0].path
        if pickled := [each.name for each in arrays if each.dtype.hasobject]:
            raise InputError(
                f"In {path}, {pickled[0]!r} is pickled, which is never read, as it can run code. "
                "Save it with .astype(str), or give a --manifest in its place."
            )
        self._arrays, self.files, self.remarks = arrays, [path], []
        self.columns = named_columns(path, [each.name for each in arrays])

    def __iter__(self) -> Iterator[Parsed]:
        for line, row in enumerate(zip(*map(_cells, self._arrays), strict=True), 1):
            yield line, dict(zip(self.columns, row, strict=True))


def _cells(array: Array) -> Iterator[Any]:
    for batch in array.batches(_CELLS_AT_ONCE):
        if batch.dtype.kind == "f":  # Or 9.99 would become 9.989999771118164.
            batch = batch.astype(str).astype(float)
        elif batch.dtype.kind == "M":
            batch = batch.astype("datetime64[us]")
        yield from map(json_value, batch.tolist())
