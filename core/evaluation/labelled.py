"""A labelled collection in memory, which core.query searches as it does a served one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from core.descriptors.descriptor import Descriptor
from core.evaluation.datasets import Labels
from core.query import Examples, Query
from core.query.corpus import Codes, Ids, Scores, Vectors


class SearchIndex(Protocol):
    """The part of an index that evaluation uses; the caller supplies the real one."""

    def add(self, ids: Ids, codes: Codes) -> None: ...

    def sample(self, count: int) -> Ids: ...

    def top_k(
        self, weights: Vectors, k: int, *, allowed: bitarray | None = None
    ) -> tuple[Ids, Scores, bool]: ...


@dataclass(frozen=True, eq=False)
class Labelled:
    """Row `i` of each array is the picture with id `i + 1`."""

    labels: Labels
    codes: Codes
    bits: int
    features: Vectors | None
    descriptor: Descriptor | None
    new_index: Callable[[int], SearchIndex]
    index: SearchIndex

    @classmethod
    def of(
        cls,
        labels: Labels,
        features: Vectors,
        descriptor: Descriptor,
        new_index: Callable[[int], SearchIndex],
    ) -> "Labelled":
        """`features` holds each region's; as in the service, only whole pictures are rescored."""
        codes = np.packbits(descriptor.binary(features), axis=1, bitorder="little")
        whole = features if descriptor.layout.regions == 1 else None
        index = _filled(new_index(descriptor.bits), codes)
        return cls(labels, codes, descriptor.bits, whole, descriptor, new_index, index)

    def part(self, ids: Ids) -> "Labelled":
        """A collection of these pictures alone, numbered from 1 in this order."""
        codes, features = self.codes[ids - 1], self.examples(ids).features
        index = _filled(self.new_index(self.bits), codes)
        return replace(
            self, labels=self.labels[ids - 1], codes=codes, features=features, index=index
        )

    def members(self, label: int) -> Ids:
        return np.flatnonzero(self.labels == label) + 1

    def examples(self, ids: Ids | Sequence[int]) -> Examples:
        rows = np.asarray(ids, np.int64) - 1
        return Examples(self.codes[rows], None if self.features is None else self.features[rows])

    def ask(
        self,
        positives: Ids | Sequence[int],
        negatives: Ids | Sequence[int] = (),
        text: Vectors | None = None,
        allowed: NDArray[np.bool_] | None = None,
    ) -> tuple[Query, "LabelledCorpus"]:
        """A query by stored examples, and the corpus that leaves them out."""
        query = Query(self.examples(positives), self.examples(negatives), text)
        return query, LabelledCorpus(self, np.array([*positives, *negatives], np.int64), allowed)


@dataclass(eq=False)
class LabelledCorpus:
    collection: Labelled
    left_out: Ids
    allowed: NDArray[np.bool_] | None
    """A filter, by row."""
    scans: int = 0
    _scanned: tuple[bytes, int] = (b"", 0)
    _top: tuple[Ids, Scores] = field(init=False)

    @property
    def bits(self) -> int:
        return self.collection.bits

    def top_k(self, weights: Vectors, k: int) -> tuple[Ids, Scores]:
        if weights.tobytes() != self._scanned[0] or k > self._scanned[1]:
            eligible = np.ones(len(self.collection.labels) + 1, np.bool_)
            eligible[1:] = True if self.allowed is None else self.allowed
            eligible[self.left_out] = False
            mask = bitarray(endian="little")
            mask.pack(eligible.tobytes())
            self._top = self.collection.index.top_k(weights, k, allowed=mask)[:2]
            self._scanned = weights.tobytes(), k
            self.scans += 1
        return self._top[0][:k], self._top[1][:k]

    def above(self, weights: Vectors, threshold: float) -> tuple[Ids, Scores]:
        depth = max(1, self._scanned[1])
        ids, scores = self.top_k(weights, depth)
        while len(ids) == depth and scores[-1] > threshold:
            depth *= 8
            ids, scores = self.top_k(weights, depth)
        return ids[scores > threshold], scores[scores > threshold]

    def background(self, count: int) -> Ids:
        ids = self.collection.index.sample(count)
        return ids[~np.isin(ids, self.left_out)]

    def examples(self, ids: Ids) -> Examples:
        return self.collection.examples(ids)

    def codes(self, ids: Ids) -> Codes:
        return self.collection.codes[ids - 1]


def _filled(index: SearchIndex, codes: Codes) -> SearchIndex:
    index.add(np.arange(1, len(codes) + 1), codes)
    return index
