"""The linear SVM behind every query, and the weight that each training row has in it."""

import numpy as np
from numpy.typing import NDArray

from core.query.vectors import Vectors

Costs = NDArray[np.float64]


def balanced_costs(shares: Costs, negatives: int, background: int, negative_weight: float) -> Costs:
    """Relative C for positives with these shares, then judged negatives, then the background.

    The background hides unknown positives, so it weighs only as much as the positives together.
    Each side's total grows with the root of its examples, which firms the margin as judgements
    come in.
    """
    positives = shares / np.sqrt(shares.sum())
    negative = negative_weight / np.sqrt(max(negatives, shares.sum()))
    unjudged = positives.sum() / background
    return np.concatenate([positives, np.full(negatives, negative), np.full(background, unjudged)])


def svm_coefficients(rows: Vectors, positives: int, costs: Costs) -> Vectors:
    """Each row's signed coefficient: the weights are `coefficients @ rows`. Positives come first.

    The learners' `fit_svm` penalises the bias and this does not. Its normals are at a cosine of
    0.99 to these, which is enough to reorder the results of sessions that users have saved.
    """
    from sklearn import config_context
    from sklearn.svm import SVC

    labels = np.arange(len(rows)) < positives
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(kernel="precomputed", tol=1e-2).fit(rows @ rows.T, labels, costs)
    coefficients = np.zeros(len(rows), np.float32)
    coefficients[svm.support_] = svm.dual_coef_[0]
    return coefficients
