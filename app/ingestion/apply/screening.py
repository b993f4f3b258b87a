"""Which classifiers could accept a picture, from one product with all their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.query.model import Model
from core.query.vectors import Codes, Vectors, signs

_ROWS_AT_ONCE = 2048
_ROUNDING = 2**-23  # Twice what an addition in float32 can lose, of the sum of magnitudes.


class Screen(NamedTuple):
    """The small part of a classifier, which accepts no vector that scores under `floor`."""

    weights: Vectors
    floor: float

    @classmethod
    def of(cls, model: Model) -> "Screen":
        weights = model.weights
        slack = _ROUNDING * len(weights) * float(np.abs(weights).sum())
        return cls(weights, model.floor(model.min_probability) - slack)


class Screens:
    def __init__(self, screens: Sequence[Screen]) -> None:
        self._weights = np.array([each.weights for each in screens])
        self._floors = np.array([each.floor for each in screens])

    def passed_by(self, codes: Codes) -> NDArray[np.bool_]:
        """For each screen, whether any of these vectors passes."""
        passed = np.zeros(len(self._floors), np.bool_)
        for start in range(0, len(codes) if len(passed) else 0, _ROWS_AT_ONCE):
            rows = signs(codes[start : start + _ROWS_AT_ONCE], self._weights.shape[1])
            passed |= (rows @ self._weights.T).max(axis=0) >= self._floors
        return passed
