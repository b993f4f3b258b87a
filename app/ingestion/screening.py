"""Which classifiers could accept a picture, from one product with all their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.query.classifier import ROWS_AT_ONCE, Classifier
from core.query.spreading import Spreader
from core.query.vectors import Codes, Vectors, scan_scores, signs

_ROUNDING = 2**-23  # Twice what an addition in float32 can lose, of the sum of magnitudes.


class Screen(NamedTuple):
    """The small part of a classifier, which accepts no vector that scores under `floor`."""

    weights: Vectors
    floor: float

    @classmethod
    def of(cls, classifier: Classifier) -> "Screen":
        weights = classifier.weights
        slack = _ROUNDING * len(weights) * float(np.abs(weights).sum())
        return cls(weights, _floor(classifier) - slack)


def _floor(classifier: Classifier) -> float:
    # Under the gates the scan's score stands, and is compared with the cut-off.
    floors = [cutoff := classifier.cutoff]
    rescorer, spreader = classifier.rescorer, classifier.spreader
    # Each model gives at most the best score that it was trained on, or the one it was given.
    if rescorer and rescorer.scores.max() > cutoff:
        floors.append(rescorer.gate)
    if spreader and spreader.scores.max() > cutoff:
        floors.append(_least_lifted(spreader, classifier.weights, cutoff))
        floors += [rescorer.gate] if rescorer else []
    return min(floors)


def _least_lifted(spreader: Spreader, weights: Vectors, cutoff: float) -> float:
    """No lower score can be spread to over the cut-off."""
    failing = spreader.outputs[spreader.scores <= cutoff]
    if not len(failing):
        return spreader.gate
    # Neighbours give under `share` of an output, and none has more than the best value.
    best = max(spreader.values.max(), failing[-1])
    by_neighbours = (failing[-1] - spreader.share * best) / (1 - spreader.share)
    # A copy of a right mark leads whatever its neighbours, and scores as that mark does.
    least = scan_scores(spreader.nodes[: spreader.right], weights).min(initial=by_neighbours)
    return float(max(spreader.gate, least))


class Screens:
    def __init__(self, screens: Sequence[Screen]) -> None:
        self._weights = np.array([each.weights for each in screens])
        self._floors = np.array([each.floor for each in screens])

    def passed_by(self, codes: Codes) -> NDArray[np.bool_]:
        """For each screen, whether any of these vectors passes."""
        passed = np.zeros(len(self._floors), np.bool_)
        for start in range(0, len(codes) if len(passed) else 0, ROWS_AT_ONCE):
            rows = signs(codes[start : start + ROWS_AT_ONCE], self._weights.shape[1])
            passed |= (rows @ self._weights.T).max(axis=0) >= self._floors
        return passed
