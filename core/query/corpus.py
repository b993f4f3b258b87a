"""What a query is made of, and what it needs from a collection."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Codes = NDArray[np.uint8]
Vectors = NDArray[np.float32]
Scores = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Examples:
    """Pictures as codes, `uint8[n, bytes]`, and as features, `float32[n, D]`, if all have them."""

    codes: Codes
    features: Vectors | None = None

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True, eq=False)
class Query:
    positives: Examples
    negatives: Examples
    text: Vectors | None = None
    """The words' vector, less the text encoder's mean."""


class Corpus(Protocol):
    """A collection as one query sees it: the filter applied and the examples left out."""

    @property
    def bits(self) -> int: ...

    def top_k(self, weights: Vectors, k: int) -> tuple[Ids, Scores]:
        """Best first, ties by id. Asking again for as many or fewer must not scan again."""

    def above(self, weights: Vectors, threshold: float) -> tuple[Ids, Scores]:
        """All that score more than `threshold`, best first."""

    def background(self, count: int) -> Ids:
        """A fixed sample of the whole collection, whatever the filter, less the examples."""

    def examples(self, ids: Ids) -> Examples: ...

    def codes(self, ids: Ids) -> Codes: ...


def signs(codes: Codes, bits: int) -> Vectors:
    """`float32[n, bits]` of +1 and -1."""
    values = np.unpackbits(codes, axis=1, count=bits, bitorder="little").view(np.int8)
    return (values + values - np.int8(1)).astype(np.float32)


def unit(vectors: Vectors) -> Vectors:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, np.float32(1e-12)))
