"""The arrays that queries work on, and the arithmetic that joins codes to vectors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.compiled import compiled

Ids = NDArray[np.int64]
Numbers = NDArray[np.int64]
Codes = NDArray[np.uint8]
Vectors = NDArray[np.float32]
Scores = NDArray[np.float64]
Rows = NDArray[np.bool_] | NDArray[np.intp] | slice

_SIGNS_OF_BYTE = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, 1, -1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Examples:
    """Vectors as codes, `uint8[n, bytes]`, and as features, `float32[n, D]`, if all have them."""

    codes: Codes
    features: Vectors | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> "Examples":
        return Examples(self.codes[rows], None if self.features is None else self.features[rows])

    def joined(self, others: "Examples | None") -> "Examples":
        if not others:
            return self
        if not self:
            return others
        codes = np.concatenate([self.codes, others.codes])
        if self.features is None or others.features is None:
            return Examples(codes)
        return Examples(codes, np.concatenate([self.features, others.features]))


class Scored(NamedTuple):
    """Pictures and their scores, in the order to show them."""

    ids: Ids
    scores: Scores
    vectors: Numbers
    """Which of each picture's vectors matched; 0 is the whole."""

    @classmethod
    def nothing(cls) -> "Scored":
        return cls(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))

    @property
    def size(self) -> int:
        """How many bytes it holds."""
        return sum(column.nbytes for column in self)

    def take(self, rows: Rows) -> "Scored":
        return Scored(self.ids[rows], self.scores[rows], self.vectors[rows])

    def first(self, count: int) -> "Scored":
        return self.take(slice(count))

    def joined(self, others: "Scored") -> "Scored":
        return Scored._make(map(np.concatenate, zip(self, others, strict=True)))


def among(ids: Ids, few: Ids) -> NDArray[np.bool_]:
    """As `np.isin`, which would sort all the ids. Their low bits rule out nearly every one."""
    low_bits = np.zeros(2**16, np.bool_)
    low_bits[few.astype(np.uint16)] = True
    found = low_bits.take(ids.astype(np.uint16))
    suspects, ordered = ids[found], np.sort(few)
    found[found] = ordered.take(ordered.searchsorted(suspects), mode="clip") == suspects
    return found


def signs(codes: Codes, bits: int, size: float = 1) -> Vectors:
    """`float32[n, bits]`: `size` where a bit is set and `-size` where it is not."""
    values = _SIGNS_OF_BYTE * np.float32(size)
    return values.take(codes, axis=0).reshape(len(codes), 8 * codes.shape[1])[:, :bits]


def scan_scores(codes: Codes, weights: Vectors) -> Scores:
    """What the index gives these codes, from a table of what each value of each byte adds."""
    by_byte = np.concatenate([weights, np.zeros(-len(weights) % 8)]).reshape(-1, 8)
    # Numba would compile again for a read-only array.
    return _table_sums(np.require(codes, np.uint8, ["C", "W"]), by_byte @ _SIGNS_OF_BYTE.T)


@compiled
def _table_sums(codes: Codes, table: Scores) -> Scores:
    sums = np.empty(len(codes))
    for row in range(len(codes)):
        total = 0.0
        for place in range(codes.shape[1]):
            total += table[place, codes[row, place]]
        sums[row] = total
    return sums


def unit(vectors: Vectors) -> Vectors:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, np.float32(1e-12)))
