"""A collection as the engine reads it: the one adapter over an index."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from bitarray import bitarray

from core.descriptors.descriptor import Descriptor
from core.query.vectors import Codes, Examples, Ids, Scores, Vectors


class IndexRanking(Protocol):
    @property
    def ids(self) -> Ids: ...

    @property
    def scores(self) -> Scores: ...

    @property
    def exact(self) -> bool: ...


class SearchIndex(Protocol):
    """The part of `index.interface.Index` that a query uses."""

    @property
    def bits(self) -> int: ...

    def codes(self, ids: Ids) -> Codes: ...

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
        features: Callable[[Ids], Vectors | None] = lambda ids: None,
    ) -> None:
        """`features` gives a row for each id in turn, or None unless all of them have one."""
        self.bits = index.bits
        self.descriptor = descriptor
        self.index = index
        self._features = features
        self._samples: dict[tuple[int, bool], tuple[Ids, Examples]] = {}

    def codes(self, ids: Ids) -> Codes:
        return self.index.codes(ids)

    def examples(self, ids: Ids, *, features: bool = True) -> Examples:
        if not len(ids):  # With shards, each call to the index is a round trip.
            return Examples(np.empty((0, -(-self.bits // 8)), np.uint8))
        return Examples(self.codes(ids), self._features(ids) if features else None)

    def background(self, count: int, left_out: Ids, *, features: bool = False) -> Examples:
        """A fixed sample of the whole collection, whatever the filter."""
        if (count, features) not in self._samples:
            # Threads that meet here compute the same sample, so none needs to wait for another.
            ids = np.sort(self.index.sample(count))
            self._samples[count, features] = ids, self.examples(ids, features=features)
        ids, sample = self._samples[count, features]
        return sample.take(~np.isin(ids, left_out))
