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
from index.heaps import Found, Heaps, Search
from index.interface import Integers
from index.kernels.scan import LISTS, SPARE_OFFSETS, scan
from index.kernels.selection import JOB
from index.kernels.weights import aligned

_STRETCH_WORDS = 512  # 32,768 rows: short enough that threads finish together.
_LEAST_STRETCH_WORDS = 64
_STRETCHES_PER_THREAD = 8
_BYTES_PER_THREAD = 2**21  # Less than this is read before another thread has woken.
MOST_SHARING = 16  # Beyond this a pass is bound by arithmetic, and sharing only delays replies.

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
    """The partitions to read, about how many rows that is, and each segment's lists."""

    partitions: Integers
    rows: int
    lists: NDArray[np.void]
    owner: object = None  # Of the memory that `lists` points to.


_NO_PARTITIONS, _NO_LISTS = np.zeros(0, np.int64), np.zeros(0, LISTS)


class Scanner:
    def __init__(self, cores: Cores) -> None:
        self._cores = cores
        self._turn = threading.Condition()
        self._waiting: list[tuple[Search, Future[Heaps]]] = []
        self._passing = False

    def alone(self, contents: Contents, search: Search, rows: int) -> Found:
        """Run a search that reads about `rows` codes, without waiting for any other."""
        return self._everything(contents, [search], rows)[0].found()

    def heaps(self, contents: Contents, search: Search, least: int) -> Heaps:
        return Heaps(contents, search, self._cores.count, least)

    def shared(self, latest: Callable[[], Contents], search: Search) -> Found:
        """Run a search in the next pass over everything. One of the waiting threads leads it."""
        outcome: Future[Heaps] = Future()
        with self._turn:
            self._waiting.append((search, outcome))
        while True:
            with self._turn:
                self._turn.wait_for(lambda: outcome.done() or not self._passing)
                if outcome.done():
                    break
                batch = self._waiting[:MOST_SHARING]
                del self._waiting[:MOST_SHARING]
                self._passing = True
            try:
                contents = latest()
                searches = [each for each, _ in batch]
                results = self._everything(contents, searches, contents.row_count)
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)
            except BaseException as error:
                for _, future in batch:
                    future.set_exception(error)
            finally:
                with self._turn:
                    self._passing = False
                    self._turn.notify_all()
        # Each search's sorting is left to the thread that wants its result.
        return outcome.result().found()

    def fill(self, contents: Contents, heaps: list[Heaps], probes: Probes) -> None:
        threads = self._threads(contents, probes.rows)
        segment_words = stretch = 1 << contents.shift >> 6
        if not len(probes.lists):
            words = contents.row_count // 64 // (threads * _STRETCHES_PER_THREAD)
            even = max(1 << words.bit_length() >> 1, _LEAST_STRETCH_WORDS)
            stretch = min(segment_words, _STRETCH_WORDS, even)
        counter = np.zeros(1, np.int64)
        # Made here, so that other threads need Python's lock as briefly as can be.
        given = contents.table, contents.size, segment_words, stretch, probes.lists
        sizes = 8 * (64 * segment_words + SPARE_OFFSETS), 8 * segment_words

        # Kernels hold bare addresses. This closure owns that memory, so that it outlives a caller
        # who is interrupted.
        def work(thread: int) -> None:
            own = np.empty(len(heaps), JOB)  # Threads that write to one cache line slow each other.
            for place, each in enumerate(heaps):
                own[place] = each.jobs[thread]
            scan(*given, probes.partitions, own, counter, *_workspace(*sizes))
            for place, each in enumerate(heaps):
                each.jobs[thread] = own[place]

        self._cores.run(work, threads)

    def _everything(self, contents: Contents, searches: list[Search], rows: int) -> list[Heaps]:
        heaps = [Heaps(contents, each, self._threads(contents, rows)) for each in searches]
        self.fill(contents, heaps, Probes(_NO_PARTITIONS, rows, _NO_LISTS))
        return heaps

    def _threads(self, contents: Contents, rows: int) -> int:
        return max(1, min(self._cores.count, rows * contents.size // _BYTES_PER_THREAD))


def _workspace(*sizes: int) -> list[int]:
    """The addresses of this thread's buffers. Fresh pages would cost a fault each."""
    *offsets, size = accumulate(sizes, initial=0)
    if len(getattr(_own, "memory", ())) < size:
        _own.memory = aligned(size)
        _own.address = _own.memory.ctypes.data
    return [_own.address + offset for offset in offsets]
