"""The files that vectors come in: one, or a folder of shards with their metadata."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from app.ingestion.sources.manifests.formats import PARQUET, ZIP, first_bytes
from app.ingestion.sources.manifests.parquet import LONG_LIST, Parquet, ParquetFile
from app.ingestion.sources.manifests.tables import Parsed, Table, column_name
from app.ingestion.sources.vectors.numpy_files import Array, ArrayColumns, arrays_in
from app.ingestion.sources.vectors.parquet_vectors import ParquetVectors, vectors_in
from core.errors import InputError

_Vectors = TypeVar("_Vectors", Array, ParquetVectors)

_NPY = b"\x93NUM"
_NOT_READ = {
    "a PyTorch file": (".pt", ".pth"),
    "a pickle, which can run code": (".pkl", ".pickle", ".joblib"),
    "an HDF5 file": (".h5", ".hdf5"),
    "a safetensors file": (".safetensors",),
    "an Arrow file": (".arrow", ".feather"),
    "a Faiss index": (".faiss", ".index"),
    "a spreadsheet or text": (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xls", ".xlsx"),
}
_READ = "Vectors are read from .npy, .npz and Parquet files; numpy.save writes the first."


@dataclass(frozen=True)
class Shard:
    path: Path
    vectors: Array | ParquetVectors
    table: Callable[[], Table] | None = None
    """Opens what else is known of its rows."""


def open_shards(path: Path, name: str | None) -> list[Shard]:
    """`name` is that of the vectors' column or array, where there are several."""
    if not path.is_dir():
        return [_shard(path, name)]
    # clip-retrieval writes img_emb/img_emb_0.npy, text_emb/... and metadata/metadata_0.parquet.
    inner = path / (name or "img_emb")
    folder = inner if inner.is_dir() else path
    if not (arrays := _files(folder, ".npy")):
        if not (files := _files(folder, ".npz") or _files(folder, ".parquet")):
            raise InputError(f"{folder} has no shards. {_READ}")
        return [_shard(each, name) for each in files]
    series = [re.sub(r"[\d_-]*$", "", each.stem) for each in arrays]
    if len(set(series)) > 1:
        if (name := name or "img_emb") not in series:
            raise InputError(_choice(folder, sorted(set(series))))
        arrays = [each for each, own in zip(arrays, series, strict=True) if own == name]
    shards = [_shard(each, None) for each in arrays]
    is_inner = folder.resolve().name in ("img_emb", "text_emb")
    beside = (folder.resolve().parent if is_inner else path) / "metadata"
    tables = _files(folder, ".parquet") or _files(beside, ".parquet")
    return _with_metadata(shards, tables) if tables else shards


def _files(folder: Path, suffix: str) -> list[Path]:
    """Shard 10 comes after shard 9."""
    found = (each for each in folder.glob("[!._]*") if each.suffix.lower() == suffix)
    return sorted(found, key=lambda each: (_numbers(each), each.name))


def _numbers(path: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", path.stem)))


def _with_metadata(shards: list[Shard], tables: list[Path]) -> list[Shard]:
    by_number = {_numbers(each): each for each in tables}
    paired = []
    for shard in shards:
        if not (path := by_number.pop(_numbers(shard.path), None)):
            raise InputError(f"{shard.path} has no metadata of its number in {tables[0].parent}.")
        file, rows = ParquetFile(path), sum(shard.vectors.shape[:1])
        if file.rows != rows:
            raise InputError(f"{shard.path} has {rows:,} rows, but {path} has {file.rows:,}.")
        paired.append(replace(shard, table=partial(Parquet, file)))
    for path in by_number.values():
        raise InputError(f"{path} has no vectors of its number in {shards[0].path.parent}.")
    return paired


def _shard(path: Path, name: str | None) -> Shard:
    start = first_bytes(path)
    if start == PARQUET:
        file = ParquetFile(path)
        vectors = _chosen(path, vectors_in(file), name)
        has_more = len(file.types) > len(vectors.columns)
        return Shard(path, vectors, partial(Parquet, file, vectors.columns) if has_more else None)
    for what, suffixes in _NOT_READ.items():
        if path.suffix.lower() in suffixes and start != _NPY:
            raise InputError(f"{path} is {what}. {_READ}")
    if start == ZIP:
        arrays = arrays_in(path)
        array = _chosen(path, [each for each in arrays if len(each.shape) > 1], name)
        others = [each for each in arrays if each.shape == array.shape[:1]]
        return Shard(path, array, partial(ArrayColumns, others) if others else None)
    if name:
        raise InputError(f"--column names {name!r}, but {path} has no columns.")
    return Shard(path, Array(path))


def _chosen(path: Path, found: Sequence[_Vectors], name: str | None) -> _Vectors:
    if not found:
        raise InputError(
            f"{path} has no vectors: no array with a row for each, no column of lists of numbers, "
            "and no numbered columns such as dim_0 and dim_1."
        )
    if name:
        fitting = [each for each in found if column_name(each.name) == column_name(name)]
    else:
        fitting = [each for each in found if each.shape[-1] >= LONG_LIST] or list(found)
    if len(fitting) != 1:
        raise InputError(_choice(path, [each.name for each in found]))
    return fitting[0]


def _choice(path: Path, names: list[str]) -> str:
    listed = ", ".join(map(repr, names[:10]))
    return f"The vectors in {path} could be {listed}. Say which with --column vector=NAME."


class ShardTables(Table):
    """The shards' tables, end to end."""

    def __init__(self, tables: list[Table]) -> None:
        self._tables = tables
        self.files = [path for each in tables for path in each.files]
        self.columns = list(dict.fromkeys(name for each in tables for name in each.columns))
        self.remarks = list(dict.fromkeys(text for each in tables for text in each.remarks))

    def __iter__(self) -> Iterator[Parsed]:
        return enumerate((fields for each in self._tables for _, fields in each), 1)
