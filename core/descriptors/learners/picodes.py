"""PiCoDes: bits, and one-against-the-rest SVMs on them, optimised in turn (equations 6 to 8).

The alternation finds a local minimum, and left free it fits bits to the basis classes that do not
carry over to new ones. So it starts from ITQ in a space where differences within a class are
small, and each hyperplane is regularised towards that start instead of towards zero.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from tqdm import tqdm

from core.compiled import compiled
from core.descriptors.descriptor import Descriptor, through
from core.descriptors.learners.basis import Basis
from core.descriptors.learners.hashing import quantising_rotation, scatters
from core.svm import (
    Array,
    balanced,
    fit_svm,
    in_parallel,
    standardise,
    with_bias,
)

_COMPONENTS = 384
_SPREAD = 2.0
"""The deviation of a starting hyperplane's values, where the hinge's margin is 1."""
_FREEDOM = 400.0
"""The total weight of equation 8's examples, against the pull of the start."""
_BIAS = 0.1
"""The constant input, on the scale of the others: a larger one slows the solver down."""


@dataclass(frozen=True)
class Tuning:
    costs: tuple[float, ...] = (50.0,)
    """Equation 6's lambda, as the total weight of each side of a class; the best one is kept."""
    rounds: int = 3


def picodes(basis: Basis, bits: int, tuning: Tuning) -> Descriptor:
    cost = tuning.costs[0]
    if len(tuning.costs) > 1:
        held = basis.validation()
        rest = replace(basis, features=basis.features[~held], labels=basis.labels[~held])

        def validated(cost: float) -> float:
            descriptor = _fit(rest, bits, cost, tuning.rounds)
            codes = _levels(descriptor.binary(basis.features))
            costs = _costs(rest.members, cost)
            weights = _classifiers(codes[~held], costs, np.zeros_like(costs))
            return float(((codes[held] @ weights).argmax(1) == basis.labels[held]).mean())

        cost = max(tuning.costs, key=validated)
    return _fit(basis, bits, cost, tuning.rounds)


def alternate(
    rows: Array, members: NDArray[np.bool_], start: Array, cost: float, rounds: int
) -> Array:
    """`[bits, d]` hyperplanes for `[n, d]` rows, improved from `start`."""
    planes = start.copy()
    codes = _levels(rows @ planes.T > 0)
    level = abs(codes[0, 0])
    costs = _costs(members, cost)
    costs_by_row, duals = np.ascontiguousarray(costs.T), np.zeros_like(costs)
    with tqdm(desc="PiCoDes", total=rounds * len(planes), unit="bit", leave=False) as progress:
        for _ in range(rounds):
            weights = _classifiers(codes, costs, duals)
            scores = codes @ weights
            for bit, votes in enumerate(weights[:-1] * level):
                was_set = codes[:, bit] > 0
                gains = bit_gains(scores, costs_by_row, votes, was_set)
                gains *= _FREEDOM / max(np.abs(gains).sum(), 1e-12)
                planes[bit] = fit_svm(rows, gains, prior=start[bit])
                flipped = np.flatnonzero((rows @ planes[bit] > 0) != was_set)
                codes[flipped, bit] *= -1
                scores[flipped] += np.outer(2 * codes[flipped, bit], weights[bit])
                progress.update()
    return planes


@compiled
def bit_gains(scores: Array, costs: Array, votes: Array, is_set: NDArray[np.bool_]) -> Array:
    """Equation 7's `z * v`: how much lower each row's loss is with one bit set than clear.

    `scores` and signed `costs` are `[n, classes]`. The bit adds `votes` to a row's scores when it
    is set, and subtracts them when it is clear.
    """
    gains = np.empty(len(scores), np.float32)
    zero, one = np.float32(0), np.float32(1)
    for i in range(len(scores)):
        now, total = one if is_set[i] else -one, zero
        for k in range(len(votes)):
            sign = one if costs[i, k] > 0 else -one
            slack, vote = one - sign * (scores[i, k] - now * votes[k]), sign * votes[k]
            total += abs(costs[i, k]) * (max(slack + vote, zero) - max(slack - vote, zero))
        gains[i] = total
    return gains


def _fit(basis: Basis, bits: int, cost: float, rounds: int) -> Descriptor:
    axes, coordinates = (part[:, :_COMPONENTS] for part in basis.principal)
    turn, strengths = discriminant_axes(coordinates, basis.members)
    rows, _, scale = standardise(coordinates @ turn)
    rows[:, -1] = _BIAS
    weights = strengths[:bits] ** 0.25
    rotation = quantising_rotation(rows[:, : len(weights)] * weights, bits, basis.random())
    start = np.zeros((bits, rows.shape[1]), np.float32)
    start[:, : len(weights)] = rotation.T * weights
    start *= _SPREAD / np.maximum((rows @ start.T).std(0), 1e-6)[:, None]
    planes = alternate(rows, basis.members, start, cost, rounds).T
    matrix = through(basis.mean, axes @ (turn @ planes[:-1]) * scale)
    matrix[-1] += planes[-1] * _BIAS
    return basis.descriptor("picodes", matrix)


def discriminant_axes(rows: Array, members: NDArray[np.bool_]) -> tuple[Array, Array]:
    """Axes that even out the variance within classes, and how well each separates them."""
    total, between = scatters(rows, members)
    within = total - between
    within += (np.trace(within) / len(within) + 1e-6) * np.eye(len(within))
    # K classes span only K - 1 axes. A little of the total orders the rest and keeps them in use.
    ratios, axes = linalg.eigh(between + 0.02 * total, within)
    strengths = np.maximum(ratios[::-1] / ratios[-1], 0)
    return axes[:, ::-1].astype(np.float32), strengths.astype(np.float32)


def _levels(bits: NDArray[np.bool_]) -> Array:
    """Codes at unit length, so that one cost suits every number of bits."""
    level = np.float32(bits.shape[1] ** -0.5)
    return with_bias(np.where(bits, level, -level))


def _costs(members: NDArray[np.bool_], cost: float) -> Array:
    return np.array([cost * balanced(np.where(own, 1, -1)) for own in members.T], np.float32)


def _classifiers(codes: Array, costs: Array, duals: Array) -> Array:
    """`[bits + 1, classes]`"""
    fitted = in_parallel(lambda k: fit_svm(codes, costs[k], duals=duals[k]), range(len(costs)))
    return np.column_stack(fitted)
