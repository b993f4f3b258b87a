"""Approximate search: read only the partitions that promise high scores.

Codes stay where they are. Each segment has lists of its rows by partition, which a background
thread keeps up to date. The scan reads the listed rows of the chosen partitions and every row that
is not listed yet, less those that are deleted or masked, so lists that lag only cost time.
"""

import math
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from index.interface import Codes
from index.kernels.scan import LISTS
from index.kernels.weights import FixedWeights
from index.partitions.clustering import SAMPLE_PER_GROUP, Clustering, group_count
from index.sampling import sample_ids
from index.scanner import Probes
from index.segments import Bitmap, Segment, Store, unpack

MIN_CODES = 2**16  # Fewer are scanned in well under a millisecond.

_UNLISTED_SHARE = 1 / 512  # Of all codes; below this, listing them is not worth a sort.
_MOST_READ = 0.3  # Scattered rows cost about twice as much as consecutive ones.
_TARGET_RECALL = 0.965
_FEWEST_WANTED = 100  # The very best codes are outliers, and no easier to find than the next.
_PLATEAU = 2**23  # Past this many codes partitions get no finer, so the share to read stays.
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Lists:
    """One segment's rows by partition: those of partition p are `rows[starts[p]:starts[p + 1]]`."""

    codes: weakref.ref[Codes]  # The lists hold for as long as the segment keeps this memory.
    covered: Bitmap
    starts: NDArray[np.uint32]
    rows: NDArray[np.uint32]


@dataclass(frozen=True)
class Partitions:
    clustering: Clustering
    lists: dict[int, Lists]
    credit: int  # Codes at the time of fitting, less all that have been listed since.

    @classmethod
    def fit(cls, store: Store) -> Self:
        groups = group_count(store.count)
        sample = sample_ids(
            SAMPLE_PER_GROUP * groups, store.count, store.end, store.contains, store.ids
        )
        return cls(Clustering.fit(store.codes(sample), groups), {}, store.count)

    def lists_of(self, number: int, segment: Segment) -> Lists | None:
        lists = self.lists.get(number)
        return lists if lists and lists.codes() is segment.codes else None

    def unlisted(self, number: int, segment: Segment) -> Bitmap:
        lists = self.lists_of(number, segment)
        return segment.live & ~lists.covered if lists else segment.live

    def backlog(self, store: Store) -> dict[int, int]:
        """How many live rows of each segment are not listed."""
        return {
            number: int(np.bitwise_count(self.unlisted(number, segment).view(np.uint64)).sum())
            for number, segment in store.segments.items()
            if not (lists := self.lists_of(number, segment)) or lists.covered is not segment.live
        }

    def listing(self, store: Store, number: int) -> Self:
        """These partitions, with all of one segment's live rows listed."""
        segment = store.segments[number]
        groups = len(self.clustering.centres)
        labels = np.zeros(store.segment_rows, np.int16)
        if old := self.lists_of(number, segment):
            labels[old.rows] = np.repeat(np.arange(groups), np.diff(old.starts))
        new = np.flatnonzero(unpack(self.unlisted(number, segment)))
        labels[new] = self.clustering.labels(segment.codes, new)
        rows = segment.rows()
        labels = labels[rows]
        starts = np.concatenate([[0], np.bincount(labels, minlength=groups).cumsum()])
        rows = rows[np.argsort(labels, kind="stable")]
        lists = Lists(
            weakref.ref(segment.codes),
            segment.live,
            starts.astype(np.uint32),
            rows.astype(np.uint32),
        )
        kept = {n: each for n, each in self.lists.items() if n in store.segments}
        return replace(self, lists=kept | {number: lists}, credit=self.credit - len(new))

    def arrays(self, store: Store) -> Iterator[NDArray[Any]]:
        """What a snapshot of the store needs, besides the store, to bring these back."""
        valid = {n: lists for n, s in store.segments.items() if (lists := self.lists_of(n, s))}
        yield np.array([self.credit, *valid])
        yield from (getattr(self.clustering, field.name) for field in fields(Clustering))
        for number, lists in valid.items():
            # A snapshot drops deleted rows, and their places may then get other codes.
            yield from (lists.covered & store.segments[number].live, lists.starts, lists.rows)

    @classmethod
    def from_arrays(cls, store: Store, arrays: list[NDArray[Any]]) -> Self:
        rest = iter(arrays)
        credit, *numbers = next(rest).tolist()
        clustering = Clustering(*(next(rest) for _ in fields(Clustering)))
        lists = {}
        for number in numbers:
            segment, covered = store.segments[number], next(rest)
            if np.array_equal(covered, segment.live):
                covered = segment.live
            lists[number] = Lists(weakref.ref(segment.codes), covered, next(rest), next(rest))
        return cls(clustering, lists, credit)


