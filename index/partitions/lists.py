"""Which rows of each segment are in each partition."""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from index.contents import Contents
from index.interface import Codes
from index.partitions.clustering import SAMPLE_PER_GROUP, Clustering, group_count
from index.segments import Bitmap, Segment, unpack


@dataclass(frozen=True)
class Lists:
    """One segment's rows by partition: those of partition p are `rows[starts[p]:starts[p + 1]]`.

    `rows` is empty once the segment is stored in that order.
    """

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
            listed = old.rows if len(old.rows) else slice(old.starts[-1])
            labels[listed] = np.repeat(np.arange(groups), np.diff(old.starts))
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

    def stored_in_order(self, segment: Segment) -> Self:
        """These partitions, once a segment has been reordered as it was listed."""
        starts = self.lists[segment.number].starts
        lists = Lists(weakref.ref(segment.codes), segment.live, starts, starts[:0])
        return replace(self, lists=self.lists | {segment.number: lists})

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
