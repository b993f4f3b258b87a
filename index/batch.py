"""Ids with their codes, on their way into an index."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.interface import ID_LIMIT, MAX_VECTORS, Codes, Ids, Integers


class Batch(NamedTuple):
    """The first `counts[0]` codes are those of `ids[0]`, and so on."""

    ids: Ids
    codes: Codes
    counts: Integers

    def select(self, chosen: NDArray[np.bool_]) -> "Batch":
        if chosen.all():
            return self
        return Batch(self.ids[chosen], self.codes[chosen.repeat(self.counts)], self.counts[chosen])

    def in_order(self) -> "Batch":
        """By id, with only the last mention of each."""
        if (self.ids[1:] > self.ids[:-1]).all():
            return self
        ids, from_end = np.unique(self.ids[::-1], return_index=True)
        places = len(self.ids) - 1 - from_end
        counts = self.counts[places]
        return Batch(ids, self.codes[runs(starts(self.counts)[places], counts)], counts)


def checked_batch(bits: int, ids: Ids, codes: Codes, counts: Integers | None = None) -> Batch:
    ids, codes = as_integers(ids), np.asarray(codes)
    if len(ids) and not 0 <= ids.min() <= ids.max() < ID_LIMIT:
        raise ValueError(f"ids must be from 0 to {ID_LIMIT - 1}, got {ids.min()} to {ids.max()}")
    if counts is None:
        counts, total = np.broadcast_to(np.int64(1), len(ids)), len(ids)
    else:
        counts = one_for_each(ids, counts, "counts")
        total = int(counts.sum())
        if len(wrong := counts[(counts < 1) | (counts > MAX_VECTORS)]):
            raise ValueError(f"an id has 1 to {MAX_VECTORS} codes, not {wrong[0]}")
    shape = (total, -(-bits // 8))
    if codes.dtype != np.uint8 or codes.shape != shape:
        raise ValueError(f"expected uint8 codes of shape {shape}, got {codes.dtype} {codes.shape}")
    return Batch(ids, codes, counts)


def as_integers(values: Integers) -> Integers:
    # Numba would compile a kernel again for a read-only array.
    return np.require(values, np.int64, ["C", "W", "A"])


def one_for_each(ids: Ids, values: Integers, name: str) -> Integers:
    values = as_integers(values)
    if values.shape != ids.shape:
        raise ValueError(f"expected {len(ids)} {name}, got an array of shape {values.shape}")
    return values


def starts(counts: Integers) -> Integers:
    """Where each run begins, when runs of these lengths are laid end to end."""
    return np.cumsum(counts) - counts


def runs(firsts: Integers | int, counts: Integers) -> Integers:
    """`counts[i]` consecutive numbers from each `firsts[i]`."""
    numbers: Integers = np.arange(counts.sum()) + (firsts - starts(counts)).repeat(counts)
    return numbers
