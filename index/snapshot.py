"""An index's contents in a file. Numbers are little-endian.

    magic | version u32 | bits u32 | segments u32 | label bytes u32 | next slot u64 | tail bytes u64
    XXH3-64 of the tail | label
    for each segment:   number | live rows | rows with ids | slots with rows | XXH3-64 of its body
    XXH3-64 of all the above
    for each segment, its body:   bitmap of live rows | their codes | ids | vectors | slots' rows
    the tail: arrays in NumPy's format, which hold the directory and the partitions

Each body has its own checksum, so that all cores can load and verify at once.
"""

import io
import os
import struct
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from index.contents import Contents
from index.interface import Codes
from index.segments import Segment, unpack

_MAGIC = b"likethese index\n"
_VERSION = 3
_HEADER = struct.Struct("<16sIIIIQQ8s")
_BODY = struct.Struct("<QQQQQ")
_CHECKSUM_BYTES = 8
_PIECE = 2**19  # Hashed while it is still in the cache.


class SnapshotError(Exception):
    """The snapshot is missing, damaged or of another format; rebuild the index instead."""


class _Body(NamedTuple):
    number: int
    live: int
    with_ids: int
    slots: int
    checksum: int = 0

    def length(self, contents: Contents) -> int:
        bitmap = 1 << contents.shift >> 3
        return bitmap + self.live * contents.size + 6 * self.with_ids + 4 * self.slots

    def parts(self, segment: Segment, live_codes: Codes) -> list[NDArray[np.uint8]]:
        owners = [
            each[: self.with_ids] for each in (segment.ids, segment.vectors) if each is not None
        ]
        arrays: list[NDArray[Any] | None] = [segment.live, live_codes, *owners, segment.slot_rows]
        return [array.reshape(-1).view(np.uint8) for array in arrays if array is not None]


def write(path: Path, contents: Contents, label: str, arrays: Iterable[NDArray[Any]]) -> None:
    text = label.encode()
    tail = io.BytesIO()
    for array in (contents.directory.entries(), *arrays):
        np.save(tail, array, allow_pickle=False)
    sizes = (contents.bits, len(contents.segments), len(text), contents.next_slot, tail.tell())
    head = _HEADER.pack(_MAGIC, _VERSION, *sizes, xxhash.xxh3_64_digest(tail.getbuffer())) + text
    with path.open("wb") as file:
        file.seek(len(head) + len(contents.segments) * _BODY.size + _CHECKSUM_BYTES)
        for number, segment in contents.segments.items():
            with_ids = 0 if segment.ids is None else segment.end
            slots = 0 if segment.slot_rows is None else len(segment.slot_rows)
            body, checksum = _Body(number, segment.count, with_ids, slots), xxhash.xxh3_64()
            for part in body.parts(segment, segment.codes.take(segment.live_rows(), axis=0)):
                checksum.update(part.data)
                file.write(part.data)
            head += _BODY.pack(*body._replace(checksum=checksum.intdigest()))
        file.write(tail.getbuffer())
        file.seek(0)
        file.write(head + xxhash.xxh3_64_digest(head))


def read(path: Path, threads: int) -> tuple[Contents, str, list[NDArray[Any]]]:
    try:
        with ExitStack() as stack:
            # One for each thread, opened together in case the file is replaced during the load.
            return _read([stack.enter_context(path.open("rb")) for _ in range(threads)])
    except (OSError, ValueError, struct.error) as error:
        raise SnapshotError(f"cannot use the snapshot {path}: {error}") from error


def _read(files: list[io.BufferedReader]) -> tuple[Contents, str, list[NDArray[Any]]]:
    file = files[0]
    length = os.fstat(file.fileno()).st_size
    head = file.read(_HEADER.size)
    magic, version, bits, segments, label_size, next_slot, tail_size, tail_checksum = (
        _HEADER.unpack(head)
    )
    if magic != _MAGIC:
        raise ValueError("it is not a snapshot")
    if version != _VERSION:
        raise ValueError(f"its format is version {version}, not {_VERSION}")
    label_end = _HEADER.size + label_size
    offset = label_end + segments * _BODY.size + _CHECKSUM_BYTES
    if offset > length:
        raise ValueError("it is cut short")
    head += file.read(offset - _CHECKSUM_BYTES - len(head))
    if file.read(_CHECKSUM_BYTES) != xxhash.xxh3_64_digest(head):
        raise ValueError("its header is damaged")

    empty, bodies = Contents(bits), []
    for body in map(_Body._make, _BODY.iter_unpack(head[label_end:])):
        bodies.append((offset, body))
        offset += body.length(empty)
    if offset + tail_size != length:
        raise ValueError(f"it has {length} bytes instead of {offset + tail_size}")
    file.seek(offset)
    entries, *arrays = _read_tail(file.read(tail_size), tail_checksum)

    supply = iter(bodies)
    with ThreadPoolExecutor(len(files)) as pool:
        shares = pool.map(
            lambda own: [_read_body(own, empty.size, *each) for each in supply], files
        )
        loaded = [segment for share in shares for segment in share]
    directory = empty.directory.adding(entries)
    contents = empty.with_segments(loaded, directory=directory, next_slot=next_slot)
    return contents, head[_HEADER.size : label_end].decode(), arrays


def _read_tail(tail: bytes, expected: bytes) -> list[NDArray[Any]]:
    if xxhash.xxh3_64_digest(tail) != expected:
        raise ValueError("its directory or partitions are damaged")
    stream, arrays = io.BytesIO(tail), []
    while stream.tell() < len(tail):
        arrays.append(np.load(stream))
    return arrays


def _read_body(file: io.BufferedReader, size: int, offset: int, body: _Body) -> Segment:
    segment = Segment.empty(body.number, size, with_ids=body.with_ids > 0)
    if body.slots:
        segment = replace(segment, slot_rows=np.empty(body.slots, np.int32))
    checksum = xxhash.xxh3_64()
    file.seek(offset)
    for part in body.parts(segment, segment.codes[: body.live]):
        for start in range(0, len(part), _PIECE):
            piece = part[start : start + _PIECE].data
            file.readinto(piece)
            checksum.update(piece)
    if checksum.intdigest() != body.checksum:
        raise ValueError("its codes are damaged")
    if segment.end > body.live:
        packed = segment.codes.view(f"V{size}")[:, 0]
        packed[unpack(segment.live)] = packed[: body.live].copy()
    lowest_id = segment.lowest_id if segment.ids is None else segment.ids[: segment.end].min()
    return replace(segment, written=segment.live, lowest_id=int(lowest_id))
