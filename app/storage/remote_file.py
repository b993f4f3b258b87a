"""A file that lies elsewhere, read a range at a time."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

_LEAST_BYTES = 64 * 2**10
_MOST_BYTES = 4 * 2**20


class _Ranges(io.RawIOBase):
    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._fetch = fetch
        self._at = self._held_from = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + {io.SEEK_CUR: self._at, io.SEEK_END: self._size}.get(whence, 0))
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        offset = self._at - self._held_from
        if not 0 <= offset < len(self._held):
            # Reading on, each request asks for more; a jump starts small again.
            ahead = 2 * len(self._held) if offset == len(self._held) else 0
            count = min(max(_LEAST_BYTES, ahead, len(buffer)), _MOST_BYTES, self._size - self._at)
            self._held_from, self._held = self._at, memoryview(self._fetch(self._at, count))
            offset = 0
        part = self._held[offset : offset + len(buffer)]
        buffer[: len(part)] = part
        self._at += len(part)
        return len(part)


def remote_file(size: int, fetch: Callable[[int, int], bytes]) -> BinaryIO:
    """`fetch(start, count)` gives those bytes, or the first few of them."""
    return io.BufferedReader(_Ranges(size, fetch))
