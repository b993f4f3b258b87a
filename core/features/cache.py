"""Features of picture files, computed once and kept on disk for training and evaluation."""

import hashlib
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray
from tqdm import tqdm

from core.decoding import decode
from core.errors import InputError
from core.features.extractor import Extractor, Features
from core.features.runtime import cores
from core.features.weights import models_folder
from core.folders import display_name

_BATCH = 32


def cached_features(
    extractor: Extractor, paths: Sequence[Path], cache: Path | None = None, *, progress: bool = True
) -> Features:
    """`float32[n, D]`, rounded to float16 as a collection stores them.

    Rows are kept by the extractor's fingerprint and the file's content, batch by batch, so an
    interrupted run resumes and several runs can share the cache.
    """
    keys = [_content_key(path) for path in paths]
    features = np.empty((len(paths), sum(extractor.channels)), np.float32)
    file = _cache_file(extractor, cache)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file, timeout=600)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, row BLOB)")

            def still_missing(rows: Sequence[int]) -> list[int]:
                return [row for row in rows if not _read(store, keys[row], features[row])]

            missing = still_missing(range(len(paths)))
            quiet = not (progress and missing)
            with tqdm(desc="features", total=len(missing), unit="picture", disable=quiet) as bar:
                for start in range(0, len(missing), _BATCH):
                    batch = missing[start : start + _BATCH]
                    rows = still_missing(batch)  # Another run may have got there meanwhile.
                    features[rows] = found = _extract(extractor, [paths[row] for row in rows])
                    pairs = zip((keys[row] for row in rows), map(bytes, found), strict=True)
                    with store:
                        store.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", pairs)
                    bar.update(len(batch))
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot use the feature cache {file}: {error}") from error
    return features


def _cache_file(extractor: Extractor, cache: Path | None) -> Path:
    name = hashlib.sha256(extractor.fingerprint.encode()).hexdigest()[:24]
    return (cache or models_folder(None) / "features") / f"{name}.sqlite"


def _content_key(path: Path) -> bytes:
    try:
        return xxhash.xxh3_128_digest(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {display_name(path)}: {error.strerror}") from error


def _read(store: sqlite3.Connection, key: bytes, into: Features) -> bool:
    found = store.execute("SELECT row FROM features WHERE key = ?", (key,)).fetchall()
    if found:
        into[:] = np.frombuffer(found[0][0], np.float16)
    return bool(found)


def _extract(extractor: Extractor, paths: Sequence[Path]) -> NDArray[np.float16]:
    def prepare(path: Path) -> NDArray[np.generic]:
        try:
            image = decode(path, min_side=extractor.side).image
        except InputError as error:
            raise InputError(f"{display_name(path)}: {error}") from error
        return extractor.prepare(image)

    if not paths:
        return np.empty((0, sum(extractor.channels)), np.float16)
    with ThreadPoolExecutor(cores()) as pool:
        prepared = list(pool.map(prepare, paths))
    return extractor.extract(prepared).astype(np.float16)
