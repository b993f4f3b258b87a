"""How many pictures show the thing, from judgements of pictures that were drawn by chance.

Marks that a user chose say nothing reliable about what was missed. An audit draws from the whole
ranking, more often near its top. The chance of being right is taken to fall along a logistic curve
in the logit of the rank, and the sum of that curve is the number of true pictures still unjudged.

Each draw keeps the ranks that its pictures had before anyone judged them. So the classifier may
go on learning, from them too: draws differ in their rankings, and share the one total.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.query.tuning import Tuning
from core.query.vectors import Numbers

DEEPEST = 1_000_000
"""Lower ranks are never drawn; the curve is carried on over them."""
LEAST_JUDGED = 20

_JUDGED_SHARE = 0.9
_SLOPES = np.r_[0.05, 0.15, 0.25, np.geomspace(0.35, 24, 22)]
_LEVELS = 160
_RANK_GROUPS = 120
_TOTALS = 400
_SAMPLES = 4000
_INTERVAL = 0.05, 0.95

Floats = NDArray[np.float64]


class Draw(NamedTuple):
    """The judged pictures of one draw."""

    ranks: tuple[int, ...]
    """From 0, among the pictures that were then unjudged."""
    verdicts: tuple[bool, ...]
    unjudged: int
    known: int
    """How many pictures had been marked right by then."""
    marks: int
    """And how many either way."""


class Estimate(NamedTuple):
    """90% intervals."""

    total: tuple[int, int]
    precision: tuple[float, float]
    recall: tuple[float, float]


def draw_ranks(
    unjudged: int, size: int, expected: float, random: np.random.Generator, tuning: Tuning
) -> Numbers:
    """In an order that tells nothing. `expected` is about how many true pictures are among them."""
    ranks = np.arange(min(unjudged, DEEPEST))

    def falling(head: float) -> Floats:
        chances = (ranks + max(head, tuning.audit_least_head)) ** -tuning.audit_decay
        return np.asarray(chances / chances.sum())

    # However few seem to be left, most of the doubt about them lies far down the ranking.
    broad = falling(max(expected, tuning.audit_broad_head * len(ranks)))
    chances = (falling(expected) + 3 * broad) / 4
    drawn = (
        random.choice(ranks, min(size, len(ranks)), replace=False, p=chances) if unjudged else ranks
    )
    return random.permutation(drawn)


def likely_left(total: tuple[int, int], known: int) -> int:
    """What a further draw should expect."""
    return max(0, round((total[0] * total[1]) ** 0.5) - known)


def usable(judged: Sequence[bool]) -> int:
    """How many of a draw, from its start, count: the most of which nearly all are judged.

    Someone who marks only the right ones has not judged a sample.
    """
    enough = np.cumsum(judged) >= _JUDGED_SHARE * np.arange(1, len(judged) + 1)
    return int(np.flatnonzero(enough & np.array(judged, np.bool_)).max(initial=-1)) + 1


def estimate(
    draws: Sequence[Draw], unjudged: int, known: int, marks: int, matches: int, tuning: Tuning
) -> Estimate:
    """As things stand: `matches` of the `unjudged` pictures are taken to match."""
    random = np.random.default_rng(0)
    inside = outside = np.zeros(1, np.int64)
    if unjudged:
        left, slopes = _posterior_sample(draws, unjudged, known, random, tuning)
        # Today's ranking is not the one that was drawn from, and is likelier better than worse.
        # A good one is soon perfect.
        drift = tuning.audit_drift * np.log1p((marks - min(d.marks for d in draws)) / 20)
        slopes = slopes * np.exp(drift * slopes * random.normal(tuning.audit_gain, 1, _SAMPLES))
        among_matches = _among_first(matches, left, slopes, unjudged)
        inside = random.binomial(matches, np.clip(among_matches / max(matches, 1), 0, 1))
        rest = unjudged - matches
        missed = (left - among_matches) * tuning.audit_tail
        outside = random.binomial(rest, np.clip(missed / max(rest, 1), 0, 1))

    def interval(values: NDArray[np.number]) -> tuple[float, float]:
        low, high = np.quantile(values, _INTERVAL, method="nearest").tolist()
        return low, high

    def shares(part: Numbers, whole: Numbers | int) -> tuple[float, float]:
        # Of nothing, all is right and all is found.
        low, high = interval(np.where(whole > 0, part / np.maximum(whole, 1), 1))
        return np.floor(1000 * low).item() / 1000, np.ceil(1000 * high).item() / 1000

    found, total = known + inside, known + inside + outside
    low, high = interval(total)
    return Estimate((int(low), int(high)), shares(found, known + matches), shares(found, total))


def _posterior_sample(
    draws: Sequence[Draw], unjudged: int, known: int, random: np.random.Generator, tuning: Tuning
) -> tuple[Floats, Floats]:
    """How many true pictures are expected to be unjudged now, and the curve's slope."""
    left = np.geomspace(0.05, unjudged, _TOTALS)
    unusual = np.log(_SLOPES / tuning.audit_usual_slope) / tuning.audit_slope_doubt
    # With room for a ranking that knows nothing, and for a perfect one.
    slope_prior = np.log(np.exp(-0.5 * unusual**2) + 0.005)
    # About even in the logarithm, but the many ways of having almost none count as one.
    density = slope_prior[:, None] + np.log(left / (left + 1))
    for draw in draws:
        then = np.log(np.maximum(left + known - draw.known, 0.05))
        sums, fits = _fits(draw)
        fit = np.array([np.interp(then, *row) for row in zip(sums, fits, strict=True)])
        density = density + tuning.audit_trust * fit
    chances = np.exp(density - density.max()).ravel()
    slope, place = np.divmod(
        random.choice(chances.size, _SAMPLES, p=chances / chances.sum()), _TOTALS
    )
    return left[place], _SLOPES[slope]


