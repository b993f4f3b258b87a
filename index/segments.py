"""A block of rows: packed codes, and whose they are.

    codes     | row 0 | row 1 | row 2 | ...     packed end to end
    live          1       0       1
    ids          17      17      40             these two are left out where row r holds the one
    vectors       0       1       0             code of the id `number * capacity + r`

Codes are looked up by *slot*, which stays the same when rows are reordered. Until then, the low
bits of a slot are its row.
"""

import mmap
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from index.interface import ID_LIMIT, Codes, Ids, Integers
from index.kernels.weights import COLUMN, aligned

Bitmap = NDArray[np.uint8]

_MOST_BYTES = 2**25
_MOST_ROWS = 2**18
_HUGE_PAGE = 2**21


def pack(flags: NDArray[np.bool_]) -> Bitmap:
    return np.packbits(flags, bitorder="little")


def unpack(bitmap: Bitmap) -> NDArray[np.bool_]:
    return np.unpackbits(bitmap, bitorder="little").view(np.bool_)


def segment_shift(size: int) -> int:
    """A segment has room for `1 << shift` codes of `size` bytes."""
    return min(_MOST_BYTES // size, _MOST_ROWS).bit_length() - 1


def _untouched(size: int) -> NDArray[np.uint8]:
    """Zeroed bytes that start with small pages, so that a small index takes little memory."""
    memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if sys.platform == "linux":
        with suppress(OSError):  # A kernel without huge pages.
            memory.madvise(mmap.MADV_HUGEPAGE)
            memory.madvise(mmap.MADV_NOHUGEPAGE, 0, _HUGE_PAGE)
    return np.frombuffer(memory, np.uint8)


@dataclass(frozen=True, eq=False)
class Segment:
    """A row that has been `written` keeps its bytes for as long as `codes` exists."""

    number: int
    codes: Codes
    written: Bitmap
    live: Bitmap
    lowest_id: int  # No row has a lower one.
    ids: NDArray[np.uint32] | None = None
    vectors: NDArray[np.uint16] | None = None
    slot_rows: NDArray[np.int32] | None = None  # Once reordered: each slot's row, or -1.

    @classmethod
    def empty(cls, number: int, size: int, *, with_ids: bool = False) -> Self:
        """The system provides the memory's pages as they are first written."""
        capacity = 1 << segment_shift(size)
        is_first = number * capacity in (0, ID_LIMIT)
        length = capacity * size + COLUMN  # Kernels read up to a column past the end of a code.
        memory = _untouched(length) if is_first else aligned(length, _HUGE_PAGE)
        codes = memory[: capacity * size].reshape(-1, size)
        nothing = np.zeros(capacity // 8, np.uint8)
        if not with_ids:
            return cls(number, codes, nothing, nothing, number * capacity)
        ids, vectors = (
            _untouched(4 * capacity).view(np.uint32),
            _untouched(2 * capacity).view(np.uint16),
        )
        return cls(number, codes, nothing, nothing, ID_LIMIT, ids, vectors)

    @property
    def first_slot(self) -> int:
        return self.number * len(self.codes)

    @cached_property
    def count(self) -> int:
        return int(np.bitwise_count(self.live.view(np.uint64)).sum())

    @cached_property
    def end(self) -> int:
        """One past the last live row."""
        words = self.live.view(np.uint64)
        last = len(words) - 1 - int((words[::-1] != 0).argmax())
        return 64 * last + int(words[last]).bit_length()

    @cached_property
    def record(self) -> tuple[int, ...]:
        """The fields of a kernel's SEGMENT."""
        arrays = (self.codes, self.live, self.ids, self.vectors, self.slot_rows)
        addresses = (0 if array is None else array.ctypes.data for array in arrays)
        return self.first_slot, -(-self.end // 64), self.lowest_id, *addresses

    def live_rows(self) -> Integers:
        return np.flatnonzero(unpack(self.live))

    def ids_of(self, rows: Integers) -> Ids:
        return rows + self.first_slot if self.ids is None else self.ids[rows].astype(np.int64)

    def accepts(self, slots: Integers, codes: Codes) -> NDArray[np.bool_]:
        """Which slots can take their codes without changing what a reader may be looking at."""
        rows = self._rows_of(slots)
        written = unpack(self.written)[rows]
        accepted = ~written
        if self.slot_rows is not None:
            accepted[:], written = False, written & (np.asarray(rows) >= 0)
        if written.any():
            accepted[written] = (self.codes[self._rows_of(slots[written])] == codes[written]).all(
                axis=1
            )
        return accepted

    def filling(self, slots: Integers, codes: Codes) -> Self:
        """With the codes in these slots, which accept them."""
        rows = self._rows_of(slots)
        self.codes[rows] = codes
        filled = np.zeros(len(self.codes), np.bool_)
        filled[rows] = True
        bitmap = pack(filled)
        return replace(self, written=self.written | bitmap, live=self.live | bitmap)

    def appending(self, first_row: int, codes: Codes, ids: Ids, vectors: Integers) -> Self:
        """With the codes and their owners in rows that have not been written."""
        assert self.ids is not None
        assert self.vectors is not None
        rows = slice(first_row, first_row + len(codes))
        self.ids[rows], self.vectors[rows] = ids, vectors
        filled = self.filling(self.first_slot + np.arange(rows.start, rows.stop), codes)
        return replace(filled, lowest_id=min(self.lowest_id, int(ids.min())))

    def clearing(self, slots: Integers) -> Self:
        """Without the codes in these slots, all of which have one."""
        live = unpack(self.live)
        live[self._rows_of(slots)] = False
        return replace(self, live=pack(live))

    def reordered(self, rows: Integers) -> Self:
        """A copy that has the live rows in this order, without gaps. It takes no new codes."""
        vectors = np.zeros_like(rows) if self.vectors is None else self.vectors[rows].astype(int)
        copy = self.empty(self.number, self.codes.shape[1], with_ids=True)
        copy = copy.appending(0, self.codes.take(rows, axis=0), self.ids_of(rows), vectors)
        moves = np.full(len(self.codes) + 1, -1, np.int32)  # The last entry keeps -1 as it is.
        moves[rows] = np.arange(len(rows))
        slot_rows = moves[:-1] if self.slot_rows is None else moves[self.slot_rows]
        return replace(copy, slot_rows=slot_rows)

    def _rows_of(self, slots: Integers) -> slice | NDArray[np.integer]:
        """The slots are distinct and in order."""
        first = self.first_slot
        if self.slot_rows is not None:
            return self.slot_rows[slots - first]
        if len(slots) and slots[-1] - slots[0] + 1 == len(slots):
            return slice(slots[0] - first, slots[-1] - first + 1)
        return slots - first
