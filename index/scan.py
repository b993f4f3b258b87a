"""The scan: bound every code's cost cheaply, and sum it exactly only where that could matter.

    segment   | code 0 | code 1 | code 2 | ...     packed end to end, in order of id
    wanted       1        0        1              live & allowed (& in a probed partition)
    addresses | code 0 | code 2 | ...             cut into tiles, prefetched a few tiles ahead
    tile      -> survivors of each query's bound -> exact cost -> that query's heap

Threads draw stretches of ids from one counter, so each thread meets ids in ascending order, and a
code that only ties with the worst in a full heap has lost.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from index import popcount, shuffle
from index.machine import (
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
from index.weights import Integers

_SHUFFLES = ARM or ("avx512vpopcntdq" not in FEATURES and bool({"avx2", "ssse3"} & FEATURES))
KERNEL: Any = shuffle if _SHUFFLES else popcount
ROWS: int = KERNEL.ROWS
_stage, _survivors = KERNEL.stage, KERNEL.survivors

_AHEAD = 64  # Codes between a prefetch and its use.
SPARE_ADDRESSES = _AHEAD + 2 * ROWS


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
    "ceiling",  # A code must cost less than this.
    "precision",  # Which of the bounds is in use.
    "limit",  # The largest estimate that could still be under the ceiling.
    "wasted",  # Exact sums that came to nothing, in this stretch.
)
# A segment's rows by partition; `covered` marks the rows that are listed, and is 0 if none is.
LISTS = _record("covered", "starts", "rows")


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
def _keep(job: Any, cost: int, id_: int) -> None:
    heap, size = job.heap, job.capacity
    if job.found == size:
        _sink(heap, size, 0, cost, id_)
    else:
        write64(heap + 16 * job.found, cost)
        write64(heap + 16 * job.found + 8, id_)
        job.found += 1
        if job.found < size:
            return
        for node in range(size // 2 - 1, -1, -1):
            _sink(heap, size, node, read64(heap + 16 * node), read64(heap + 16 * node + 8))
    job.ceiling = read64(heap)
    _set_limit(job)


@inlined
def _adapt(job: Any, rows: int, stretches: int) -> None:
    """Use the coarsest bound that rejects nearly everything: a sum costs about 50 planes."""
    if job.wasted * 50 > rows:
        job.precision = min(job.precision + 1, job.precisions - 1)
    elif job.wasted * 200 < rows and stretches & (stretches - 1) == 0:
        job.precision = max(job.precision - 1, 0)  # Tried ever more rarely, in case it is wrong.
    job.wasted = 0
    _set_limit(job)


@inlined
def _mark_probed(lists: Any, probes: Integers, wanted: Integers, words: int) -> None:
    """Set the bits of the rows in the probed partitions, and of those in no partition yet."""
    for word in range(words):
        wanted[word] = ~read64(lists.covered + 8 * word)
    for probe in probes:
        prefetch(lists.starts + 4 * probe)
    for probe in probes:
        start = lists.rows + 4 * read32(lists.starts + 4 * probe)
        prefetch(start)
        prefetch(start + 64)
    bitmap = np.int64(wanted.ctypes.data)
    for probe in probes:
        for entry in range(read32(lists.starts + 4 * probe), read32(lists.starts + 4 * probe + 4)):
            row = read32(lists.rows + 4 * entry)
            place = bitmap + 8 * (row >> 6)
            write64(place, read64(place) | 1 << (row & 63))


@inlined
def _list_addresses(wanted: Integers, words: int, codes: int, size: int, addresses: int) -> int:
    end = addresses
    for word in range(words):
        bits, first = wanted[word], codes + 64 * word * size
        cursor, end = end, end + 8 * count_bits(bits)
        if bits == -1:
            for row in range(64):
                write64(cursor + 8 * row, first + row * size)
            continue
        while True:  # Four at a time, needed or not: a mispredicted branch costs more.
            for _ in range(4):
                write64(cursor, first + lowest_bit(bits) * size)
                bits &= bits - 1
                cursor += 8
            if bits == 0:
                break
    count = (end - addresses) // 8
    for spare in range(SPARE_ADDRESSES):
        write64(end + 8 * spare, codes)
    return count


@inlined
def _fetch(addresses: int, count: int, size: int) -> None:
    # The hardware follows a long code by itself once its first lines have been asked for.
    for row in range(count):
        code = read64(addresses + 8 * row)
        prefetch(code)
        prefetch(code + min(size - 1, 64))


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
    wanted: Integers,
    addresses: int,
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
        first_word = number * segment_words + start
        codes = segment.codes + 64 * start * size

        if len(lists) and lists[number].covered:
            _mark_probed(lists[number], probes, wanted, words)
        else:
            for word in range(words):
                wanted[word] = -1
        for word in range(words):
            wanted[word] &= read64(segment.live + 8 * (start + word))
        if len(jobs) == 1 and jobs[0].allowed:
            for word in range(words):
                wanted[word] &= read64(jobs[0].allowed + 8 * (first_word + word))
        count = _list_addresses(wanted, words, codes, size, addresses)

        _fetch(addresses, min(count, _AHEAD), size)
        for row in range(0, count, ROWS):
            rows = addresses + 8 * row
            _fetch(rows + 8 * _AHEAD, ROWS, size)
            tile = _stage(rows, size, scratch)
            real = (1 << min(count - row, ROWS)) - 1
            for number in range(len(jobs)):
                job: Any = jobs[number]
                table = job.tables + job.precision * job.table_size
                left = _survivors(tile, size, table, job.precision, job.limit) & real
                while left:
                    code = read64(rows + 8 * lowest_bit(left))
                    left &= left - 1
                    id_ = 64 * first_word + (code - codes) // size
                    if job.allowed and not read64(job.allowed + 8 * (id_ >> 6)) >> (id_ & 63) & 1:
                        continue
                    cost = job.cost_of_zeros - sum_where_set(code, job.weights, size)
                    if cost < job.ceiling:
                        _keep(job, cost, id_)
                    else:
                        job.wasted += 1
        stretches += 1
        for number in range(len(jobs)):
            _adapt(jobs[number], count, stretches)
