"""A labelled collection in memory, which the engine searches as it does a served one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from core.datasets import Labels
from core.descriptors.descriptor import Descriptor
from core.query.corpus import Corpus, SearchIndex
from core.query.tuning import TUNED, Tuning
from core.query.vectors import Codes, Ids, Vectors


class FillableIndex(SearchIndex, Protocol):
    """The caller supplies the real index."""

    def add(self, ids: Ids, codes: Codes) -> None: ...


@dataclass(frozen=True, eq=False)
class Labelled:
    """Row `i` of each array is the picture with id `i + 1`."""

    labels: Labels
    codes: Codes
    bits: int
    new_index: Callable[[int], FillableIndex]
    features: Vectors | None = None
    descriptor: Descriptor | None = None
    tuning: Tuning = TUNED

    @classmethod
    def of(
        cls,
        labels: Labels,
        features: Vectors,
        descriptor: Descriptor,
        new_index: Callable[[int], FillableIndex],
    ) -> "Labelled":
        """`features` holds each piece's; as in the service, only whole pictures are rescored."""
        codes = np.packbits(descriptor.binary(features), axis=1, bitorder="little")
        whole = features if descriptor.layout.pieces == 1 else None
        return cls(labels, codes, descriptor.bits, new_index, whole, descriptor)

    @cached_property
    def index(self) -> FillableIndex:
        index = self.new_index(self.bits)
        index.add(np.arange(1, len(self.codes) + 1), self.codes)
        return index

    @cached_property
    def corpus(self) -> Corpus:
        rows = self.features
        return Corpus(self.index, self.descriptor, lambda ids: _rows(rows, ids))

    def part(self, ids: Ids) -> "Labelled":
        """A collection of these pictures alone, numbered from 1 in this order."""
        labels, codes = self.labels[ids - 1], self.codes[ids - 1]
        return replace(self, labels=labels, codes=codes, features=_rows(self.features, ids))

    def members(self, label: int) -> Ids:
        return np.flatnonzero(self.labels == label) + 1


def filter_of(allowed_rows: NDArray[np.bool_]) -> bitarray:
    mask = bitarray("0", endian="little")  # No picture has id 0.
    mask.pack(allowed_rows.tobytes())
    return mask


def _rows(features: Vectors | None, ids: Ids) -> Vectors | None:
    return None if features is None else features[ids - 1]
