"""Trains a classifier on one set of features and scores it on another."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.datasets import Labels, places_in_class
from core.descriptors.learners.lp_beta import fit_lp_beta
from core.svm import (
    Array,
    one_against_rest,
    standardise,
    unstandardise,
    with_bias,
)
from lab.evaluation.kernel_ridge import grid_search, one_against_all

Members = NDArray[np.bool_]
"""`[n, classes]`; a picture may be in several classes."""
Measure = Callable[[Array, Members], float]

FOLDS = 5
COSTS = (10.0, 100.0, 1.0)
"""Each side's total weight in an SVM. A tie goes to the first."""


def accuracy(scores: Array, members: Members) -> float:
    """The mean of the confusion matrix's diagonal: every class counts the same."""
    right = members & (scores.argmax(1)[:, None] == np.arange(scores.shape[1]))
    present = members.any(0)
    return float((right.sum(0)[present] / members.sum(0)[present]).mean())


def ranked_hits(scores: Array, members: Members) -> Members:
    """Each class that has a member, in the order of its own scores."""
    # Pictures come sorted by class, so ties in their own order would favour some classes.
    shuffle = np.random.default_rng(0).permutation(len(scores))
    order = shuffle[np.argsort(-scores[shuffle], axis=0, kind="stable")]
    return np.take_along_axis(members, order, 0)[:, members.any(0)]


def mean_average_precision(scores: Array, members: Members) -> float:
    hits = ranked_hits(scores, members)
    precision = hits.cumsum(0) / np.arange(1, len(hits) + 1)[:, None]
    return float(((precision * hits).sum(0) / hits.sum(0)).mean())


def svm_scores(
    train: NDArray[Any], members: Members, test: NDArray[Any], folds: Labels, measure: Measure
) -> Array:
    """One-against-the-rest linear SVMs, their cost chosen by cross-validation over `folds`."""
    rows, mean, scale = standardise(train)
    # An SVM sees only inner products, so the search can use narrower rows.
    narrow = _same_inner_products(rows)

    def quality(cost: float) -> float:
        scores = np.empty(members.shape, np.float32)
        for held in (folds == fold for fold in np.unique(folds)):
            scores[held] = narrow[held] @ one_against_rest(narrow[~held], members[~held], cost)
        return measure(scores, members)

    cost = max(COSTS, key=quality) if folds.any() else COSTS[0]
    return with_bias(test) @ unstandardise(one_against_rest(rows, members, cost), mean, scale)


def classify(
    classifier: str,
    copies: Array,
    labels: Labels,
    test: Array,
    *,
    channels: Sequence[int],
    kernel: str = "gaussian",
    seed: int = 0,
) -> tuple[Array, dict[str, Any]]:
    """The test rows' scores, and the settings that cross-validation chose.

    `copies` is `[n, versions, D]`: each training picture, then its augmented copies. A picture's
    copies stay in its fold, or are left out of the search, so that none is tested on its twin.
    """
    random = np.random.default_rng(seed)
    folds = places_in_class(labels, random) % FOLDS
    versions = copies.shape[1]
    rows, targets = copies.reshape(-1, copies.shape[2]), one_against_all(labels.repeat(versions))
    if classifier == "svm":
        return svm_scores(rows, targets > 0, test, folds.repeat(versions), accuracy), {}
    if classifier == "lp-beta":
        tasks = list(targets.T.astype(np.int8))
        return with_bias(test) @ fit_lp_beta(rows, channels, tasks, random), {}
    model, validated = grid_search(kernel, np.ascontiguousarray(copies[:, 0]), labels, folds)
    chosen = {"kernel": kernel, "width": model.width, "penalty": model.penalty}
    return model.fit(rows, targets).predict(test), {**chosen, "cross_validated": validated}


def _same_inner_products(rows: Array) -> Array:
    """Rows no wider than their number, with the same Gram matrix."""
    if rows.shape[1] <= len(rows):
        return rows
    gram = (rows @ rows.T).astype(np.float64) + 1e-3 * np.eye(len(rows))
    return np.ascontiguousarray(np.linalg.cholesky(gram), np.float32)
