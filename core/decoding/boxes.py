"""Walking the ISO boxes of HEIF, JPEG XL, CR3 and MP4 files, and the chunks of PNG and RIFF."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_MOST_CHUNKS = 100_000


class Part(NamedTuple):
    """A box or a chunk, and where its content lies. A cut file ends before it does."""

    kind: bytes
    start: int
    end: int


def size_of(file: BinaryIO) -> int:
    return file.seek(0, io.SEEK_END)


def read_at(file: BinaryIO, at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)


def boxes_in(file: BinaryIO, at: int, end: int) -> Iterator[Part]:
    while at + 8 <= end and len(header := read_at(file, at, 16)) >= 8:
        size, kind = struct.unpack(">I4s", header[:8])
        content = at + 8
        if size == 1:
            size, content = int.from_bytes(header[8:]), at + 16
        at = at + size if size else end
        if at < content:
            return
        yield Part(kind, content, at)


def chunks_in(file: BinaryIO) -> Iterator[Part]:
    is_riff = read_at(file, 0, 4) == b"RIFF"
    at = 12 if is_riff else 8
    for _ in range(_MOST_CHUNKS):
        if len(header := read_at(file, at, 8)) < 8:
            return
        if is_riff:
            kind, size = struct.unpack("<4sI", header)
        else:
            size, kind = struct.unpack(">I4s", header)
        yield Part(kind, at + 8, at + 8 + size)
        at += 8 + size + (size % 2 if is_riff else 4)  # Padding, or a checksum.
