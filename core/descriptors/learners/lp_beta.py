"""LP-beta (Gehler and Nowozin): an SVM for each channel, mixed by a linear program."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from core.datasets import places_in_class
from core.svm import (
    Array,
    balanced,
    fit_svm,
    in_parallel,
    standardise,
    unstandardise,
)

COST = 100.0
"""The total weight of each side of an SVM."""
SOFTNESS = 0.8
"""The program's nu: the share of the examples that may fall inside the margin."""
MOST_PER_SIDE = 1000
_FOLDS = 3


def fit_lp_beta(
    features: Array,
    channels: Sequence[int],
    tasks: Sequence[NDArray[np.int8]],
    random: np.random.Generator,
) -> Array:
    """`[D + 1, tasks]`. A task marks each row 1, -1 or, to leave it out, 0."""
    parts = [standardise(part) for part in np.split(features, np.cumsum(channels)[:-1], axis=1)]

    def fit(job: tuple[NDArray[np.int8], np.random.Generator]) -> Array:
        signs, stream = job
        places = places_in_class(signs.astype(np.intp), stream)
        chosen = np.flatnonzero((signs != 0) & (places < MOST_PER_SIDE))
        costs = balanced(signs[chosen])
        normals, margins = [], []
        for rows, mean, scale in parts:
            sample = rows[chosen]
            normals.append(unstandardise(fit_svm(sample, COST * costs), mean, scale))
            if len(parts) > 1:
                margins.append(_held_out_margins(sample, costs, places[chosen] % _FOLDS))
        mixture = mixing_weights(np.array(margins), np.abs(costs)) if margins else np.ones(1)
        mixed = [beta * normal for beta, normal in zip(mixture, normals, strict=True)]
        return np.hstack([*(part[:-1] for part in mixed), sum(part[-1] for part in mixed)])

    jobs = list(zip(tasks, random.spawn(len(tasks)), strict=True))
    return np.array(in_parallel(fit, jobs, "classifiers"), np.float32).T


def mixing_weights(margins: Array, shares: Array, softness: float = SOFTNESS) -> Array:
    """The beta that maximises `rho - shares @ slack / softness`, given `[channels, n]` margins.

    Its constraints are `beta @ margins + slack >= rho`, `beta >= 0` and `sum(beta) = 1`. The dual
    has a row for each channel instead of each example, so it is solved; beta is its multipliers.
    """
    channels, count = margins.shape
    solution = linprog(
        np.append(np.zeros(count), 1),
        A_ub=np.hstack([margins, -np.ones((channels, 1))]),
        b_ub=np.zeros(channels),
        A_eq=np.append(np.ones(count), 0)[None],
        b_eq=[1],
        bounds=[*((0, share) for share in shares / shares.sum() / softness), (None, None)],
        options={"presolve": False},
    )
    return np.asarray(-solution.ineqlin.marginals, np.float32)


def _held_out_margins(rows: Array, costs: Array, folds: NDArray[np.intp]) -> Array:
    """On its own training rows, the channel that overfits most would look the best."""
    margins = np.zeros(len(rows), np.float32)
    for fold in range(_FOLDS):
        held = folds == fold
        weights = fit_svm(rows, COST * balanced(np.sign(costs) * ~held))
        margins[held] = np.sign(costs[held]) * np.einsum("ij,j->i", rows[held], weights)
    return margins
