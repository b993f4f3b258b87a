"""Running the scan: on every core, and once for all the queries that are waiting."""

import operator
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from index.cores import Cores
from index.interface import Ids
from index.kernels.scan import JOB, KERNEL, LISTS, ROWS, SPARE_OFFSETS, scan
from index.kernels.weights import COLUMN, FixedWeights, Integers, aligned
from index.segments import Store

_STRETCH_WORDS = 512  # 32,768 ids: short enough that threads finish together.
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
    costs: Integers


class Search:
    """A request for the `k` lowest costs and all under `ceiling`; `allowed` is a bitmap by id."""

    def __init__(self, weights: FixedWeights, k: int, ceiling: int, allowed: bytes | None) -> None:
        self.weights, self.k, self.ceiling, self.allowed = weights, k, ceiling, allowed
        self.bounds = KERNEL.bounds(weights.values)


class Scanner:
    def __init__(self, cores: Cores) -> None:
        self._cores = cores
        self._turn = threading.Condition()
        self._waiting: list[tuple[Search, Future[Callable[[], Found]]]] = []
        self._passing = False

    def alone(self, store: Store, search: Search, rows: int, probes: Probes = _EVERYTHING) -> Found:
        """Run a search that reads about `rows` codes, without waiting for any other."""
        return self._pass(store, [search], rows, probes)[0]()

    def shared(self, latest: Callable[[], Store], search: Search) -> Found:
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
                store = latest()
                results = self._pass(store, [each for each, _ in batch], store.count, _EVERYTHING)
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
        self, store: Store, searches: list[Search], rows: int, probes: Probes
    ) -> list[Callable[[], Found]]:
        """Scan, and leave each search's sorting to the thread that wants its result."""
        threads = max(1, min(self._cores.count, rows * store.size // _BYTES_PER_THREAD))
        jobs = np.zeros((threads, len(searches)), JOB)
        heaps = [_Heaps(store, search, jobs[:, column]) for column, search in enumerate(searches)]
        segment_words = store.segment_rows // 64
        stretch = segment_words if len(probes.lists) else min(segment_words, _STRETCH_WORDS)
        counter = np.zeros(1, np.int64)

        # Kernels hold bare addresses. Each thread gets `heaps`, which owns that memory, so that
        # it outlives a caller who is interrupted.
        def work(thread: int, owners: list[_Heaps] = heaps) -> None:
            offsets, scratch = _workspace(
                64 * stretch + SPARE_OFFSETS, 2 * ROWS * (store.size + COLUMN)
            )
            own = jobs[thread].copy()  # Threads that write to one cache line slow each other.
            scan(
                store.table,
                store.size,
                segment_words,
                stretch,
                probes.lists,
                probes.partitions,
                own,
                counter.ctypes.data,
                offsets,
                scratch,
            )
            jobs[thread] = own

        self._cores.run(work, threads)
        return [each.merge for each in heaps]


def _workspace(offsets: int, scratch_bytes: int) -> tuple[int, int]:
    """The addresses of this thread's two buffers. Fresh pages would cost a fault each."""
    size = scratch_bytes + 8 * offsets
    if len(getattr(_own, "memory", ())) < size:
        _own.memory = aligned(size)
        _own.address = _own.memory.ctypes.data
    return _own.address + scratch_bytes, _own.address


class _Heaps:
    """The memory of one search during a pass, with a heap for each thread."""

    def __init__(self, store: Store, search: Search, jobs: NDArray[np.void]) -> None:
        self._jobs, self._search = jobs, search
        capacity = max(1, min(search.k, store.count))
        self._pairs = [np.empty((capacity, 2), np.int64) for _ in jobs]
        # The system provides pages only as they are written.
        room = store.count if search.ceiling else 0
        self._matches = [np.empty((room, 2), np.int64) for _ in jobs]
        allowed = 0
        if search.allowed is not None:
            size = len(store.table) * store.segment_rows // 8
            self._allowed = np.frombuffer(search.allowed.ljust(size, b"\0"), np.uint8)
            allowed = self._allowed.ctypes.data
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
            "allowed": allowed,
            "heap": [pairs.ctypes.data for pairs in self._pairs],
            "capacity": capacity,
            "matches": [pairs.ctypes.data for pairs in self._matches],
            "match_ceiling": search.ceiling,
            "ceiling": search.weights.total + 1,
        }
        for name, value in fields.items():
            jobs[name] = value

    def merge(self) -> Found:
        matched = int(self._jobs["matched"].sum())
        # Fewer than k matches are all among the k best.
        if matched >= self._search.k:
            filled = zip(self._matches, self._jobs["matched"], strict=True)
        else:
            filled = zip(self._pairs, self._jobs["found"], strict=True)
        costs, ids = np.concatenate([pairs[:found] for pairs, found in filled]).T
        order = best_first(costs, ids)[: max(self._search.k, matched)]
        return Found(ids[order], costs[order])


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
