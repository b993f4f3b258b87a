"""Kernel ridge regression, and one-against-all classification with a five-fold grid search."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

KERNELS = ("linear", "gaussian", "exponential", "laplacian")
WIDTHS = (0.25, 0.5, 1.0, 2.0)
PENALTIES = (0.01, 0.1, 1.0, 10.0)

Array = NDArray[np.float32]


@dataclass(eq=False)
class KernelRidge:
    """Minimises `sum(weight * (target - f(x))**2) + penalty * |f|**2`.

    With `s` = `width` times the mean squared (Laplacian: L1) distance between training rows:

        linear       <x, y>
        gaussian     exp(-|x - y|**2 / s)
        exponential  exp(2 (<x, y> - 1) / s)    the Gaussian, if rows have unit length
        laplacian    exp(-|x - y|_1 / s)
    """

    kernel: str = "gaussian"
    width: float = 1.0
    penalty: float = 0.1
    scale: float = field(init=False)
    _rows: Array = field(init=False, repr=False)
    _coefficients: Array = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.kernel not in KERNELS:
            raise ValueError(f"unknown kernel {self.kernel!r}")

    def fit(
        self, rows: NDArray[Any], targets: NDArray[Any], sample_weight: NDArray[Any] | None = None
    ) -> Self:
        """`rows` is `[n, D]`; `targets` is `[n]` or `[n, k]`."""
        self._rows = np.asarray(rows, np.float32)
        gaps = _gaps(self.kernel, self._rows, self._rows)
        self.scale = self.width * _mean_distance(gaps)
        ridge = self.penalty / (1 if sample_weight is None else sample_weight)
        self._coefficients = ridge_coefficients(
            _gram(self.kernel, gaps, self.scale), ridge, targets
        )
        return self

    def predict(self, rows: NDArray[Any]) -> Array:
        kernels = kernel_matrix(self.kernel, np.asarray(rows, np.float32), self._rows, self.scale)
        return kernels @ self._coefficients


def kernel_matrix(kernel: str, left: Array, right: Array, scale: float | Array) -> Array:
    """`[len(left), len(right)]`. `scale` is `KernelRidge`'s `s`: one, or one for each `right`."""
    return _gram(kernel, _gaps(kernel, left, right), scale)


def ridge_coefficients(gram: Array, ridge: float | NDArray[Any], targets: NDArray[Any]) -> Array:
    """Solves `(gram + diag(ridge)) @ coefficients = targets`, overwriting `gram`."""
    from scipy import linalg  # Slow to import.

    gram[np.diag_indices_from(gram)] += ridge
    # The transpose is the same matrix in LAPACK's order, which spares a copy.
    factor = linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, np.asarray(targets, np.float32), check_finite=False))


def one_against_all(labels: NDArray[np.intp]) -> Array:
    """`[n, classes]`: 1 in each row's own class and -1 in the others."""
    return np.where(labels[:, None] == np.arange(labels.max() + 1), 1, -1).astype(np.float32)


def grid_search(
    kernel: str, rows: Array, labels: NDArray[np.intp], folds: NDArray[np.intp]
) -> tuple[KernelRidge, float]:
    """The unfitted model with the best cross-validated accuracy, and that accuracy."""
    gaps, targets = _gaps(kernel, rows, rows), one_against_all(labels)
    distance = _mean_distance(gaps)
    widths = (1.0,) if kernel == "linear" else WIDTHS
    right = dict.fromkeys(product(widths, PENALTIES), 0)
    for width, fold in tqdm(list(product(widths, np.unique(folds))), desc="grid search"):
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        gram = _gram(kernel, gaps[np.ix_(kept, kept)], width * distance)
        across = _gram(kernel, gaps[np.ix_(held, kept)], width * distance)
        for penalty in PENALTIES:
            predicted = (across @ ridge_coefficients(gram.copy(), penalty, targets[kept])).argmax(1)
            right[width, penalty] += int((predicted == labels[held]).sum())
    best = max(right, key=right.__getitem__)
    return KernelRidge(kernel, *best), right[best] / len(labels)


def _gaps(kernel: str, left: Array, right: Array) -> Array:
    """The part of the kernel that no width changes; it grows as rows move apart.

    From here on the n x n matrix is changed in place: for 15,000 rows it takes 900 MB.
    """
    if kernel == "laplacian":
        from scipy.spatial.distance import cdist, pdist, squareform  # Slow to import.

        if left is right:
            return np.asarray(squareform(pdist(left, "cityblock").astype(np.float32)))
        return np.asarray(cdist(left, right, "cityblock"), np.float32)
    gaps = left @ right.T
    gaps *= -2
    if kernel == "gaussian":
        gaps += np.square(left).sum(1)[:, None]
        gaps += np.square(right).sum(1)
        np.maximum(gaps, 0, out=gaps)
    elif kernel == "exponential":
        gaps += 2
    return gaps


def _mean_distance(gaps: Array) -> float:
    """Floored, so that identical rows do not have their rounding errors magnified."""
    return max(float(gaps.mean() - gaps.diagonal().mean()), 1e-2)


def _gram(kernel: str, gaps: Array, scale: float | Array) -> Array:
    if kernel == "linear":
        gaps *= -0.5
        return gaps
    gaps /= -scale
    return np.exp(gaps, out=gaps)
