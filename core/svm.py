"""Linear SVMs by dual coordinate descent (Hsieh et al., the method of LIBLINEAR).

The learners fit tens of thousands of SVMs to subsets of one dense matrix. scikit-learn would copy
the rows into a sparse float64 form for each, and has no warm start and no prior.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from core.compiled import compiled

Array = NDArray[np.float32]
Item = TypeVar("Item")
Result = TypeVar("Result")

_TOLERANCE = 0.1
_PASSES = 100


def with_bias(rows: NDArray[Any]) -> Array:
    """`[n, D]` to `[n, D + 1]`: the constant that stands for the bias."""
    return np.hstack([rows, np.ones((len(rows), 1), np.float32)], dtype=np.float32)


def standardise(rows: NDArray[Any]) -> tuple[Array, Array, float]:
    """Rows centred, at a mean square length of one and with the bias; their mean; the scale."""
    mean = rows.mean(0, dtype=np.float64).astype(np.float32)
    result = with_bias(rows)
    result[:, :-1] -= mean
    spread = float(np.einsum("ij,ij->i", result[:, :-1], result[:, :-1]).mean()) ** 0.5
    scale = 1 / spread if spread > 1e-4 else 0.0
    result[:, :-1] *= scale
    return result, mean, scale


def unstandardise(weights: Array, mean: Array, scale: float) -> Array:
    """`[D + 1, ...]` weights for standardised rows, as weights for the original ones."""
    normals = weights[:-1] * np.float32(scale)
    return np.concatenate([normals, weights[-1:] - mean @ normals])


def balanced(signs: NDArray[Any]) -> Array:
    """`signs` of -1, 0 and 1, scaled so that each side adds up to one."""
    sides = np.maximum([np.sum(signs > 0), np.sum(signs < 0)], 1)
    return np.asarray(signs / np.where(signs > 0, *sides), np.float32)


def fit_svm(
    rows: Array, costs: Array, *, prior: Array | None = None, duals: Array | None = None
) -> Array:
    """Minimises `|w - prior|**2 / 2 + sum(|cost| * hinge(sign(cost) * row @ w))`.

    A row whose cost is zero takes no part. `duals` is a warm start, and is updated in place.
    """
    weights = np.zeros(rows.shape[1], np.float32) if prior is None else prior.astype(np.float32)
    duals = np.zeros(len(rows), np.float32) if duals is None else duals
    _descend(rows, np.ascontiguousarray(costs, np.float32), weights, duals)
    return weights


def one_against_rest(rows: Array, members: NDArray[np.bool_], cost: float) -> Array:
    """`[D + 1, classes]` from `bool[n, classes]`; each side of a class weighs `cost` in all."""
    tasks = list(np.where(members.T, 1, -1))
    return np.array(in_parallel(lambda signs: fit_svm(rows, cost * balanced(signs)), tasks)).T


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], progress: str | None = None
) -> list[Result]:
    """Threads suffice: the solver releases the interpreter's lock."""
    pool = ThreadPoolExecutor(joblib.cpu_count())
    try:
        results = pool.map(work, items)
        return list(tqdm(results, progress, len(items), leave=False, disable=progress is None))
    finally:
        pool.shutdown(cancel_futures=True)


@compiled
def _descend(rows: Array, costs: Array, weights: Array, duals: Array) -> None:
    np.random.seed(0)  # Numba keeps one generator for each thread.
    order = np.flatnonzero(costs)
    for i in order:
        if duals[i]:
            _add(weights, duals[i] * np.sign(costs[i]), rows[i])
    active, worst = len(order), np.inf
    for _ in range(_PASSES):
        complete, kept = active == len(order), 0
        settled, worst = worst, 0.0
        for place in range(active):
            other = place + int(np.random.random() * (active - place))
            i = order[other]
            order[other], order[place] = order[place], i
            row, sign, limit = rows[i], np.sign(costs[i]), abs(costs[i])
            slope = sign * _dot(row, weights) - 1
            if (duals[i] == 0 and slope > 0) or (duals[i] == limit and slope < 0):
                if abs(slope) > settled:
                    continue  # Firmly at its bound: left out until the last check.
            else:
                worst = max(worst, abs(slope))
                dual = np.float32(min(max(duals[i] - slope / _dot(row, row), 0), limit))
                _add(weights, (dual - duals[i]) * sign, row)
                duals[i] = dual
            order[place], order[kept] = order[kept], i
            kept += 1
        active = kept
        if worst < _TOLERANCE:
            if complete:
                return
            active, worst = len(order), _TOLERANCE


@compiled
def _dot(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@compiled
def _add(total: Array, factor: np.float32, row: Array) -> None:
    for j in range(len(total)):
        total[j] += factor * row[j]
