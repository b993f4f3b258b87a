"""What the models of a query are trained on."""

from dataclasses import dataclass

import numpy as np

from core.descriptors.descriptor import Descriptor
from core.errors import InputError
from core.query.tuning import Tuning
from core.query.vectors import Examples, Vectors, unit


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a user has said about what they want."""

    positives: Examples
    negatives: Examples
    text: Vectors | None
    words: Vectors
    """`[1, bits]`: the text as a unit direction among codes. `[0, bits]` without a text."""

    @property
    def has_features(self) -> bool:
        return all(side.features is not None for side in (self.positives, self.negatives) if side)

    def trust_in_words(self, tuning: Tuning) -> float:
        judged = len(self.positives) / tuning.positives_halving_words
        return 1 / (1 + judged + len(self.negatives) / tuning.negatives_halving_words)

    def trust_in_negatives(self, tuning: Tuning) -> float:
        """Wrong results are much like right ones: in excess, they would push those away too."""
        wanted = len(self.positives) + len(self.words)
        return min(1, wanted / max(len(self.negatives), 1))


def words_among_codes(text: Vectors | None, bits: int, descriptor: Descriptor | None) -> Vectors:
    if text is None:
        return np.empty((0, bits), np.float32)
    if descriptor is None:
        raise InputError("imported codes cannot be searched with words")
    return unit(descriptor.direction(text))[None]
