"""A collection as the engine reads it: the one adapter over an index."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np
from bitarray import bitarray

from core.descriptors.descriptor import Descriptor
from core.query.bags import Bags, all_vectors
from core.query.vectors import Codes, Examples, Ids, Numbers, Scores, Vectors, among

# A sample of videos is cut short: each has up to thousands of vectors.
_MOST_SAMPLED_VECTORS = 2**16


class IndexRanking(Protocol):
    @property
    def ids(self) -> Ids: ...

    @property
    def scores(self) -> Scores: ...

    @property
    def vectors(self) -> Numbers: ...

    @property
    def exact(self) -> bool: ...


class SearchIndex(Protocol):
    """The part of `index.interface.Index` that a query uses."""

    @property
    def bits(self) -> int: ...

    def __len__(self) -> int: ...

    def counts(self, ids: Ids) -> Numbers: ...

    def codes(self, ids: Ids, vectors: Numbers | None = None) -> Codes: ...

    def sample(self, count: int) -> Ids: ...

    def top_k(
        self,
        weights: Vectors,
        k: int,
        *,
        above: float | None = None,
        allowed: bitarray | None = None,
        exact: bool = True,
    ) -> IndexRanking: ...


class Corpus:
    """An index, with the descriptor that made its codes and the features that they came from.

    It keeps its background samples, so make a new one when the collection changes. Any number of
    threads may share it.
    """

    def __init__(
        self,
        index: SearchIndex,
        descriptor: Descriptor | None = None,
        features: Callable[[Ids, Numbers], Vectors | None] = lambda ids, vectors: None,
        groups: Callable[[Ids], Mapping[int, int]] = lambda ids: {},
    ) -> None:
        """`features` gives a row for each id and vector in turn, or None unless all have one.

        `groups` gives copies of one picture the same number.
        """
        self.groups = groups
        self.bits = index.bits
        self.descriptor = descriptor
        self.index = index
        self._features = features
        # Threads that meet at these compute the same, so none needs to wait for another.
        self._samples: dict[int, Bags] = {}
        self._backgrounds: dict[tuple[int, bool], tuple[Ids, Examples]] = {}

    def codes(self, ids: Ids, vectors: Numbers | None = None) -> Codes:
        if not len(ids):  # With shards, each call to the index is a round trip.
            return np.empty((0, -(-self.bits // 8)), np.uint8)
        return self.index.codes(ids, vectors)

    def examples(self, ids: Ids, vectors: Numbers, *, features: bool = True) -> Examples:
        rows = self._features(ids, vectors) if features and len(ids) else None
        return Examples(self.codes(ids, vectors), rows)

    def bags(self, ids: Ids) -> Bags:
        return self._bags(ids, self._counts(ids))

    def sample(self, count: int, left_out: Ids) -> Bags:
        """A fixed sample of the whole collection, whatever the filter."""
        if count not in self._samples:
            ids = self.index.sample(count)
            counts = self._counts(ids)
            fitting = np.flatnonzero(np.cumsum(counts) - counts < _MOST_SAMPLED_VECTORS)
            kept = fitting[np.argsort(ids[fitting])]
            self._samples[count] = self._bags(ids[kept], counts[kept])
        return self._samples[count].take(~among(self._samples[count].ids, left_out))

    def background(self, count: int, left_out: Ids, *, features: bool = False) -> Examples:
        """The wholes of such a sample."""
        if (count, features) not in self._backgrounds:
            ids = np.sort(self.index.sample(count))
            wholes = self.examples(ids, np.zeros_like(ids), features=features)
            self._backgrounds[count, features] = ids, wholes
        ids, wholes = self._backgrounds[count, features]
        return wholes.take(~among(ids, left_out))

    def _counts(self, ids: Ids) -> Numbers:
        """A picture that has just been deleted still gets a code."""
        return np.maximum(self.index.counts(ids), 1) if len(ids) else np.empty(0, np.int64)

    def _bags(self, ids: Ids, counts: Numbers) -> Bags:
        return Bags(ids, self.codes(ids.repeat(counts), all_vectors(counts)), counts)
