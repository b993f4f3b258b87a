"""What a query is made of, and what it needs from a collection."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Codes = NDArray[np.uint8]
Vectors = NDArray[np.float32]
Scores = NDArray[np.float64]

_SIGNS_OF_BYTE = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, 1, -1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Examples:
    """Pictures as codes, `uint8[n, bytes]`, and as features, `float32[n, D]`, if all have them."""

    codes: Codes
    features: Vectors | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: NDArray[np.bool_] | slice) -> "Examples":
        return Examples(self.codes[rows], None if self.features is None else self.features[rows])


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


def signs(codes: Codes, bits: int, size: float = 1) -> Vectors:
    """`float32[n, bits]`: `size` where a bit is set and `-size` where it is not."""
    values = _SIGNS_OF_BYTE * np.float32(size)
    return values.take(codes, axis=0).reshape(len(codes), 8 * codes.shape[1])[:, :bits]


def scan_scores(codes: Codes, weights: Vectors) -> Scores:
    """What the index gives these codes, from a table of what each value of each byte adds."""
    by_byte = np.pad(weights.astype(np.float64), (0, -len(weights) % 8)).reshape(-1, 8)
    table = by_byte @ _SIGNS_OF_BYTE.T
    return np.asarray(table.take(codes + np.arange(0, table.size, 256)).sum(axis=1))


def unit(vectors: Vectors) -> Vectors:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, np.float32(1e-12)))
