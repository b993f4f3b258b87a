"""The arrays that queries work on, and the arithmetic that joins codes to vectors."""

from collections.abc import Sequence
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
Flags = NDArray[np.bool_]
Rows = Flags | NDArray[np.intp] | slice

_SIGNS_OF_BYTE = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, 1, -1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Examples:
    """Vectors as codes, `uint8[n, bytes]`, and as features, `float32[n, D]`, if all have them."""

    codes: Codes
    features: Vectors | None = None
    regions: Sequence[Codes] = ()
    """If given, the further codes of each. `take` and `joined` leave them out."""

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
    """Pictures, in the order to show them."""

    ids: Ids
    scores: Scores
    vectors: Numbers
    """Which of each picture's vectors matched; 0 is the whole."""
    probabilities: Scores

    @classmethod
    def of(cls, ids: Ids, scores: Scores, vectors: Numbers) -> "Scored":
        """Before any has a probability."""
        return cls(ids, scores, vectors, np.zeros(len(ids)))

    @classmethod
    def nothing(cls) -> "Scored":
        return cls.of(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))

    @property
    def size(self) -> int:
        """How many bytes it holds."""
        return sum(column.nbytes for column in self)

    def take(self, rows: Rows) -> "Scored":
        return Scored._make(column[rows] for column in self)

    def first(self, count: int) -> "Scored":
        return self.take(slice(count))

    def without(self, ids: Ids) -> "Scored":
        return self.take(~among(self.ids, ids)) if len(ids) else self

    def within(self, ids: range) -> "Scored":
        return self.take((self.ids >= ids.start) & (self.ids < ids.stop))

    def joined(self, others: "Scored") -> "Scored":
        return Scored._make(map(np.concatenate, zip(self, others, strict=True)))


def among(ids: Ids, few: Ids) -> Flags:
    """As `np.isin`, which would sort all the ids. Their low bits rule out nearly every one."""
    low_bits = np.zeros(2**16, np.bool_)
    low_bits[few.astype(np.uint16)] = True
    found = low_bits.take(ids.astype(np.uint16))
    suspects, ordered = ids[found], np.sort(few)
    found[found] = ordered.take(ordered.searchsorted(suspects), mode="clip") == suspects
    return found


def signs(codes: Codes, bits: int, size: float = 1) -> Vectors:
    """`float32[..., bits]`: `size` where a bit is set and `-size` where it is not."""
    values = (_SIGNS_OF_BYTE * np.float32(size)).take(codes, axis=0)
    return values.reshape(*codes.shape[:-1], 8 * codes.shape[-1])[..., :bits]


def directions(codes: Codes, bits: int) -> Vectors:
    """Codes as vectors of unit length."""
    return signs(codes, bits, bits**-0.5)


def scan_scores(codes: Codes, weights: Vectors) -> Scores:
    """What the index gives these codes, from a table of what each value of each byte adds."""
    by_byte = np.concatenate([weights, np.zeros(-len(weights) % 8)]).reshape(-1, 8)
    # Numba would compile again for a read-only array.
    rows = np.require(codes, np.uint8, ["C", "W"]).reshape(-1, codes.shape[-1])
    return _table_sums(rows, by_byte @ _SIGNS_OF_BYTE.T).reshape(codes.shape[:-1])


@compiled
def _table_sums(codes: Codes, table: Scores) -> Scores:
    sums = np.empty(len(codes))
    for row in range(len(codes)):
        total = 0.0
        for place in range(codes.shape[1]):
            total += table[place, codes[row, place]]
        sums[row] = total
    return sums


def cosines(left: Codes, right: Codes, bits: int) -> Vectors:
    """`[left, right]`: between the codes' directions, by popcount."""
    return _cosines(_as_words(left), np.ascontiguousarray(_as_words(right).T), bits)


def _as_words(codes: Codes) -> NDArray[np.uint64]:
    words = np.zeros((len(codes), -(-codes.shape[1] // 8)), np.uint64)
    words.view(np.uint8)[:, : codes.shape[1]] = codes
    return words


@compiled
def _cosines(rows: NDArray[np.uint64], columns: NDArray[np.uint64], bits: int) -> Vectors:
    found = np.empty((len(rows), columns.shape[1]), np.float32)
    differing = np.empty(columns.shape[1], np.uint64)
    for row in range(len(rows)):
        differing[:] = 0
        for word in range(rows.shape[1]):
            own, others = rows[row, word], columns[word]
            for column in range(len(others)):
                differing[column] += _bits_in(own ^ others[column])
        for column in range(len(differing)):
            found[row, column] = 1 - np.int32(differing[column]) * np.float32(2 / bits)
    return found


@compiled
def _bits_in(word: np.uint64) -> np.uint64:
    """LLVM knows this form, and makes it one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


def unit(vectors: Vectors) -> Vectors:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, np.float32(1e-12)))
