"""Features of picture files, computed once and kept on disk for training and evaluation."""

import hashlib
import logging
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path

import joblib
import numpy as np
import xxhash
from numpy.typing import NDArray
from tqdm import tqdm

from core.decoding import decode
from core.errors import InputError
from core.features.extractor import Extractor, Features
from core.features.weights import models_folder
from core.folders import display_name

_BATCH = 32
_CHECKED_BATCH = 256
_CHECKED_SIDE = 224
_log = logging.getLogger(__name__)


def cached_features(
    extractor: Extractor, paths: Sequence[Path], cache: Path | None = None, *, progress: bool = True
) -> Features:
    """`float32[n, D]`, rounded to float16 as a collection stores them.

    Rows are kept by the extractor's fingerprint and the file's content, batch by batch, so an
    interrupted run resumes and several runs can share the cache.
    """
    keys = [_content_key(path) for path in paths]
    features = np.empty((len(paths), sum(extractor.channels)), np.float32)
    with _opened(hashlib.sha256(extractor.fingerprint.encode()).hexdigest()[:24], cache) as store:

        def still_missing(rows: Sequence[int]) -> list[int]:
            return [row for row in rows if not _read(store, keys[row], features[row])]

        missing = still_missing(range(len(paths)))
        quiet = not (progress and missing)
        with tqdm(desc="features", total=len(missing), unit="picture", disable=quiet) as bar:
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                rows = still_missing(batch)  # Another run may have got there meanwhile.
                features[rows] = found = _extract(extractor, [paths[row] for row in rows])
                _write(store, zip((keys[row] for row in rows), map(bytes, found), strict=True))
                bar.update(len(batch))
    return features


def unreadable(paths: Sequence[Path]) -> set[Path]:
    """Those that are not pictures, each named in a warning. A sound file is decoded only once."""

    def check(path: Path, known: Collection[bytes]) -> bytes | None:
        try:
            if (key := _content_key(path)) not in known:
                decode(path, min_side=_CHECKED_SIDE)
        except InputError as error:
            pass_over(path, str(error))
            return None
        return key

    bad: set[Path] = set()
    with (
        _opened("readable", None) as store,
        ThreadPoolExecutor(joblib.cpu_count()) as pool,
        tqdm(desc="reading", total=len(paths), unit="picture", delay=2) as bar,
    ):
        known = {key for (key,) in store.execute("SELECT key FROM features")}
        for start in range(0, len(paths), _CHECKED_BATCH):
            batch = paths[start : start + _CHECKED_BATCH]
            keys = list(pool.map(check, batch, repeat(known)))
            _write(store, ((key, b"") for key in keys if key and key not in known))
            bad.update(path for path, key in zip(batch, keys, strict=True) if key is None)
            bar.update(len(batch))
    return bad


def pass_over(path: Path, reason: str) -> None:
    _log.warning("Passing over %r: %s", display_name(path), reason)


@contextmanager
def _opened(name: str, cache: Path | None) -> Iterator[sqlite3.Connection]:
    file = (cache or models_folder(None) / "features") / f"{name}.sqlite"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file, timeout=600)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, row BLOB)")
            yield store
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot use the feature cache {file}: {error}") from error


def _write(store: sqlite3.Connection, pairs: Iterable[tuple[bytes, bytes]]) -> None:
    with store:
        store.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", pairs)


def _content_key(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).digest()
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
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        prepared = list(pool.map(prepare, paths))
    return extractor.extract(prepared).astype(np.float16)
