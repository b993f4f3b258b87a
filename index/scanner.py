"""Running the scan: on every core, and once for all the queries that are waiting."""

import operator
import threading
from collections.abc import Callable
from concurrent.futures import Future
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from index.contents import Contents
from index.cores import Cores
from index.interface import MAX_VECTORS, VECTOR_BITS, Ids, Integers
from index.kernels.scan import KERNEL, LISTS, ROWS, SPARE_OFFSETS, scan
from index.kernels.selection import JOB, NODE_WORDS
from index.kernels.weights import COLUMN, FixedWeights, aligned

_STRETCH_WORDS = 512  # 32,768 rows: short enough that threads finish together.
_BYTES_PER_THREAD = 2**21  # Less than this is read before another thread has woken.
_MOST_SHARING = 16  # Beyond this a pass is bound by arithmetic, and sharing only delays replies.

_own = threading.local()


def checked_k(k: int) -> int:
    if k < 0:
        raise ValueError(f"k cannot be negative, got {k}")
    return operator.index(k)


def mask_bytes(allowed: bitarray | None) -> bytes | None:
    """A copy, so that the caller may change the mask while a scan runs."""
    if allowed is not None and allowed.endian != "little":
        raise ValueError("the mask must be a little-endian bitarray")
    return None if allowed is None else allowed.tobytes()


class Probes(NamedTuple):
    """The partitions that an approximate query reads, and each segment's lists of their rows."""

    partitions: Integers
    lists: NDArray[np.void]
    owner: object = None  # Of the memory that `lists` points to.


_EVERYTHING = Probes(np.zeros(0, np.int64), np.zeros(0, LISTS))


class Found(NamedTuple):
    ids: Ids
    vectors: Integers
    costs: Integers


class Search:
    """A request for the `k` cheapest ids and all under `ceiling`; `allowed` is a bitmap by id."""

    def __init__(self, weights: FixedWeights, k: int, ceiling: int, allowed: bytes | None) -> None:
        self.weights, self.k, self.ceiling, self.allowed = weights, k, ceiling, allowed
        self.bounds = KERNEL.bounds(weights.values)


