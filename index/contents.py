"""The codes of an index, found by id.

    slots | 0 ... 2**32 - 1: home, one for each id | 2**32 ...: appended, in order of arrival |

An id with one code keeps it in its home slot, which needs no bookkeeping. Several codes, or one
that replaces another, are appended, and the directory says where. A slot's high bits choose its
segment, so growing adds a segment and moves nothing.

`Contents` never change: a write makes new ones that share nearly all of their memory, so a reader
takes no lock and sees each write whole or not at all. Only the newest may be written to.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from index.batch import Batch, as_integers, checked_batch, one_for_each, runs, starts
from index.directory import ENTRY, Directory, by_high_bits
from index.interface import ID_LIMIT, Codes, Ids, Integers
from index.kernels.intrinsics import compiled, copy, has_bit, read32
from index.kernels.scan import SEGMENT
from index.segments import Segment, pack, segment_shift

MAX_BITS = 2**22


@dataclass(frozen=True, eq=False)
class Contents:
    bits: int
    segments: dict[int, Segment] = field(default_factory=dict)  # In order, and none is empty.
    directory: Directory = field(default_factory=lambda: Directory({}))
    next_slot: int = ID_LIMIT

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= MAX_BITS:
            raise ValueError(f"a code has 1 to {MAX_BITS} bits, not {self.bits}")

    @property
    def size(self) -> int:
        """Bytes in a code."""
        return -(-self.bits // 8)

    @property
    def shift(self) -> int:
        return segment_shift(self.size)

    @cached_property
    def row_count(self) -> int:
        return sum(segment.count for segment in self.segments.values())

    @cached_property
    def id_count(self) -> int:
        return sum(segment.count for segment in self._homes) + self.directory.count

    @cached_property
    def end(self) -> int:
        """One past the highest id."""
        if not self._homes:
            return self.directory.end
        last = self._homes[-1]
        rows = np.array([last.end - 1]) if last.ids is None else last.live_rows()
        return max(int(last.ids_of(rows).max()) + 1, self.directory.end)

    @cached_property
    def table(self) -> NDArray[np.void]:
        """The segments as kernels see them."""
        return np.array([segment.record for segment in self.segments.values()], SEGMENT)

    def ids(self) -> Ids:
        """In no particular order."""
        at_home = (segment.ids_of(segment.live_rows()) for segment in self._homes)
        return np.concatenate([self.directory.entries()["id"].astype(np.int64), *at_home])

    def contains(self, ids: Ids) -> NDArray[np.bool_]:
        return self._gather(self.directory.find(as_integers(ids))[0], 0)[0]

    def counts(self, ids: Ids) -> Integers:
        slots, counts = self.directory.find(as_integers(ids))
        return np.maximum(counts, self._gather(slots, 0)[0])

    def codes(self, ids: Ids, vectors: Integers | None = None) -> Codes:
        slots, counts = self.directory.find(as_integers(ids))
        if vectors is not None:
            vectors = one_for_each(slots, vectors, "vectors")
            held = (vectors == 0) | (vectors > 0) & (vectors < counts)
            slots = np.where(held, slots + vectors, -1)
        return self._gather(slots, self.size)[1]

    def batch(self, ids: Ids) -> Batch:
        """All the codes of these ids, which are present."""
        slots, counts = self.directory.find(ids)
        counts = np.maximum(counts, 1)
        return Batch(ids, self._gather(runs(slots, counts), self.size)[1], counts)

    def adding(self, ids: Ids, codes: Codes, counts: Integers | None = None) -> Self:
        batch, contents = checked_batch(self.bits, ids, codes, counts).in_order(), self
        if len(batch.ids) and batch.ids[0] < self.end:
            held = self.counts(batch.ids)
            # Replayed writes are common, and must not use up slots.
            changed = held != batch.counts
            if len((alike := batch.select(~changed)).ids):
                differing = (self.batch(alike.ids).codes != alike.codes).any(axis=1)
                changed[~changed] = np.logical_or.reduceat(differing, starts(alike.counts))
            contents = self._without(batch.ids[changed & (held > 0)])
            batch = batch.select(changed)
        contents, placed = contents._placing_at_home(batch)
        if not placed.all():
            contents = contents._appending(batch.select(~placed))
        return contents._compacted()

    def removing(self, ids: Ids) -> Self:
        ids = as_integers(ids)
        ids = np.sort(ids[self.contains(ids)])
        return self._without(ids[np.diff(ids, prepend=-1) > 0])._compacted()

    def closed_segments(self) -> list[Segment]:
        """Those that new ids, which count upwards, will not be put in."""
        filling = self.end - 1 >> self.shift, self.next_slot >> self.shift
        return [segment for number, segment in self.segments.items() if number not in filling]

    def reordering(self, number: int, rows: Integers) -> Self:
        """With one segment's live rows in this order."""
        segment = self.segments[number]
        named = np.zeros(len(segment.codes), np.bool_)
        named[rows] = True
        if len(rows) != segment.count or not np.array_equal(pack(named), segment.live):
            raise ValueError("an order must name each live row once")
        next_slot = max(self.next_slot, number + 1 << self.shift)
        return self.with_segments([segment.reordered(rows)], next_slot=next_slot)

    def with_segments(self, changed: Iterable[Segment], **fields: Any) -> Self:
        segments = self.segments | {segment.number: segment for segment in changed}
        kept = {number: segment for number, segment in sorted(segments.items()) if segment.count}
        return replace(self, segments=kept, **fields)

    @cached_property
    def _homes(self) -> list[Segment]:
        limit = ID_LIMIT >> self.shift
        return [segment for number, segment in self.segments.items() if number < limit]

    def _gather(self, slots: Integers, size: int) -> tuple[NDArray[np.bool_], Codes]:
        live, codes = np.zeros(len(slots), np.bool_), np.zeros((len(slots), size), np.uint8)
        _gather(self.table, self.shift, slots, live, codes.ctypes.data, size)
        return live, codes

    def _without(self, ids: Ids) -> Self:
        """The ids are present, distinct and in order."""
        if not len(ids):
            return self
        slots, counts = self.directory.find(ids)
        slots = np.sort(runs(slots, np.maximum(counts, 1)))
        parts = by_high_bits(slots, self.shift)
        cleared = [self.segments[number].clearing(slots[part]) for number, part in parts]
        return self.with_segments(cleared, directory=self.directory.removing(ids[counts > 0]))

    def _placing_at_home(self, batch: Batch) -> tuple[Self, NDArray[np.bool_]]:
        """With as many of these absent ids at home as can be, and which those are."""
        several = len(batch.codes) > len(batch.ids)
        single = batch.counts == 1 if several else np.ones(len(batch.ids), np.bool_)
        ids, codes, _ = batch.select(single)
        accepted, filled = np.ones(len(ids), np.bool_), []
        for number, part in by_high_bits(ids, self.shift):
            segment = self.segments.get(number) or Segment.empty(number, self.size)
            slots, new = ids[part], codes[part]
            accepted[part] = chosen = segment.accepts(slots, new)
            if not chosen.all():
                slots, new = slots[chosen], new[chosen]
            if len(slots):
                filled.append(segment.filling(slots, new))
        if several:
            single[single] = accepted
        return self.with_segments(filled), single if several else accepted

    def _appending(self, batch: Batch) -> Self:
        """The ids are absent and in order."""
        ids, codes, counts = batch
        entries = np.empty(len(ids), ENTRY)
        entries["id"], entries["count"] = ids, counts
        entries["slot"] = self.next_slot + starts(counts)
        slots = self.next_slot + np.arange(len(codes))
        owners, vectors, filled = ids.repeat(counts), runs(0, counts), []
        for number, part in by_high_bits(slots, self.shift):
            segment = self.segments.get(number) or Segment.empty(number, self.size, with_ids=True)
            row = int(slots[part.start]) - segment.first_slot
            filled.append(segment.appending(row, codes[part], owners[part], vectors[part]))
        directory = self.directory.adding(entries)
        return self.with_segments(filled, directory=directory, next_slot=int(slots[-1]) + 1)

    def _compacted(self) -> Self:
        """Appended slots are not used again, so a segment that is half dead is moved to the end."""
        contents = self
        closed = range(ID_LIMIT >> self.shift, self.next_slot >> self.shift)
        for number in filter(closed.__contains__, self.segments):
            segment = contents.segments.get(number)
            if segment and 2 * segment.count < len(segment.codes):
                ids = np.unique(segment.ids_of(segment.live_rows()))
                contents = contents._without(ids)._appending(contents.batch(ids))
        return contents


@compiled
def _gather(
    table: NDArray[np.void],
    shift: int,
    slots: Integers,
    live: NDArray[np.bool_],
    out: int,
    size: int,
) -> None:
    segments: Any = table
    for place, slot in enumerate(slots):
        row = slot & (1 << shift) - 1
        found, length = 0, len(segments)
        if 0 <= slot >> shift < length and segments[slot >> shift].first_slot == slot - row:
            found, length = slot >> shift, 1  # As it is for home slots, unless ids leave big gaps.
        while length > 1:
            half = length // 2
            found += half * (segments[found + half].first_slot <= slot)
            length -= half
        if length and segments[found].first_slot == slot - row:
            segment = segments[found]
            if segment.slot_rows:
                row = read32(segment.slot_rows + 4 * row)  # -1 is read as 2**32 - 1.
            if row >> 6 < segment.words and has_bit(segment.live, row):
                live[place] = True
                copy(out + place * size, segment.codes + row * size, size)
