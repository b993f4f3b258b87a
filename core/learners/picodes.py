"""PiCoDes: bits and one-against-the-rest SVMs on them, optimised in turn (equations 6 to 8)."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from core.descriptor import Descriptor, through
from core.learners.basis import Basis
from core.learners.hashing import quantising_rotation
from core.learners.svm import Array, balanced, fit_svm, in_parallel, standardise


@dataclass(frozen=True)
class Settings:
    cost: float = 20.0
    freedom: float = 1000.0
    sharp: float = 1.0
    rounds: int = 4
    components: int = 384
    init: int = 10000
    ridge: float = 1.0
    mix: float = 0.0
    power: float = 0.0
    anchor: bool = True


def picodes(basis: Basis, bits: int, settings: Settings = Settings()) -> Descriptor:
    axes, coordinates = (part[:, : settings.components] for part in basis.principal)
    from scipy import linalg

    members = basis.members.astype(np.float32)
    sums = coordinates.T @ members / np.sqrt(members.sum(0))
    total, between = coordinates.T @ coordinates, sums @ sums.T
    within = total - between
    within += settings.ridge * np.trace(within) / len(within) * np.eye(len(within))
    val, wh = linalg.eigh(between + settings.mix * total, within)
    wh = wh[:, ::-1].astype(np.float32)
    pw = ((np.maximum(val[::-1], 1e-9) / val[-1]) ** settings.power).astype(np.float32)
    axes, coordinates = axes @ wh, coordinates @ wh
    rows, _, scale = standardise(coordinates)
    rows[:, -1] = b = 0.1
    d = min(bits, settings.init, coordinates.shape[1])
    start = np.zeros((bits, rows.shape[1]), np.float32)
    start[:, :d] = quantising_rotation(coordinates[:, :d] * pw[:d], bits, basis.random()).T * pw[:d]
    start *= settings.sharp / (rows @ start.T).std(0)[:, None]
    planes = alternate(rows, basis.members, start, settings).T
    matrix = through(basis.mean, axes @ planes[:-1] * scale)
    matrix[-1] += planes[-1] * b
    return basis.descriptor("picodes", matrix)


def alternate(rows: Array, members: NDArray[np.bool_], start: Array, settings: Settings) -> Array:
    bits = len(start)
    level = np.float32(bits**-0.5)
    planes = start.copy()
    codes = np.ones((len(rows), bits + 1), np.float32)
    codes[:, :-1] = np.where(rows @ planes.T > 0, level, -level)
    costs = settings.cost * np.array([balanced(np.where(own, 1, -1)) for own in members.T])
    duals = np.zeros_like(costs)
    by_row = np.ascontiguousarray(costs.T)
    for _ in tqdm(range(settings.rounds)):
        weights = np.array(
            in_parallel(lambda k: fit_svm(codes, costs[k], duals=duals[k]), range(len(costs)))
        ).T.copy()
        scores = codes @ weights
        for bit in range(bits):
            old = codes[:, bit].copy()
            gains = bit_gains(scores, by_row, weights[bit] * level, old > 0)
            gains *= settings.freedom / max(np.abs(gains).sum(), 1e-12)
            planes[bit] = fit_svm(rows, gains, prior=(start if settings.anchor else planes)[bit])
            codes[:, bit] = np.where(rows @ planes[bit] > 0, level, -level)
            flipped = np.flatnonzero(codes[:, bit] != old)
            scores[flipped] -= np.outer(2 * old[flipped], weights[bit])
    return planes


@numba.njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def bit_gains(scores: Array, costs: Array, votes: Array, is_set: NDArray[np.bool_]) -> Array:
    gains = np.empty(len(scores), np.float32)
    zero, one = np.float32(0), np.float32(1)
    for i in range(len(scores)):
        now = one if is_set[i] else -one
        total = zero
        for k in range(len(votes)):
            sign = one if costs[i, k] > 0 else -one
            slack = one - sign * (scores[i, k] - now * votes[k])
            vote = sign * votes[k]
            total += abs(costs[i, k]) * (max(slack + vote, zero) - max(slack - vote, zero))
        gains[i] = total
    return gains