class Scanner:
    def __init__(self, cores: Cores) -> None:
        self._cores = cores
        self._turn = threading.Condition()
        self._waiting: list[tuple[Search, Future[Callable[[], Found]]]] = []
        self._passing = False

    def alone(
        self, contents: Contents, search: Search, rows: int, probes: Probes = _EVERYTHING
    ) -> Found:
        """Run a search that reads about `rows` codes, without waiting for any other."""
        return self._pass(contents, [search], rows, probes)[0]()

    def shared(self, latest: Callable[[], Contents], search: Search) -> Found:
        """Run a search in the next pass over everything. One of the waiting threads leads it."""
        outcome: Future[Callable[[], Found]] = Future()
        with self._turn:
            self._waiting.append((search, outcome))
        while True:
            with self._turn:
                self._turn.wait_for(lambda: outcome.done() or not self._passing)
                if outcome.done():
                    break
                batch = self._waiting[:_MOST_SHARING]
                del self._waiting[:_MOST_SHARING]
                self._passing = True
            try:
                contents = latest()
                results = self._pass(
                    contents, [each for each, _ in batch], contents.row_count, _EVERYTHING
                )
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)
            except BaseException as error:
                for _, future in batch:
                    future.set_exception(error)
            finally:
                with self._turn:
                    self._passing = False
                    self._turn.notify_all()
        return outcome.result()()

    def _pass(
        self, contents: Contents, searches: list[Search], rows: int, probes: Probes
    ) -> list[Callable[[], Found]]:
        """Scan, and leave each search's sorting to the thread that wants its result."""
        threads = max(1, min(self._cores.count, rows * contents.size // _BYTES_PER_THREAD))
        jobs = np.zeros((threads, len(searches)), JOB)
        heaps = [
            _Heaps(contents, search, jobs[:, column]) for column, search in enumerate(searches)
        ]
        segment_words = 1 << contents.shift >> 6
        stretch = segment_words if len(probes.lists) else min(segment_words, _STRETCH_WORDS)
        counter = np.zeros(1, np.int64)

        # Kernels hold bare addresses. Each thread gets `heaps`, which owns that memory, so that
        # it outlives a caller who is interrupted.
        def work(thread: int, owners: list[_Heaps] = heaps) -> None:
            scratch, offsets, wanted = _workspace(
                2 * ROWS * (contents.size + COLUMN), 8 * (64 * stretch + SPARE_OFFSETS), 8 * stretch
            )
            own = jobs[thread].copy()  # Threads that write to one cache line slow each other.
            scan(
                contents.table,
                contents.size,
                segment_words,
                stretch,
                probes.lists,
                probes.partitions,
                own,
                counter.ctypes.data,
                wanted,
                offsets,
                scratch,
            )
            jobs[thread] = own

        self._cores.run(work, threads)
        return [each.merge for each in heaps]


def _workspace(*sizes: int) -> list[int]:
    """The addresses of this thread's buffers. Fresh pages would cost a fault each."""
    *offsets, size = accumulate(sizes, initial=0)
    if len(getattr(_own, "memory", ())) < size:
        _own.memory = aligned(size)
        _own.address = _own.memory.ctypes.data
    return [_own.address + offset for offset in offsets]


class _Heaps:
    """The memory of one search during a pass, with a heap for each thread."""

    def __init__(self, contents: Contents, search: Search, jobs: NDArray[np.void]) -> None:
        self._jobs, self._search = jobs, search
        self._several_rows = contents.row_count > contents.id_count
        capacity = max(1, min(search.k, contents.id_count))
        self._heaps = self._best = _buffers(jobs, "heap", capacity, 2)
        if self._several_rows:
            self._best = _buffers(jobs, "nodes", capacity, NODE_WORDS)
            self._buckets = np.zeros((len(jobs), 2 << capacity.bit_length()), np.int64)
            jobs["buckets"] = [buckets.ctypes.data for buckets in self._buckets]
            jobs["bucket_mask"] = self._buckets.shape[1] - 1
        self._matches = _buffers(jobs, "matches", contents.row_count, 2) if search.ceiling else []
        if search.allowed is not None:
            self._allowed = np.frombuffer(
                search.allowed.ljust(contents.end // 8 + 8, b"\0"), np.uint8
            )
            jobs["allowed"], jobs["id_end"] = self._allowed.ctypes.data, contents.end
        bounds = search.bounds
        fields = {
            "weights": search.weights.values.ctypes.data,
            "cost_of_zeros": search.weights.cost_of_zeros,
            "tables": bounds.tables.ctypes.data,
            "table_size": bounds.tables.shape[1],
            "steps": bounds.steps.ctypes.data,
            "slacks": bounds.slacks.ctypes.data,
            "precisions": len(bounds.steps),
            "precision": len(bounds.steps) // 2,
            "capacity": capacity,
            "match_ceiling": search.ceiling,
            "ceiling": search.weights.total + 1,
        }
        for name, value in fields.items():
            jobs[name] = value

    def merge(self) -> Found:
        k = self._search.k
        if self._matches and self._jobs["matched"].sum() >= k:
            matches = self._ranked(self._matches, self._jobs["matched"], None)
            if len(matches.ids) >= k:
                return matches
        # Fewer than k matches are all among the k best.
        return self._ranked(self._best, self._jobs["found"], k)

    def _ranked(self, buffers: list[Integers], lengths: Integers, most: int | None) -> Found:
        filled = zip(buffers, lengths, strict=True)
        costs, keys = np.concatenate([pairs[:length, :2] for pairs, length in filled]).T
        if self._several_rows:
            costs, keys = _best_of_each_id(costs, keys)
        order = best_first(costs, keys >> VECTOR_BITS)[:most]
        keys = keys[order]
        return Found(keys >> VECTOR_BITS, keys & MAX_VECTORS - 1, costs[order])


def _buffers(jobs: NDArray[np.void], field: str, rows: int, words: int) -> list[Integers]:
    """One for each thread. The system provides pages only as they are written."""
    buffers = [np.empty((rows, words), np.int64) for _ in jobs]
    jobs[field] = [buffer.ctypes.data for buffer in buffers]
    return buffers


def _best_of_each_id(costs: Integers, keys: Integers) -> tuple[Integers, Integers]:
    order = np.argsort(keys)
    costs, keys = costs[order], keys[order]
    firsts = np.flatnonzero(np.diff(keys >> VECTOR_BITS, prepend=-1))
    lowest = np.minimum.reduceat(costs, firsts)
    best = np.flatnonzero(costs == lowest.repeat(np.diff(firsts, append=len(costs))))
    return lowest, keys[best[best.searchsorted(firsts)]]


def best_first(costs: Integers | NDArray[np.float64], ids: Ids) -> Integers:
    """The order by cost and then id. Two vectorised sorts beat lexsort several times over."""
    order = np.argsort(costs)
    ordered = costs[order]
    distinct = ordered[1:] != ordered[:-1]
    if distinct.all():
        return order
    keys = ids[order].astype(np.uint64)
    keys[1:] |= np.cumsum(distinct, dtype=np.uint64) << np.uint64(32)
    return order[np.argsort(keys)]
