"""How large a picture may be, and how much memory the decodes of one process may hold at once."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from core.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 250_000_000
# Row pointers and resampling weights grow with a side, however few the pixels are.
MAX_SIDE = 100_000
MAX_FRAMES = 10_000
# Only floats or many bands can pass the other limits and still reach this one.
MAX_SAMPLE_BYTES = 2**30

MAX_VIDEO_BYTES = 64 * 2**30
MAX_VIDEO_PIXELS = 8192 * 4608  # In a frame: 8K.
MAX_VIDEO_SIDE = 16_384
MAX_VIDEO_SECONDS = 24 * 3600
MAX_VIDEO_PACKETS = 10_000_000  # Of picture and sound. FFmpeg's index takes about 50 bytes for one.


class TooLargeError(InputError):
    """A picture is past one of the stated limits."""


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise TooLargeError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB")


def read_still(file: BinaryIO) -> bytes:
    """All of it, unless it is too large for a still."""
    size = file.seek(0, io.SEEK_END)
    check_bytes(size)
    file.seek(0)
    return file.read(size)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise TooLargeError(
            f"{width:,} x {height:,} pixels is past the limit of "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side"
        )


def check_sample_bytes(count: int) -> None:
    if count > MAX_SAMPLE_BYTES:
        raise TooLargeError(f"its samples are past the limit of {MAX_SAMPLE_BYTES // 2**30} GiB")


def check_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise TooLargeError(f"the file has more than the limit of {MAX_FRAMES:,} frames or pages")


def check_video_bytes(count: int) -> None:
    if count > MAX_VIDEO_BYTES:
        raise TooLargeError(f"the video is larger than the limit of {MAX_VIDEO_BYTES // 2**30} GiB")


def check_video_size(width: int, height: int) -> None:
    if width * height > MAX_VIDEO_PIXELS or max(width, height) > MAX_VIDEO_SIDE:
        raise TooLargeError(
            f"{width:,} x {height:,} pixels is past a video's limit of "
            f"{MAX_VIDEO_PIXELS // 10**6} megapixels and {MAX_VIDEO_SIDE:,} pixels a side"
        )


def check_video_seconds(seconds: float) -> None:
    if seconds > MAX_VIDEO_SECONDS:
        hours = MAX_VIDEO_SECONDS // 3600
        raise TooLargeError(f"the video is longer than the limit of {hours} hours")


def check_video_packets(count: int) -> None:
    if count > MAX_VIDEO_PACKETS:
        raise TooLargeError(
            f"the video has more than the limit of {MAX_VIDEO_PACKETS:,} frames of picture "
            "and sound"
        )


class MemoryBudget:
    """Makes large decodes take turns. One that needs more than the whole budget runs alone."""

    def __init__(self, total: int, negligible: int) -> None:
        self._total = total
        self._negligible = negligible
        self._free = total
        self._freed = threading.Condition()
        # Only the head of the queue waits for memory, so smaller decodes cannot starve it.
        self._queue = threading.Lock()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        if size <= self._negligible:
            yield
            return
        size = min(size, self._total)
        with self._queue, self._freed:
            self._freed.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._freed:
                self._free += size
                self._freed.notify()


BUDGET = MemoryBudget(total=2**30, negligible=16 * 2**20)
