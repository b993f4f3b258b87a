"""The linear SVM behind every query, and the weight that each training row has in it."""

import numpy as np
from numpy.typing import NDArray

from core.compiled import compiled
from core.query.vectors import Vectors

Costs = NDArray[np.float64]

_TOLERANCE = 1e-2  # Of the margin.
_MOST_STEPS_A_ROW = 1000  # A few are usual.
_HUGE = 1e30


def balanced_costs(shares: Costs, background: int, negatives: int, negative_weight: float) -> Costs:
    """Relative C for positives with these shares, then the background, then judged negatives.

    The background hides unknown positives, so it weighs only as much as the positives together.
    Each side's total grows with the root of its examples, which firms the margin as judgements
    come in.
    """
    positives = shares / np.sqrt(shares.sum())
    negative = negative_weight / np.sqrt(max(negatives, shares.sum()))
    unjudged = positives.sum() / background
    return np.concatenate([positives, np.full(background, unjudged), np.full(negatives, negative)])


def svm_coefficients(gram: Vectors, positives: int, costs: Costs) -> Vectors:
    """Each row's signed coefficient, given `rows @ rows.T`. The weights are `coefficients @ rows`.

    Positives come first. The learners' `fit_svm` penalises the bias and this does not. Its normals
    are at a cosine of 0.99 to these, which is enough to reorder the results of saved sessions.
    """
    is_positive = np.arange(len(gram)) < positives
    lowest, highest = np.where(is_positive, 0, -costs), np.where(is_positive, costs, 0)
    labels = np.where(is_positive, 1.0, -1.0)
    return _solve(np.ascontiguousarray(gram, np.float32), labels, lowest, highest)


@compiled
def _solve(gram: Vectors, labels: Costs, lowest: Costs, highest: Costs) -> Vectors:
    """The dual, by pairs chosen for their second-order gain (Fan, Chen and Lin, 2005).

    A step raises one coefficient and lowers another by as much, so that their sum stays 0.
    """
    count = len(labels)
    coefficients, shortfalls, own = np.zeros(count), labels.copy(), np.diag(gram).copy()
    for _ in range(_MOST_STEPS_A_ROW * count):
        up, most = 0, -_HUGE
        for row in range(count):
            if shortfalls[row] >= most and coefficients[row] < highest[row]:
                up, most = row, shortfalls[row]
        down, best, widest, step = 0, 0.0, 0.0, 0.0
        for row in range(count):
            gap = most - shortfalls[row]
            if gap > 0 and coefficients[row] > lowest[row]:
                widest = max(widest, gap)
                curvature = max(own[up] + own[row] - 2.0 * gram[up, row], 1e-12)
                if gap * gap >= best * curvature:
                    down, best, step = row, gap * gap / curvature, gap / curvature
        if widest < _TOLERANCE:
            break
        room, depth = highest[up] - coefficients[up], coefficients[down] - lowest[down]
        step = min(step, room, depth)
        # Exactly on the bound, or rounding would have the row chosen again.
        coefficients[up] = highest[up] if step == room else coefficients[up] + step
        coefficients[down] = lowest[down] if step == depth else coefficients[down] - step
        for row in range(count):
            shortfalls[row] -= step * (gram[up, row] - gram[down, row])
    return coefficients.astype(np.float32)
