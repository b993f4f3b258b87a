"""Approximate search: read only the partitions in which high scores are predicted.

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

from index.contents import Contents
from index.interface import Codes
from index.kernels.scan import LISTS
from index.kernels.weights import FixedWeights
from index.partitions.clustering import SAMPLE_PER_GROUP, Clustering, group_count
from index.scanner import Probes
from index.segments import Bitmap, Segment, unpack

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
    rows_at_fit: int
    rows_listed: int  # Since the fit, counting those that have gone again.

    @classmethod
    def fit(cls, contents: Contents) -> Self:
        groups = group_count(contents.row_count)
        sample = _sample_codes(contents, SAMPLE_PER_GROUP * groups)
        return cls(Clustering.fit(sample, groups), {}, contents.row_count, 0)

    def lists_of(self, number: int, segment: Segment) -> Lists | None:
        lists = self.lists.get(number)
        return lists if lists and lists.codes() is segment.codes else None

    def unlisted(self, number: int, segment: Segment) -> Bitmap:
        lists = self.lists_of(number, segment)
        return segment.live & ~lists.covered if lists else segment.live

    def backlog(self, contents: Contents) -> dict[int, int]:
        """How many live rows of each segment are not listed."""
        return {
            number: int(np.bitwise_count(self.unlisted(number, segment).view(np.uint64)).sum())
            for number, segment in contents.segments.items()
            if not (lists := self.lists_of(number, segment)) or lists.covered is not segment.live
        }

    def listing(self, contents: Contents, number: int) -> Self:
        """These partitions, with all of one segment's live rows listed."""
        segment = contents.segments[number]
        groups = len(self.clustering.centres)
        labels = np.zeros(len(segment.codes), np.int16)
        if old := self.lists_of(number, segment):
            labels[old.rows] = np.repeat(np.arange(groups), np.diff(old.starts))
        new = np.flatnonzero(unpack(self.unlisted(number, segment)))
        labels[new] = self.clustering.labels(segment.codes, new)
        rows = segment.live_rows()
        labels = labels[rows]
        starts = np.concatenate([[0], np.bincount(labels, minlength=groups).cumsum()])
        rows = rows[np.argsort(labels, kind="stable")]
        lists = Lists(
            weakref.ref(segment.codes),
            segment.live,
            starts.astype(np.uint32),
            rows.astype(np.uint32),
        )
        kept = {n: each for n, each in self.lists.items() if n in contents.segments}
        return replace(self, lists=kept | {number: lists}, rows_listed=self.rows_listed + len(new))

    def arrays(self, contents: Contents) -> Iterator[NDArray[Any]]:
        """What a snapshot needs, besides the contents, to bring these back."""
        valid = {n: lists for n, s in contents.segments.items() if (lists := self.lists_of(n, s))}
        yield np.array([self.rows_at_fit, self.rows_listed, *valid])
        yield from (getattr(self.clustering, field.name) for field in fields(Clustering))
        for number, lists in valid.items():
            # A snapshot drops deleted rows, and their places may then get other codes.
            yield from (lists.covered & contents.segments[number].live, lists.starts, lists.rows)

    @classmethod
    def from_arrays(cls, contents: Contents, arrays: list[NDArray[Any]]) -> Self:
        rest = iter(arrays)
        rows_at_fit, rows_listed, *numbers = next(rest).tolist()
        clustering = Clustering(*(next(rest) for _ in fields(Clustering)))
        lists = {}
        for number in numbers:
            segment, covered = contents.segments[number], next(rest)
            if np.array_equal(covered, segment.live):
                covered = segment.live
            lists[number] = Lists(weakref.ref(segment.codes), covered, next(rest), next(rest))
        return cls(clustering, lists, rows_at_fit, rows_listed)


def _sample_codes(contents: Contents, count: int) -> Codes:
    """In random order. Every row is as likely as any other, however many its id has."""
    ranks = np.random.default_rng(0).choice(contents.row_count, count, replace=False)
    sample = np.empty((count, contents.size), np.uint8)
    for segment in contents.segments.values():
        here = (ranks >= 0) & (ranks < segment.count)
        sample[here] = segment.codes[segment.live_rows()[ranks[here]]]
        ranks -= segment.count
    return sample