class Planner:
    """Chooses what approximate queries read from one state of the store."""

    def __init__(self, partitions: Partitions, store: Store) -> None:
        self.partitions, self.store = partitions, store
        self._unlisted = sum(partitions.backlog(store).values()) / max(store.count, 1)
        self._table = np.zeros(len(store.table), LISTS)
        self._bitmaps = []
        for number, segment in store.segments.items():
            if lists := partitions.lists_of(number, segment):
                listed, unlisted = lists.covered, 0
                if listed is not segment.live:
                    listed, rest = segment.live & listed, segment.live & ~listed
                    self._bitmaps += [listed, rest]
                    unlisted = rest.ctypes.data if rest.any() else 0
                stale = listed is not segment.live or len(lists.rows) != segment.count
                parts = (lists.starts.ctypes.data, lists.rows.ctypes.data)
                self._table[number] = (listed.ctypes.data, unlisted, stale, *parts)

    def plan(
        self, weights: FixedWeights, k: int, eligible: int, share: float | None
    ) -> tuple[Probes, int] | None:
        """What to read and how many codes that is, or None if an exact scan is about as quick."""
        clustering = self.partitions.clustering
        promise = clustering.promise(weights.values)
        if share is None:
            wanted = max(k, _FEWEST_WANTED) / min(max(eligible, 1), _PLATEAU)
            share = _share_needed(clustering.correlation(weights.values, promise), wanted)
            if (share + self._unlisted) * self.store.count > _MOST_READ * eligible:
                return None
        order = np.argsort(-promise)
        chosen = order[: 1 + np.searchsorted(np.cumsum(clustering.shares[order]), share)]
        return Probes(chosen, self._table, self), int((share + self._unlisted) * self.store.count)


def _share_needed(correlation: float, wanted: float) -> float:
    """The share of the codes to read in order to find the best `wanted` share of them.

    If a code's score and its partition's promise were jointly normal, then among codes that score z
    the promise would be normal, centred on `correlation * z`. Codes without structure, or
    weights unrelated to it, have a low correlation and need nearly everything read.
    """
    if not 0 < wanted < _MOST_READ:
        return 1
    centre = correlation * -_NORMAL.inv_cdf(wanted)
    spread = math.sqrt(max(1 - correlation**2, 0))
    normal = _NORMAL.cdf(_NORMAL.inv_cdf(_TARGET_RECALL) * spread - centre)
    return max(normal, wanted ** (1 / 3) / 2)


class Partitioner:
    """Keeps partitions in step with a store, on a thread that lives only while there is work."""

    def __init__(self, store: Store) -> None:
        self.partitions: Partitions | None = None
        self._store = store
        self._draft: Partitions | None = None
        self._planner: Planner | None = None
        self._state = threading.Condition()
        self._running = self._closed = False

    def planner(self, store: Store) -> Planner | None:
        partitions, planner = self.partitions, self._planner
        if partitions is None or store.count < MIN_CODES:
            return None
        if planner is None or planner.store is not store or planner.partitions is not partitions:
            planner = self._planner = Planner(partitions, store)
        return planner

    def follow(self, store: Store) -> None:
        self._planner = None
        with self._state:
            self._store = store
            if not self._running and not self._closed and store.count >= MIN_CODES:
                threading.Thread(target=self._run, name="partitioner").start()
                self._running = True

    def wait(self) -> None:
        with self._state:
            self._state.wait_for(lambda: not self._running)

    def close(self) -> None:
        self._closed = True
        self.wait()

    def _run(self) -> None:
        if sys.platform == "linux":  # There a thread has a priority of its own; queries come first.
            os.nice(10)
        try:
            while True:
                store = self._store
                stopping = self._closed or not threading.main_thread().is_alive()
                if not stopping and self._step(store):
                    continue
                with self._state:
                    if stopping or self._store is store:
                        return self._finish()
        except BaseException as error:
            self._finish()
            if "interpreter shutdown" not in str(error):  # Thread pools refuse work by then.
                raise

    def _finish(self) -> None:
        with self._state:
            self._running = False
            self._state.notify_all()

    def _step(self, store: Store) -> bool:
        """Fit a clustering or list a segment, if need be. A new clustering serves once whole."""
        if store.count < MIN_CODES:
            return False
        draft = self._draft or self.partitions
        backlog = draft.backlog(store) if draft else {}
        # Fit again once half the codes are newer than the clustering.
        if draft is None or sum(backlog.values()) - draft.credit > store.count // 2:
            self._draft = Partitions.fit(store)
        elif sum(backlog.values()) > store.count * _UNLISTED_SHARE:
            self._draft = draft.listing(store, max(backlog, key=backlog.__getitem__))
        else:
            self.partitions, self._draft = draft, None
            return False
        return True
