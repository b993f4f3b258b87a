"""Clusters of like pictures in a sample of codes, and names for them."""

import numpy as np
from numpy.typing import NDArray

from core.features.names import Names
from core.query.vectors import Codes, Vectors, signs, unit

MOST_THEMES = 100
_DIMENSIONS = 128
_PICTURES_IN_FIRST_CUT = 5  # At least, on average.
_SAME_THEME = 0.58  # The cosine between two clusters' centres.

Rows = NDArray[np.intp]


def clusters_of(codes: Codes, bits: int) -> list[Rows]:
    """The largest first, and in each the most typical first.

    It cuts too finely, and then joins the clusters whose centres are near.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.utils.extmath import randomized_svd

    every = signs(codes, bits)
    if len(every) < 2:
        return [np.arange(1)] * len(every)
    points = unit(every - every.mean(axis=0))
    left, strengths, _ = randomized_svd(points, min(_DIMENSIONS, *points.shape), random_state=0)
    count = min(max(len(points) // _PICTURES_IN_FIRST_CUT, 2), MOST_THEMES)
    labels = fcluster(linkage(unit(left * strengths), "ward"), count, "maxclust")
    groups = _joined(points, [np.flatnonzero(labels == each) for each in np.unique(labels)])
    centres = unit(np.array([points[rows].mean(axis=0) for rows in groups]))
    likeness = points @ centres.T
    nearest = likeness.argmax(axis=1)
    found = []
    for each in np.unique(nearest):
        rows = np.flatnonzero(nearest == each)
        found.append(rows[np.argsort(-likeness[rows, each], kind="stable")])
    return sorted(found, key=len, reverse=True)


def _joined(points: Vectors, groups: list[Rows]) -> list[Rows]:
    sums = np.array([points[rows].sum(axis=0) for rows in groups])
    while len(groups) > 1:
        sizes = np.array([len(rows) for rows in groups])
        alike = sums @ sums.T / np.outer(sizes, sizes)
        # Without each picture's likeness to itself, which would keep small clusters apart.
        within = ((alike.diagonal() * sizes - 1) / np.maximum(sizes - 1, 1)).clip(0.05)
        within[sizes == 1] = 1
        cosines = np.triu(alike / np.sqrt(np.outer(within, within)), 1)
        one, other = np.unravel_index(cosines.argmax(), cosines.shape)
        if cosines[one, other] < _SAME_THEME:
            break
        groups[one] = np.r_[groups[one], groups.pop(other)]
        sums[one] += sums[other]
        sums = np.delete(sums, other, axis=0)
    return groups


def labels_of(centres: list[Vectors], names: Names) -> list[str]:
    """For each cluster's features. Where a word is taken, a second one is added."""
    labels: list[str] = []
    for centre in centres:
        best, *others = (names.words[each] for each in np.argsort(-(names.vectors @ centre)))
        choices = (best, *(f"{best}, {other}" for other in others))
        labels.append(next(each for each in choices if each not in labels))
    return labels
