"""A store in a file. Numbers are little-endian.

    magic | version u32 | bits u32 | segments u32 | label bytes u32 | tail bytes u64
    XXH3-64 of the tail | label
    for each segment:   number u64 | live codes u64 | XXH3-64 of its body
    XXH3-64 of all the above
    for each segment, its body:   the bitmap of live rows | their codes
    the tail: arrays in NumPy's format, which hold the partitions

Each body has its own checksum, so that all cores can load and verify at once.
"""

import io
import os
import struct
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock
from numpy.typing import NDArray

from index.segments import Segment, Store, unpack

_MAGIC = b"likethese index\n"
_VERSION = 1
_HEADER = struct.Struct("<16sIIIIQ8s")
_ENTRY = struct.Struct("<QQQ")
_CHECKSUM_BYTES = 8
_PIECE = 2**19  # Hashed while it is still in the cache.


class SnapshotError(Exception):
    """The snapshot is missing, damaged or of another format; rebuild the index instead."""


def write(path: Path, store: Store, label: str, arrays: Iterable[NDArray[Any]]) -> None:
    """Replace the file atomically and durably. A failure leaves the old one, and nothing else."""
    text = label.encode()
    tail = io.BytesIO()
    for array in arrays:
        np.save(tail, array, allow_pickle=False)
    sizes = (store.bits, len(store.segments), len(text), tail.tell())
    head = _HEADER.pack(_MAGIC, _VERSION, *sizes, xxhash.xxh3_64_digest(tail.getbuffer())) + text
    # One fixed name, so that what a killed process left is overwritten and cannot pile up.
    partial = path.with_name(f"{path.name}.partial")
    with FileLock(path.with_name(f"{path.name}.lock")):
        try:
            with partial.open("wb") as file:
                file.seek(len(head) + len(store.segments) * _ENTRY.size + _CHECKSUM_BYTES)
                for number, segment in sorted(store.segments.items()):
                    checksum = xxhash.xxh3_64()
                    for part in (segment.live, segment.codes.take(segment.rows(), axis=0)):
                        checksum.update(part.data)
                        file.write(part.data)
                    head += _ENTRY.pack(number, segment.count, checksum.intdigest())
                file.write(tail.getbuffer())
                file.seek(0)
                file.write(head + xxhash.xxh3_64_digest(head))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read(path: Path, threads: int) -> tuple[Store, str, list[NDArray[Any]]]:
    try:
        with path.open("rb") as file:
            return _read(file.fileno(), threads)
    except (OSError, ValueError, struct.error) as error:
        raise SnapshotError(f"cannot use the snapshot {path}: {error}") from error


def _read(file: int, threads: int) -> tuple[Store, str, list[NDArray[Any]]]:
    length = os.fstat(file).st_size
    fields = _HEADER.unpack(os.pread(file, _HEADER.size, 0))
    magic, version, bits, segments, label_size, tail_size, tail_checksum = fields
    if magic != _MAGIC:
        raise ValueError("it is not a snapshot")
    if version != _VERSION:
        raise ValueError(f"its format is version {version}, not {_VERSION}")
    label_end = _HEADER.size + label_size
    offset = label_end + segments * _ENTRY.size + _CHECKSUM_BYTES
    if offset > length:
        raise ValueError("it is cut short")
    head = os.pread(file, offset - _CHECKSUM_BYTES, 0)
    if os.pread(file, _CHECKSUM_BYTES, len(head)) != xxhash.xxh3_64_digest(head):
        raise ValueError("its header is damaged")

    empty = Store(bits)
    bodies = {}
    for number, count, checksum in _ENTRY.iter_unpack(head[label_end:]):
        bodies[number] = (offset, count, checksum)
        offset += empty.segment_rows // 8 + count * empty.size
    if offset + tail_size != length:
        raise ValueError(f"it has {length} bytes instead of {offset + tail_size}")
    arrays = _read_tail(os.pread(file, tail_size, offset), tail_checksum)
    with ThreadPoolExecutor(threads) as pool:
        loaded = pool.map(lambda body: _read_segment(file, empty, *body), bodies.values())
        store = empty.with_segments(dict(zip(bodies, loaded, strict=True)))
    return store, head[_HEADER.size : label_end].decode(), arrays


def _read_tail(tail: bytes, expected: bytes) -> list[NDArray[Any]]:
    if xxhash.xxh3_64_digest(tail) != expected:
        raise ValueError("its partitions are damaged")
    stream, arrays = io.BytesIO(tail), []
    while stream.tell() < len(tail):
        arrays.append(np.load(stream))
    return arrays


def _read_segment(file: int, store: Store, offset: int, count: int, expected: int) -> Segment:
    bitmap = np.empty(store.segment_rows // 8, np.uint8)
    codes = store.allocate()
    checksum = xxhash.xxh3_64()
    for part in (bitmap, codes[:count].reshape(-1)):
        for start in range(0, len(part), _PIECE):
            piece = part[start : start + _PIECE].data
            offset += os.preadv(file, [piece], offset)
            checksum.update(piece)
    if checksum.intdigest() != expected:
        raise ValueError("its codes are damaged")
    live = unpack(bitmap)
    if not live[:count].all():
        packed = codes.view(f"V{store.size}")[:, 0]
        packed[live] = packed[:count].copy()
    return Segment.of(codes, bitmap, live)
