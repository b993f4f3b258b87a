"""What one thread has found for one query: the best k ids, and every row that matches.

A row is a pair (cost, key), where `key = id << VECTOR_BITS | vector`; lower is better. The heap has
one pair for each id. Where an id can have several rows, a hash table holds the best pair of each id
in the heap. A better row changes only the table: the heap's pair is brought up to date when it
reaches the top, which is the only place where it is looked at.

    buckets | address | 0 | address | ...       node | cost | key | address of the next, or 0 |
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from index.interface import VECTOR_BITS, Integers
from index.kernels.intrinsics import compiled, inlined, read64, record, write64

NODE_WORDS = 3

_GOLDEN = np.uint64(0x9E3779B97F4A7C15).view(np.int64).item()  # Spreads ids over the buckets.

# One query as one thread sees it. Arrays are given by address.
JOB = record(
    "nibble_costs",
    "tables",  # With `table_size`, `steps`, `slacks` and `precisions`: the query's Bounds.
    "table_size",
    "steps",
    "slacks",
    "precisions",
    "allowed",  # A bitmap by id, or 0 for no mask. It reaches a word past `id_end`.
    "id_end",
    "heap",  # Pairs: unordered until there are `capacity`, then worst first.
    "capacity",
    "found",
    "buckets",  # Or 0 where every id has one row.
    "bucket_mask",
    "nodes",
    "matches",  # Every pair that costs less than `match_ceiling`; there are `matched`.
    "matched",
    "match_ceiling",
    "ceiling",  # A row must cost less than this to enter the heap or the matches.
    "precision",  # Which of the bounds is in use.
    "limit",  # The largest estimate that could still be under the ceiling.
    "wasted",  # Exact sums that came to nothing, in this stretch.
)


@compiled
def begin(
    jobs: NDArray[np.void],
    nibble_costs: Integers,
    tables: NDArray[np.uint8],
    steps: Integers,
    slacks: Integers,
    capacity: int,
    match_ceiling: int,
    highest_cost: int,
) -> None:
    """Set what every thread's job shares. From Python, that takes a tenth of a small scan."""
    for number in range(len(jobs)):
        job: Any = jobs[number]
        job.nibble_costs = nibble_costs.ctypes.data
        job.tables, job.table_size = tables.ctypes.data, tables.shape[1]
        job.steps, job.slacks = steps.ctypes.data, slacks.ctypes.data
        job.precisions, job.precision = len(steps), len(steps) // 2
        job.capacity, job.match_ceiling, job.ceiling = capacity, match_ceiling, highest_cost + 1


@inlined
def set_ceiling(job: Any, lowest_id: int) -> None:
    """For rows whose ids are `lowest_id` or more: a tie loses if the worst's id is lower still."""
    if job.found == job.capacity:
        cost, key = _pair(job.heap)
        job.ceiling = max(cost + (key >> VECTOR_BITS >= lowest_id), job.match_ceiling)
    # cost >= step * estimate - slack, so cost < ceiling needs step * estimate < ceiling + slack.
    step = read64(job.steps + 8 * job.precision)
    slack = read64(job.slacks + 8 * job.precision)
    job.limit = min((job.ceiling + slack - 1) // step, 2**31 - 1) if job.ceiling else -1


@inlined
def keep(job: Any, cost: int, key: int, lowest_id: int) -> None:
    """Take in a row that costs less than the ceiling."""
    if cost < job.match_ceiling:
        _put(job.matches + 16 * job.matched, cost, key)
        job.matched += 1
    heap, size = job.heap, job.capacity
    if job.found == size and (cost, key) > _pair(heap):
        return
    if not job.buckets or _note_best(job, cost, key):
        _push(job, cost, key)
    if job.found < size:
        return
    while job.buckets:
        cost, key = _pair(read64(_link(job, read64(heap + 8))))
        if key == read64(heap + 8):
            break
        _sink(heap, size, 0, cost, key)
    set_ceiling(job, lowest_id)


@inlined
def _pair(address: int) -> tuple[int, int]:
    return read64(address), read64(address + 8)


@inlined
def _put(address: int, cost: int, key: int) -> None:
    write64(address, cost)
    write64(address + 8, key)


@inlined
def _sink(heap: int, size: int, hole: int, cost: int, key: int) -> None:
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        worse = _pair(heap + 16 * child)
        if child + 1 < size:
            sibling = _pair(heap + 16 * child + 16)
            if sibling > worse:
                child, worse = child + 1, sibling
        if worse < (cost, key):
            break
        _put(heap + 16 * hole, worse[0], worse[1])
        hole = child
    _put(heap + 16 * hole, cost, key)


@inlined
def _push(job: Any, cost: int, key: int) -> None:
    """Add a pair to the heap, in place of the worst if it is full."""
    heap, size = job.heap, job.capacity
    if job.found == size:
        _sink(heap, size, 0, cost, key)
        return
    _put(heap + 16 * job.found, cost, key)
    job.found += 1
    if job.found == size:
        for place in range(size // 2 - 1, -1, -1):
            cost, key = _pair(heap + 16 * place)
            _sink(heap, size, place, cost, key)


@inlined
def _link(job: Any, key: int) -> int:
    """Where the address of the node for the key's id is kept. That address is 0 if it has none."""
    id_ = key >> VECTOR_BITS
    link: int = job.buckets + 8 * (id_ * _GOLDEN >> 32 & job.bucket_mask)
    while read64(link) and read64(read64(link) + 8) >> VECTOR_BITS != id_:
        link = read64(link) + 16
    return link


@inlined
def _note_best(job: Any, cost: int, key: int) -> bool:
    """Keep the row if it is its id's best; whether the id is new, and takes the worst's place."""
    node = read64(_link(job, key))
    if node:
        if (cost, key) < _pair(node):
            _put(node, cost, key)
        return False
    if job.found < job.capacity:
        node = job.nodes + 8 * NODE_WORDS * job.found
    else:
        worst = _link(job, read64(job.heap + 8))
        node = read64(worst)
        write64(worst, read64(node + 16))
    _put(node, cost, key)
    write64(node + 16, 0)
    write64(_link(job, key), node)
    return True
