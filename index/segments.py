"""Packed codes in memory, found by id.

An id is a position: its high bits choose a segment and its low bits a row. Growing adds a segment
and moves nothing. A `Store` never changes: a write makes a new one that shares nearly all of its
memory, so a reader takes no lock and sees each write whole or not at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from index.interface import Codes, Ids
from index.kernels.intrinsics import compiled, copy, read64
from index.kernels.weights import COLUMN, aligned

MAX_BITS = 2**22
ID_LIMIT = 2**32

Bitmap = NDArray[np.uint8]

_SEGMENT_BYTES = 2**25
_SEGMENT_ROWS = 2**18
_HUGE_PAGE = 2**21
_SEGMENT = np.dtype([("codes", np.int64), ("live", np.int64), ("words", np.int64)], align=True)


def pack(flags: NDArray[np.bool_]) -> Bitmap:
    return np.packbits(flags, bitorder="little")


def unpack(bitmap: Bitmap) -> NDArray[np.bool_]:
    return np.unpackbits(bitmap, bitorder="little").view(np.bool_)


@dataclass(frozen=True, eq=False)
class Segment:
    """A row that has been `written` keeps its bytes for as long as `codes` exists."""

    codes: Codes
    written: Bitmap
    live: Bitmap
    count: int
    end: int  # One past the last live row.

    @classmethod
    def of(cls, codes: Codes, written: Bitmap, live: NDArray[np.bool_]) -> Self:
        end = live.tobytes().rfind(1) + 1
        return cls(codes, written, pack(live), int(np.count_nonzero(live)), end)

    def rows(self) -> Ids:
        return np.flatnonzero(unpack(self.live))


class Store:
    def __init__(self, bits: int) -> None:
        if not 1 <= bits <= MAX_BITS:
            raise ValueError(f"a code has 1 to {MAX_BITS} bits, not {bits}")
        self.bits = bits
        self.size = -(-bits // 8)
        self.shift = min(_SEGMENT_BYTES // self.size, _SEGMENT_ROWS).bit_length() - 1
        self.segment_rows = 1 << self.shift
        self.segments: dict[int, Segment] = {}
        self.table = np.zeros(0, _SEGMENT)  # The segments as kernels see them.
        self.count = 0
        self.end = 0  # One past the highest id.

    def allocate(self) -> Codes:
        """Memory for a segment. The system provides its pages as they are first written."""
        size = self.segment_rows * self.size
        # Kernels read up to a column past the end of a code.
        return aligned(size + COLUMN, _HUGE_PAGE)[:size].reshape(-1, self.size)

    def with_segments(self, changed: dict[int, Segment]) -> "Store":
        store = Store(self.bits)
        store.segments = {n: s for n, s in (self.segments | changed).items() if s.count}
        if not store.segments:
            return store
        last = max(store.segments)
        store.count = sum(segment.count for segment in store.segments.values())
        store.end = (last << self.shift) + store.segments[last].end
        store.table = np.zeros(last + 1, _SEGMENT)
        store.table[: len(self.table)] = self.table[: last + 1]
        for number, segment in changed.items():
            if number <= last:
                words = -(-segment.end // 64)
                store.table[number] = (segment.codes.ctypes.data, segment.live.ctypes.data, words)
        return store

    def adding(self, ids: Ids, codes: Codes) -> "Store":
        ids, codes = checked_rows(ids, codes, self.bits)
        changed = {}
        for number, rows, places in self._by_segment(ids):
            new = codes[places]
            if old := self.segments.get(number):
                memory, written, live = old.codes, unpack(old.written), unpack(old.live)
                again = written[rows]
                if not np.array_equal(memory[rows[again]], new[again]):
                    memory = self.allocate()
                    memory[written] = old.codes[written]
            else:
                memory = self.allocate()
                written, live = np.zeros((2, self.segment_rows), np.bool_)
            consecutive = rows[-1] - rows[0] + 1 == len(rows)
            where = slice(rows[0], rows[-1] + 1) if consecutive else rows
            memory[where] = new
            written[where] = live[where] = True
            changed[number] = Segment.of(memory, pack(written), live)
        return self.with_segments(changed)

    def removing(self, ids: Ids) -> "Store":
        changed = {}
        for number, rows, _ in self._by_segment(as_ids(ids)):
            if old := self.segments.get(number):
                live = unpack(old.live)
                live[rows] = False
                changed[number] = Segment.of(old.codes, old.written, live)
        return self.with_segments(changed)

    def contains(self, ids: Ids) -> NDArray[np.bool_]:
        return self._look_up(as_ids(ids), 0)[0]

    def codes(self, ids: Ids) -> Codes:
        return self._look_up(as_ids(ids), self.size)[1]

    def ids(self) -> Ids:
        parts = [(n << self.shift) + self.segments[n].rows() for n in sorted(self.segments)]
        return np.concatenate([np.empty(0, np.int64), *parts])

    def _look_up(self, ids: Ids, size: int) -> tuple[NDArray[np.bool_], Codes]:
        present, codes = np.zeros(len(ids), np.bool_), np.zeros((len(ids), size), np.uint8)
        _gather(self.table, self.shift, ids, present, codes.ctypes.data, size)
        return present, codes

    def _by_segment(self, ids: Ids) -> Iterator[tuple[int, Ids, slice | Ids]]:
        """Each segment's number, its rows in order, and where in `ids` they were last given."""
        places = None
        if (ids[1:] <= ids[:-1]).any():
            distinct, from_end = np.unique(ids[::-1], return_index=True)
            ids, places = distinct, len(ids) - 1 - from_end
        numbers = ids >> self.shift
        start = 0
        while start < len(ids):
            part = slice(start, int(numbers.searchsorted(numbers[start], "right")))
            rows = ids[part] & self.segment_rows - 1
            yield int(numbers[start]), rows, part if places is None else places[part]
            start = part.stop


def as_ids(ids: Ids) -> Ids:
    # Numba would compile a kernel again for a read-only array.
    return np.require(ids, np.int64, ["C", "W", "A"])


def checked_rows(ids: Ids, codes: Codes, bits: int) -> tuple[Ids, Codes]:
    ids, codes = as_ids(ids), np.asarray(codes)
    shape = (len(ids), -(-bits // 8))
    if codes.dtype != np.uint8 or codes.shape != shape:
        raise ValueError(f"expected uint8 codes of shape {shape}, got {codes.dtype} {codes.shape}")
    if len(ids) and not 0 <= ids.min() <= ids.max() < ID_LIMIT:
        raise ValueError(f"ids must be from 0 to {ID_LIMIT - 1}, got {ids.min()} to {ids.max()}")
    return ids, codes


@compiled
def _gather(
    table: NDArray[np.void], shift: int, ids: Ids, present: NDArray[np.bool_], out: int, size: int
) -> None:
    for place, id_ in enumerate(ids):
        if 0 <= id_ >> shift < len(table):
            segment: Any = table[id_ >> shift]
            row = id_ & (1 << shift) - 1
            if row >> 6 < segment.words and read64(segment.live + 8 * (row >> 6)) >> (row & 63) & 1:
                present[place] = True
                copy(out + place * size, segment.codes + row * size, size)