class Planner:
    """Chooses what approximate queries read from one state of the contents."""

    def __init__(self, partitions: Partitions, contents: Contents) -> None:
        self.partitions, self.contents = partitions, contents
        self._unlisted = sum(partitions.backlog(contents).values()) / max(contents.row_count, 1)
        self._table = np.zeros(len(contents.segments), LISTS)
        self._bitmaps = []
        for place, (number, segment) in enumerate(contents.segments.items()):
            if lists := partitions.lists_of(number, segment):
                listed, unlisted = lists.covered, 0
                if listed is not segment.live:
                    listed, rest = segment.live & listed, segment.live & ~listed
                    self._bitmaps += [listed, rest]
                    unlisted = rest.ctypes.data if rest.any() else 0
                stale = listed is not segment.live or len(lists.rows) != segment.count
                parts = (lists.starts.ctypes.data, lists.rows.ctypes.data)
                self._table[place] = (listed.ctypes.data, unlisted, stale, *parts)

    def plan(
        self, weights: FixedWeights, k: int, eligible: int, share: float | None
    ) -> tuple[Probes, int] | None:
        """What to read and how many codes that is, or None if an exact scan is about as quick."""
        clustering = self.partitions.clustering
        predictions = clustering.predict(weights.values)
        if share is None:
            wanted = max(k, _FEWEST_WANTED) / min(max(eligible, 1), _PLATEAU)
            share = _share_needed(clustering.correlation(weights.values, predictions), wanted)
            if (share + self._unlisted) * self.contents.row_count > _MOST_READ * eligible:
                return None
        order = np.argsort(-predictions)
        chosen = order[: 1 + np.searchsorted(np.cumsum(clustering.shares[order]), share)]
        return Probes(chosen, self._table, self), int(
            (share + self._unlisted) * self.contents.row_count
        )


def _share_needed(correlation: float, wanted: float) -> float:
    """The share of the codes to read in order to find the best `wanted` share of them.

    If a code's score and its partition's prediction were jointly normal, then among codes that
    score z the prediction would be normal, centred on `correlation * z`. Codes without structure,
    or weights unrelated to it, have a low correlation and need nearly everything read.
    """
    if not 0 < wanted < _MOST_READ:
        return 1
    centre = correlation * -_NORMAL.inv_cdf(wanted)
    spread = math.sqrt(max(1 - correlation**2, 0))
    normal = _NORMAL.cdf(_NORMAL.inv_cdf(_TARGET_RECALL) * spread - centre)
    return max(normal, wanted ** (1 / 3) / 2)


class Partitioner:
    """Keeps partitions in step with an index, on a thread that lives only while there is work."""

    def __init__(self, contents: Contents) -> None:
        self.partitions: Partitions | None = None
        self._contents = contents
        self._draft: Partitions | None = None
        self._planner: Planner | None = None
        self._state = threading.Condition()
        self._running = self._closed = False

    def planner(self, contents: Contents) -> Planner | None:
        partitions, planner = self.partitions, self._planner
        if partitions is None or contents.row_count < MIN_CODES:
            return None
        if (
            planner is None
            or planner.contents is not contents
            or planner.partitions is not partitions
        ):
            planner = self._planner = Planner(partitions, contents)
        return planner

    def follow(self, contents: Contents) -> None:
        self._planner = None
        with self._state:
            self._contents = contents
            if not self._running and not self._closed and contents.row_count >= MIN_CODES:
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
                contents = self._contents
                stopping = self._closed or not threading.main_thread().is_alive()
                if not stopping and self._step(contents):
                    continue
                with self._state:
                    if stopping or self._contents is contents:
                        return self._finish()
        except BaseException as error:
            self._finish()
            if "interpreter shutdown" not in str(error):  # Thread pools refuse work by then.
                raise

    def _finish(self) -> None:
        with self._state:
            self._running = False
            self._state.notify_all()

    def _step(self, contents: Contents) -> bool:
        """Fit a clustering or list a segment, if need be. A new clustering serves once whole."""
        if contents.row_count < MIN_CODES:
            return False
        draft = self._draft or self.partitions
        backlog = draft.backlog(contents) if draft else {}
        waiting = sum(backlog.values())
        # Fit again once half the codes are newer than the clustering.
        if (
            draft is None
            or waiting + draft.rows_listed - draft.rows_at_fit > contents.row_count // 2
        ):
            self._draft = Partitions.fit(contents)
        elif waiting > contents.row_count * _UNLISTED_SHARE:
            self._draft = draft.listing(contents, max(backlog, key=backlog.__getitem__))
        else:
            self.partitions, self._draft = draft, None
            return False
        return True
