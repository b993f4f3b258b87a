"""Meta-classes: a classifier for each class, and for each split of a tree of confusable classes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, special

from core.descriptors.descriptor import Descriptor, random_hyperplanes, through
from core.descriptors.learners.basis import Basis
from core.descriptors.learners.lp_beta import fit_lp_beta
from core.svm import Array, with_bias

Split = tuple[NDArray[np.intp], NDArray[np.intp]]
_NAMES_SHOWN = 3


def metaclasses(basis: Basis) -> Descriptor:
    """`2K - 1` classifiers. The signs are MC-bit, and the real-valued form is MC."""
    held, random = basis.validation(), basis.random()
    held_rows, held_labels = with_bias(basis.features[held]), basis.labels[held]
    count = len(basis.classes)

    def fit(sides: NDArray[np.int8]) -> Array:
        tasks = list(sides[:, basis.labels] * ~held)
        return fit_lp_beta(basis.features, basis.extractor.channels, tasks, random)

    leaves = 2 * np.eye(count, dtype=np.int8) - 1
    leaf_matrix = fit(leaves)
    confusion = np.zeros((count, count))
    np.add.at(confusion, (held_labels, (held_rows @ leaf_matrix).argmax(1)), 1)
    splits = label_tree(confusion + _near_misses(held_rows @ leaf_matrix, held_labels))
    nodes = np.zeros((len(splits), count), np.int8)
    for node, (left, right) in zip(nodes, splits, strict=True):
        node[left], node[right] = 1, -1
    matrix = np.hstack([leaf_matrix, fit(nodes)])
    answers = np.vstack([leaves, nodes])[:, held_labels]
    platt = [
        platt_scaling(scores[signs != 0], signs[signs != 0] > 0)
        for scores, signs in zip((held_rows @ matrix).T, answers, strict=True)
    ]
    names = [" rather than ".join(_name(basis, side) for side in split) for split in splits]
    descriptor = basis.descriptor("metaclass", matrix)
    return replace(descriptor, labels=(*basis.classes, *names), platt=np.array(platt).T)


def hashed(descriptor: Descriptor, basis: Basis, bits: int) -> Descriptor:
    """MC-LSH: random hyperplanes through the mean of the real-valued form."""
    mean = descriptor.real(basis.features).mean(0)
    planes = random_hyperplanes(len(mean), bits, basis.random())
    return replace(descriptor, method="mc-lsh", hashing=through(mean, planes))


def label_tree(confusion: NDArray[np.float64]) -> list[Split]:
    """The two children of each of the `K - 1` inner nodes, the root first."""
    affinity = (confusion + confusion.T) / 2
    splits: list[Split] = []
    pending = [np.arange(len(confusion))]
    for classes in pending:
        left = _spectral_cut(affinity[np.ix_(classes, classes)])
        splits.append((classes[left], classes[~left]))
        pending.extend(child for child in splits[-1] if len(child) > 1)
    return splits


def platt_scaling(scores: Array, positive: NDArray[np.bool_]) -> tuple[float, float]:
    """The slope and offset that make `sigmoid(slope * score + offset)` a probability."""
    yes, no = positive.sum(), (~positive).sum()
    targets = np.where(positive, (yes + 1) / (yes + 2), 1 / (no + 2))
    rows = np.column_stack([scores, np.ones(len(scores))])

    def loss(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = rows @ parameters
        value = np.logaddexp(0, logits).sum() - targets @ logits
        return value, (special.expit(logits) - targets) @ rows

    slope, offset = optimize.minimize(loss, [1.0, 0.0], jac=True, method="L-BFGS-B").x
    return slope, offset


def _near_misses(scores: Array, labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """A soft confusion matrix, worth one picture a class.

    With a few validation pictures or strong features, most pairs of classes are never confused,
    and the counts alone would leave their place in the tree to chance.
    """
    soft = np.zeros((scores.shape[1],) * 2)
    np.add.at(soft, labels, special.softmax(2 * scores / (scores.std() + 1e-9), axis=1))
    return np.asarray(soft / np.bincount(labels)[:, None])


def _spectral_cut(affinity: NDArray[np.float64]) -> NDArray[np.bool_]:
    """One side of the normalised cut: the sign of the Laplacian's second eigenvector."""
    weights = affinity + 1e-6  # Connects the graph.
    np.fill_diagonal(weights, 0)
    degrees = np.diag(weights.sum(1))
    return np.asarray(linalg.eigh(degrees - weights, degrees, subset_by_index=(1, 1))[1][:, 0] > 0)


def _name(basis: Basis, classes: NDArray[np.intp]) -> str:
    shown = ", ".join(basis.classes[label] for label in classes[:_NAMES_SHOWN])
    more = len(classes) - _NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
