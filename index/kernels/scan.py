"""The scan: bound every code's cost cheaply, and sum it exactly only where that could matter.

    segment   | code 0 | code 1 | code 2 | ...     packed end to end
    wanted       1        0        1              live & allowed (& in a probed partition)
    tiles     | code 0 | code 2 | ...             of 16 codes
    tile      -> survivors of each query's bound -> exact cost -> that query's heap

Threads draw stretches of rows from one counter. Ids mostly rise from one stretch to the next, and
a code that only ties with the worst in a full heap has lost if that one's id is lower than any in
the stretch. This is what keeps heavy ties cheap.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from index.interface import ID_LIMIT, VECTOR_BITS, Integers
from index.kernels import popcount, shuffle
from index.kernels.intrinsics import (
    ARM,
    FEATURES,
    compiled,
    count_bits,
    has_bit,
    inlined,
    lowest_bit,
    prefetch,
    read16,
    read32,
    read64,
    record,
    take_ticket,
    write64,
)
from index.kernels.selection import keep, set_ceiling
from index.kernels.tiles import AHEAD, ROWS, STREAMS
from index.kernels.weights import cost_of

_SHUFFLES = ARM or ("avx512vpopcntdq" not in FEATURES and bool({"avx2", "ssse3"} & FEATURES))
KERNEL: Any = shuffle if _SHUFFLES else popcount
_survivors = KERNEL.survivors

_TAKEN = ROWS // STREAMS  # Codes that a tile takes from each stream.
_WINDOW = _TAKEN + AHEAD
SPARE_OFFSETS = STREAMS * _WINDOW


# `words` of 64 rows reach the last live row. The last five are a Segment's arrays, or 0.
SEGMENT = record("first_slot", "words", "lowest_id", "codes", "live", "ids", "vectors", "slot_rows")
# A segment's rows by partition. Two bitmaps split its live rows into `listed` and `unlisted`;
# either is 0 if none is to be read. `stale` says that the lists also name rows that are not listed.
# `rows` is 0 where the segment is stored in that very order.
LISTS = record("listed", "unlisted", "stale", "starts", "rows")


@inlined
def _adapt(job: Any, rows: int, stretches: int) -> None:
    """Use the coarsest bound that rejects nearly everything: a sum costs about 50 planes."""
    if job.wasted * 50 > rows:
        job.precision = min(job.precision + 1, job.precisions - 1)
    elif job.wasted * 200 < rows and stretches & (stretches - 1) == 0:
        job.precision = max(job.precision - 1, 0)  # Tried ever more rarely, in case it is wrong.
    job.wasted = 0


@inlined
def _id_of(segment: Any, row: int) -> int:
    return read32(segment.ids + 4 * row) if segment.ids else segment.first_slot + row


@inlined
def _list_probed(segment: Any, lists: Any, probes: Integers, mask: int, size: int, end: int) -> int:
    """Append the offsets of the codes in the probed partitions; the new end of the list."""
    for probe in probes:
        prefetch(lists.starts + 4 * probe)
    listed, rows, stale = lists.listed, lists.rows, lists.stale
    for probe in probes if rows else probes[:0]:
        start = rows + 4 * read32(lists.starts + 4 * probe)
        for line in range(4):
            prefetch(start + 64 * line)
    for probe in probes:
        for entry in range(read32(lists.starts + 4 * probe), read32(lists.starts + 4 * probe + 4)):
            row = read32(rows + 4 * entry) if rows else entry
            write64(end, row * size)
            if (not stale or has_bit(listed, row)) and (
                not mask or has_bit(mask, _id_of(segment, row))
            ):
                end += 8
    return end


@inlined
def _mark(
    segment: Any, bitmap: int, start: int, words: int, mask: int, id_end: int, out: int
) -> int:
    """Copy words of a bitmap of rows, less the rows whose ids are masked; how many rows remain."""
    count, bitmap = 0, bitmap + 8 * start
    if mask and segment.ids:
        for word in range(words):
            allowed, ids = 0, segment.ids + 256 * (start + word)
            if read64(bitmap + 8 * word):
                for row in range(64):  # A dead row's id may lie past the mask.
                    allowed |= has_bit(mask, min(read32(ids + 4 * row), id_end)) << row
            count += count_bits(write64(out + 8 * word, read64(bitmap + 8 * word) & allowed))
    else:
        mask = mask + segment.first_slot // 8 + 8 * start if mask else bitmap
        for word in range(words):
            bits = read64(bitmap + 8 * word) & read64(mask + 8 * word)
            count += count_bits(write64(out + 8 * word, bits))
    return count


@inlined
def _allowed_slots(segment: Any, mask: int, id_end: int, segment_words: int) -> int:
    """How many of a home segment's slots the mask allows."""
    count = 0
    for word in range(min(segment_words, (id_end - segment.first_slot + 63) // 64)):
        count += count_bits(read64(mask + segment.first_slot // 8 + 8 * word))
    return count


@inlined
def _mark_by_slot(segment: Any, mask: int, id_end: int, segment_words: int, out: int) -> int:
    """As `_mark`, for all of a reordered home segment, in time for the ids that are allowed."""
    for word in range(segment.words):
        write64(out + 8 * word, 0)
    count = 0
    for word in range(min(segment_words, (id_end - segment.first_slot + 63) // 64)):
        bits = read64(mask + segment.first_slot // 8 + 8 * word)
        while bits:
            row = read32(segment.slot_rows + 4 * (64 * word + lowest_bit(bits)))
            bits &= bits - 1
            if row >> 6 < segment.words and has_bit(segment.live, row):
                place = out + 8 * (row >> 6)
                write64(place, read64(place) | 1 << (row & 63))
                count += 1
    return count


@inlined
def _list_marked(bitmap: int, words: int, size: int, end: int) -> int:
    """Append the offsets of the codes whose bits are set; the new end of the list."""
    for word in range(words):
        bits = read64(bitmap + 8 * word)
        cursor, end = end, end + 8 * count_bits(bits)
        while bits:  # Four at a time, needed or not: a mispredicted branch costs more.
            for _ in range(4):
                write64(cursor, (64 * word + lowest_bit(bits)) * size)
                bits &= bits - 1
                cursor += 8
    return end


@compiled
def scan(
    segments: NDArray[np.void],
    size: int,
    segment_words: int,
    stretch_words: int,
    lists: NDArray[np.void],
    probes: Integers,
    jobs: NDArray[np.void],
    counter: Integers,
    offsets: int,
    wanted: int,
) -> None:
    """Fill the jobs' heaps from the stretches that this thread draws; codes are `size` bytes.

    With `lists`, a stretch is a whole segment and only the partitions in `probes` are read.
    """
    # A query on its own skips what its mask excludes; in a shared pass each checks survivors.
    mask, id_end = jobs[0].allowed if len(jobs) == 1 else 0, jobs[0].id_end
    per_segment = segment_words // stretch_words
    stretches = 0
    while True:
        ticket = take_ticket(counter.ctypes.data)
        if ticket >= len(segments) * per_segment:
            return
        number, start = ticket // per_segment, ticket % per_segment * stretch_words
        segment: Any = segments[number]
        words = min(stretch_words, segment.words - start)
        if words <= 0:
            continue
        probed = len(lists) > 0 and lists[number].listed != 0
        bitmap = lists[number].unlisted if len(lists) else segment.live
        if not bitmap:
            marked = 0
        elif not (mask and segment.slot_rows and segment.first_slot < ID_LIMIT) or probed:
            marked = _mark(segment, bitmap, start, words, mask, id_end, wanted)
        # Asking the mask about each reordered row would take a fifth as long as scanning it.
        elif 2 * _allowed_slots(segment, mask, id_end, segment_words) > 64 * segment.words:
            marked = _mark(segment, bitmap, start, words, 0, id_end, wanted)
        elif start == 0:
            words = segment.words
            marked = _mark_by_slot(segment, mask, id_end, segment_words, wanted)
        else:
            continue
        codes = segment.codes + 64 * start * size
        lowest_id = segment.lowest_id + (0 if segment.ids else 64 * start)

        # Reading every code, wanted or not, is quicker than picking out three in four.
        if not probed and marked > 48 * words:
            count, gap, base_step, entries_step = 64 * words, 8 * _WINDOW, _TAKEN * size, 0
            for stream in range(STREAMS):
                for row in range(_WINDOW):
                    place = offsets + stream * gap + 8 * row
                    write64(place, (stream * count // STREAMS + row) * size)
        else:
            end = offsets
            if probed:
                end = _list_probed(segment, lists[number], probes, mask, size, end)
            if marked:
                end = _list_marked(wanted, words, size, end)
            for spare in range(SPARE_OFFSETS):
                write64(end + 8 * spare, 0)
            count = (end - offsets) // 8
            gap, base_step, entries_step = 8 * _TAKEN * -(-count // ROWS), 0, 8 * _TAKEN

        for number in range(len(jobs)):
            set_ceiling(jobs[number], lowest_id)
        for row in range(min(count, STREAMS * AHEAD)):
            code = codes + read64(offsets + row % STREAMS * gap + row // STREAMS * 8)
            prefetch(code)
            prefetch(code + 64)
        for tile in range(-(-count // ROWS)):
            base, entries = codes + tile * base_step, offsets + tile * entries_step
            for number in range(len(jobs)):
                job: Any = jobs[number]
                table = job.tables + job.precision * job.table_size
                left = _survivors(base, entries, gap, size, table, job.precision, job.limit)
                while left:
                    row = lowest_bit(left)
                    left &= left - 1
                    place = entries + row % STREAMS * gap + row // STREAMS * 8
                    if entries_step == 0 or place < offsets + 8 * count:  # Not a spare.
                        _consider(job, segment, base + read64(place), size, lowest_id)
        stretches += 1
        for number in range(len(jobs)):
            _adapt(jobs[number], count, stretches)


@inlined
def _consider(job: Any, segment: Any, code: int, size: int, lowest_id: int) -> None:
    row = (code - segment.codes) // size
    if has_bit(segment.live, row) and (
        not job.allowed or has_bit(job.allowed, _id_of(segment, row))
    ):
        cost = cost_of(code, job.nibble_costs, size)
        if cost < job.ceiling:
            vector = read16(segment.vectors + 2 * row) if segment.vectors else 0
            keep(job, cost, _id_of(segment, row) << VECTOR_BITS | vector, lowest_id)
        else:
            job.wasted += 1
