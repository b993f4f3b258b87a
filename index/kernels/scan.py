"""The scan: bound every code's cost cheaply, and sum it exactly only where that could matter.

    segment   | code 0 | code 1 | code 2 | ...     packed end to end, in order of id
    wanted       1        0        1              live & allowed (& in a probed partition)
    tiles     | code 0 | code 2 | ...             of 16 or 32 codes
    tile      -> survivors of each query's bound -> exact cost -> that query's heap

Threads draw stretches of ids from one counter, so a code that only ties with the worst in a full
heap has lost if that one came from an earlier stretch. This is what keeps heavy ties cheap.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from index.kernels import popcount, shuffle
from index.kernels.intrinsics import (
    ARM,
    FEATURES,
    compiled,
    count_bits,
    inlined,
    lowest_bit,
    prefetch,
    read32,
    read64,
    sum_where_set,
    take_ticket,
    write64,
)
from index.kernels.tiles import AHEAD, STREAMS
from index.kernels.weights import Integers

_SHUFFLES = ARM or ("avx512vpopcntdq" not in FEATURES and bool({"avx2", "ssse3"} & FEATURES))
KERNEL: Any = shuffle if _SHUFFLES else popcount
ROWS: int = KERNEL.ROWS
_stage, _survivors = KERNEL.stage, KERNEL.survivors

_TAKEN = ROWS // STREAMS  # Codes that a tile takes from each stream.
_WINDOW = _TAKEN + AHEAD
SPARE_OFFSETS = STREAMS * _WINDOW


def _record(*fields: str) -> np.dtype[np.void]:
    return np.dtype([(field, np.int64) for field in fields], align=True)


# One query as one thread sees it. Arrays are given by address.
JOB = _record(
    "weights",
    "cost_of_zeros",
    "tables",  # With `table_size`, `steps`, `slacks` and `precisions`: the query's Bounds.
    "table_size",
    "steps",
    "slacks",
    "precisions",
    "allowed",  # A bitmap by id that covers every segment, or 0 for no mask.
    "heap",  # (cost, id) pairs: unordered until there are `capacity`, then worst first.
    "capacity",
    "found",
    "matches",  # Every (cost, id) pair under `match_ceiling`, of which there are `matched`.
    "matched",
    "match_ceiling",
    "ceiling",  # A code must cost less than this to enter the heap or the matches.
    "precision",  # Which of the bounds is in use.
    "limit",  # The largest estimate that could still be under the ceiling.
    "wasted",  # Exact sums that came to nothing, in this stretch.
)
# A segment's rows by partition. Two bitmaps split its live rows into `listed` and `unlisted`;
# either is 0 if it would be empty. `stale` says that the lists also name rows that are not listed.
LISTS = _record("listed", "unlisted", "stale", "starts", "rows")


@inlined
def _set_limit(job: Any) -> None:
    # cost >= step * estimate - slack, so cost < ceiling needs step * estimate < ceiling + slack.
    step = read64(job.steps + 8 * job.precision)
    slack = read64(job.slacks + 8 * job.precision)
    job.limit = min((job.ceiling + slack - 1) // step, 2**31 - 1) if job.ceiling else -1


@inlined
def _sink(heap: int, size: int, hole: int, cost: int, id_: int) -> None:
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        worse = (read64(heap + 16 * child), read64(heap + 16 * child + 8))
        if child + 1 < size:
            sibling = (read64(heap + 16 * child + 16), read64(heap + 16 * child + 24))
            if sibling > worse:
                child, worse = child + 1, sibling
        if worse < (cost, id_):
            break
        write64(heap + 16 * hole, worse[0])
        write64(heap + 16 * hole + 8, worse[1])
        hole = child
    write64(heap + 16 * hole, cost)
    write64(heap + 16 * hole + 8, id_)


@inlined
def _keep(job: Any, cost: int, id_: int, first_id: int) -> None:
    heap, size = job.heap, job.capacity
    if job.found == size:
        if (cost, id_) > (read64(heap), read64(heap + 8)):
            return
        _sink(heap, size, 0, cost, id_)
    else:
        write64(heap + 16 * job.found, cost)
        write64(heap + 16 * job.found + 8, id_)
        job.found += 1
        if job.found < size:
            return
        for node in range(size // 2 - 1, -1, -1):
            _sink(heap, size, node, read64(heap + 16 * node), read64(heap + 16 * node + 8))
    job.ceiling = max(read64(heap) + (read64(heap + 8) >= first_id), job.match_ceiling)
    _set_limit(job)


@inlined
def _adapt(job: Any, rows: int, stretches: int) -> None:
    """Use the coarsest bound that rejects nearly everything: a sum costs about 50 planes."""
    if job.wasted * 50 > rows:
        job.precision = min(job.precision + 1, job.precisions - 1)
    elif job.wasted * 200 < rows and stretches & (stretches - 1) == 0:
        job.precision = max(job.precision - 1, 0)  # Tried ever more rarely, in case it is wrong.
    job.wasted = 0
    if job.found == job.capacity:
        job.ceiling = max(read64(job.heap), job.match_ceiling)
    _set_limit(job)


@inlined
def _has(bitmap: int, bit: int) -> int:
    return read64(bitmap + 8 * (bit >> 6)) >> (bit & 63) & 1


@inlined
def _list_probed(lists: Any, probes: Integers, mask: int, size: int, end: int) -> int:
    """Append the offsets of the codes in the probed partitions; the new end of the list."""
    for probe in probes:
        prefetch(lists.starts + 4 * probe)
    for probe in probes:
        start = lists.rows + 4 * read32(lists.starts + 4 * probe)
        for line in range(4):
            prefetch(start + 64 * line)
    listed, rows, stale = lists.listed, lists.rows, lists.stale
    for probe in probes:
        for entry in range(read32(lists.starts + 4 * probe), read32(lists.starts + 4 * probe + 4)):
            row = read32(rows + 4 * entry)
            write64(end, row * size)
            if (not stale or _has(listed, row)) and (not mask or _has(mask, row)):
                end += 8
    return end


@inlined
def _marks(bitmap: int, mask: int, word: int) -> int:
    return read64(bitmap + 8 * word) & (read64(mask + 8 * word) if mask else -1)


@inlined
def _is_dense(bitmap: int, mask: int, words: int) -> bool:
    """Whether reading every code, wanted or not, is quicker than picking them out."""
    count = 0
    for word in range(words):
        count += count_bits(_marks(bitmap, mask, word))
    return count > 48 * words


@inlined
def _list_marked(bitmap: int, mask: int, words: int, size: int, end: int) -> int:
    """Append the offsets of the codes whose bits are set; the new end of the list."""
    for word in range(words):
        bits = _marks(bitmap, mask, word)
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
    counter: int,
    offsets: int,
    scratch: int,
) -> None:
    """Fill the jobs' heaps from the stretches that this thread draws; codes are `size` bytes.

    With `lists`, a stretch is a whole segment and only the partitions in `probes` are read.
    """
    for number in range(len(jobs)):
        _set_limit(jobs[number])
    per_segment = segment_words // stretch_words
    stretches = 0
    while True:
        ticket = take_ticket(counter)
        if ticket >= len(segments) * per_segment:
            return
        number, start = ticket // per_segment, ticket % per_segment * stretch_words
        segment: Any = segments[number]
        words = min(stretch_words, segment.words - start)
        if words <= 0:
            continue
        first_id = 64 * (number * segment_words + start)
        codes, live = segment.codes + 64 * start * size, segment.live + 8 * start
        # A query on its own skips what its mask excludes; in a shared pass each checks survivors.
        mask = jobs[0].allowed + first_id // 8 if len(jobs) == 1 and jobs[0].allowed else 0
        probed = len(lists) > 0 and lists[number].listed != 0

        if not probed and _is_dense(live, mask, words):
            count, gap, base_step, entries_step = 64 * words, 8 * _WINDOW, _TAKEN * size, 0
            for stream in range(STREAMS):
                for row in range(_WINDOW):
                    place = offsets + stream * gap + 8 * row
                    write64(place, (stream * count // STREAMS + row) * size)
        else:
            end = _list_probed(lists[number], probes, mask, size, offsets) if probed else offsets
            marked = lists[number].unlisted if probed else live
            if marked:
                end = _list_marked(marked, mask, words, size, end)
            for spare in range(SPARE_OFFSETS):
                write64(end + 8 * spare, 0)
            count = (end - offsets) // 8
            gap, base_step, entries_step = 8 * _TAKEN * -(-count // ROWS), 0, 8 * _TAKEN

        for row in range(min(count, STREAMS * AHEAD)):
            code = codes + read64(offsets + row % STREAMS * gap + row // STREAMS * 8)
            prefetch(code)
            prefetch(code + 64)
        for tile in range(-(-count // ROWS)):
            base, entries = codes + tile * base_step, offsets + tile * entries_step
            staged = _stage(base, entries, gap, size, scratch)
            for number in range(len(jobs)):
                job: Any = jobs[number]
                table = job.tables + job.precision * job.table_size
                left = _survivors(staged, entries, gap, size, table, job.precision, job.limit)
                while left:
                    row = lowest_bit(left)
                    left &= left - 1
                    place = entries + row % STREAMS * gap + row // STREAMS * 8
                    if entries_step == 0 or place < offsets + 8 * count:  # Not a spare.
                        _consider(job, base + read64(place), size, codes, live, first_id)
        stretches += 1
        for number in range(len(jobs)):
            _adapt(jobs[number], count, stretches)


@inlined
def _consider(job: Any, code: int, size: int, codes: int, live: int, first_id: int) -> None:
    row = (code - codes) // size
    if _has(live, row) and (not job.allowed or _has(job.allowed, first_id + row)):
        cost = job.cost_of_zeros - sum_where_set(code, job.weights, size)
        if cost < job.match_ceiling:
            write64(job.matches + 16 * job.matched, cost)
            write64(job.matches + 16 * job.matched + 8, first_id + row)
            job.matched += 1
        if cost < job.ceiling:
            _keep(job, cost, first_id + row, first_id)
        else:
            job.wasted += 1