@lru_cache(256)
def _fits(draw: Draw) -> tuple[Floats, Floats]:
    """`[slopes, levels]`: the log of each curve's sum, and the log-likelihood of the verdicts."""
    logits = _logits(np.array(draw.ranks) + 0.5, draw.unjudged)
    against = np.where(draw.verdicts, -logits, logits)
    return np.log(_sums(draw.unjudged, draw.unjudged)), -np.logaddexp(0, against).sum(axis=2)


def _among_first(count: int, left: Floats, slopes: Floats, unjudged: int) -> Floats:
    """For each curve, given by its sum and its slope, the part of that sum in the first ranks."""
    wholes, parts = np.log(_sums(unjudged, unjudged)), _sums(count, unjudged)
    nearest = abs(np.log(slopes[:, None] / _SLOPES)).argmin(axis=1)
    among = np.empty(len(left))
    for number, (whole, part) in enumerate(zip(wholes, parts, strict=True)):
        own = nearest == number
        among[own] = left[own] * np.interp(np.log(left[own]), whole, part / np.exp(whole))
    return among


def _sums(count: int, unjudged: int) -> Floats:
    """`[slopes, levels]`: each curve's sum over the first `count` ranks."""
    edges = np.unique(np.geomspace(1, count + 1, _RANK_GROUPS).round()) - 1
    logits = _logits((edges[1:] + edges[:-1]) / 2, unjudged).astype(np.float32)
    return np.asarray(1 / (1 + np.exp(-logits.clip(-80, 80))) @ np.diff(edges))


def _logits(ranks: Floats, unjudged: int) -> Floats:
    """`[slopes, levels, ranks]`. A curve's level is the rank at which it passes a half."""
    top = np.log(2 * unjudged)
    # A shallow curve must start from much further off to have as small a sum.
    starts = -top - 1 - (4 + top * np.maximum(1 - _SLOPES, 0)) / _SLOPES
    levels = np.linspace(starts, top, _LEVELS, axis=1)
    places = np.log(ranks / (unjudged - ranks))
    return np.asarray(_SLOPES[:, None, None] * (levels[:, :, None] - places))
