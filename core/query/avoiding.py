"""Words to avoid. A picture scores as its best part, so the thing is sought in all its parts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.query.bags import Bags
from core.query.cutoff import cutoff_for_words
from core.query.tuning import Tuning
from core.query.vectors import Vectors, unit


@dataclass(frozen=True, eq=False)
class Avoided:
    weights: Vectors
    cutoff: float

    def is_in(self, pictures: Bags) -> NDArray[np.bool_]:
        return pictures.scores(self.weights) > self.cutoff


def apart_from(unwanted: Vectors, wanted: Vectors, tuning: Tuning) -> Vectors:
    """Only what the two do not share is avoided, or "cat" without "dog" would lose the cats."""
    wanted = unit(wanted)
    return unit(unwanted - tuning.avoid_shared * max(float(unwanted @ wanted), 0) * wanted)


def train_avoided(direction: Vectors, sample: Bags, tuning: Tuning) -> Avoided:
    weights = direction * np.float32(len(direction) ** -0.5)
    return Avoided(weights, cutoff_for_words(sample.scores(weights), tuning.avoid_reach, tuning))
