"""Pictures as bags of vectors: a whole, its regions, and for a video those of each frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core.query.vectors import Codes, Ids, Numbers, Scores, Vectors, scan_scores


@dataclass(frozen=True, eq=False)
class Bags:
    """The first `counts[0]` codes are the vectors of `ids[0]`, its whole first, and so on."""

    ids: Ids
    codes: Codes
    counts: Numbers

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def only_wholes(self) -> bool:
        return len(self.codes) == len(self.ids)

    @cached_property
    def starts(self) -> Numbers:
        return np.cumsum(self.counts) - self.counts

    def take(self, chosen: NDArray[np.bool_]) -> "Bags":
        if chosen.all():
            return self
        return Bags(self.ids[chosen], self.codes[chosen.repeat(self.counts)], self.counts[chosen])

    def codes_of(self, vectors: Numbers) -> Codes:
        """One vector of each picture."""
        return self.codes.take(self.starts + vectors, axis=0)

    def scores(self, weights: Vectors) -> Scores:
        """What the index gives each picture: the score of its best vector."""
        return np.maximum.reduceat(scan_scores(self.codes, weights), self.starts)

    def best(self, scores: Scores) -> Numbers:
        """Which of each picture's vectors scores most; as in the index, the first among equals."""
        is_best = scores == np.maximum.reduceat(scores, self.starts).repeat(self.counts)
        rows = np.flatnonzero(is_best)
        return rows[rows.searchsorted(self.starts)] - self.starts

    def best_under(self, weights: Vectors) -> Numbers:
        if self.only_wholes:
            return np.zeros(len(self), np.int64)
        return self.best(scan_scores(self.codes, weights))


def all_vectors(counts: Numbers) -> Numbers:
    """0 to `count - 1`, for each count in turn."""
    return np.asarray(np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts))
