"""How many pictures show the thing, from judgements of pictures that were drawn by chance.

The model's probabilities already add up to an estimate, and the audit checks and corrects them.
The true logits are taken to be the model's times a slope, plus an offset, and the judgements give
a posterior over both.

A draw keeps the logits that its pictures had before anyone judged them. So the model may go on
learning, from them too: the draws differ in their logits, and share the one total.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from core.query.tuning import Tuning
from core.query.vectors import Numbers, Scores

DEEPEST = 1_000_000
"""Lower ranks are never drawn."""
LEAST_JUDGED = 20
ENOUGH_RECALL = 0.9
ENOUGH_PRECISION = 0.8

_JUDGED_SHARE = 0.9
_LOGITS = np.arange(-14, 7.1, 0.5)
# Both grids are finest round a model that is right.
_SLOPES = np.exp(0.1 * np.sinh(np.linspace(-4.2, 3.3, 36)))
_OFFSETS = np.sinh(np.linspace(-3.4, 3.4, 101))
_SAMPLES = 4000

Histogram = tuple[float, ...]
"""How many pictures have each of `_LOGITS`."""


class Draw(NamedTuple):
    """The judged pictures of one draw."""

    logits: tuple[float, ...]
    verdicts: tuple[bool, ...]
    unjudged: Histogram
    """Of all that it was drawn from."""
    known: int
    """How many pictures had been marked right by then."""


class Stratum(NamedTuple):
    """Pictures that are audited together, as they stand now."""

    matches: Histogram
    """The unjudged ones."""
    others: Histogram
    known: int
    draws: tuple[Draw, ...] = ()


class Estimate(NamedTuple):
    """90% intervals."""

    total: tuple[int, int]
    precision: tuple[float, float]
    recall: tuple[float, float]
    needed: int
    """About how many more judgements would tell whether precision and recall are enough."""
    doubts: tuple[float, ...]
    """For each stratum, the variance of its total."""

    @property
    def is_enough(self) -> bool:
        return self.recall[0] >= ENOUGH_RECALL and self.precision[0] >= ENOUGH_PRECISION


def logits_of(probabilities: Scores) -> Scores:
    return np.asarray(logit(probabilities).clip(_LOGITS[0], _LOGITS[-1]))


def histogram(probabilities: Scores, weight: float = 1) -> Scores:
    places = np.rint((logits_of(probabilities) - _LOGITS[0]) * 2).astype(np.int64)
    return np.bincount(places, minlength=len(_LOGITS)).astype(np.float64) * weight


def draw(probabilities: Scores, size: int, random: np.random.Generator, tuning: Tuning) -> Numbers:
    """Rows, more often of the unsure pictures, in an order that tells nothing."""
    if not len(probabilities):
        return np.empty(0, np.int64)
    doubt = expit(logits := logits_of(probabilities)) * expit(-logits)
    # The flatter share finds what the model is wrongly sure of.
    chances = sum(each / each.sum() / 2 for each in (doubt, doubt**tuning.audit_flatness))
    return random.permutation(random.choice(len(doubt), min(size, len(doubt)), False, chances))


def usable(judged: Sequence[bool]) -> int:
    """How many of a draw, from its start, count: the most of which nearly all are judged.

    Someone who marks only the right ones has not judged a sample.
    """
    enough = np.cumsum(judged) >= _JUDGED_SHARE * np.arange(1, len(judged) + 1)
    return int(np.flatnonzero(enough & np.array(judged, np.bool_)).max(initial=-1)) + 1


def estimate(strata: tuple[Stratum, ...], tuning: Tuning) -> Estimate:
    random = np.random.default_rng(0)
    each = np.array([_true_counts(stratum, random, tuning) for stratum in strata])
    inside, outside = each.sum(axis=0)
    known = sum(stratum.known for stratum in strata)
    matches, others = np.sum([(s.matches, s.others) for s in strata], axis=(0, 2)).round()
    found = known + inside
    # Of nothing, all is right and all is found.
    precision, recall = (
        np.quantile(np.where(whole > 0, found / np.maximum(whole, 1), 1), [0.05, 0.5, 0.95])
        for whole in (np.array(known + matches), found + outside)
    )
    judged = sum(len(drawn.logits) for stratum in strata for drawn in stratum.draws)
    factor = max(_factor(precision, ENOUGH_PRECISION), _factor(recall, ENOUGH_RECALL))
    needed = 10 * np.ceil((factor - 1) * (judged + LEAST_JUDGED) / 10)
    low, high = np.quantile(found + outside, [0.05, 0.95], method="nearest").tolist()
    return Estimate(
        (low, high),
        _rounded_outwards(precision),
        _rounded_outwards(recall),
        int(np.clip(needed, 0, matches + others)),
        tuple(each.sum(axis=1).var(axis=1).tolist()),
    )


def _true_counts(stratum: Stratum, random: np.random.Generator, tuning: Tuning) -> Numbers:
    """`[2, samples]` from the posterior: how many of its matches are right, and of the others."""
    curves = expit(_corrected(_LOGITS))
    sides = np.array([stratum.matches, stratum.others])
    expected = curves @ sides.T
    # Heavy tails leave room for a ranking that knows nothing, and for a perfect one.
    density = _log_student(np.log(_SLOPES)[:, None] / tuning.audit_slope_doubt)
    density = density + _log_student(_OFFSETS / tuning.audit_offset_doubt)
    density += np.log(np.outer(np.gradient(np.log(_SLOPES)), np.gradient(_OFFSETS)))
    for drawn in stratum.draws:
        logits = _corrected(np.array(drawn.logits))
        fits = -np.logaddexp(0, np.where(drawn.verdicts, -logits, logits)).sum(axis=2)
        then = np.maximum(expected.sum(axis=2) + stratum.known - drawn.known, 0.1)
        rows = zip(np.log(then), np.log(curves @ drawn.unjudged + 1e-9), fits, strict=True)
        density += [np.interp(*row) for row in rows]
    chances = np.exp(density - density.max()).ravel()
    chosen = expected.reshape(-1, 2)[
        random.choice(len(chances), _SAMPLES, p=chances / chances.sum())
    ]
    counts = sides.sum(axis=1).round().astype(np.int64)
    return np.asarray(random.binomial(counts, (chosen / np.maximum(counts, 1)).clip(0, 1))).T


def _corrected(logits: Scores) -> Scores:
    """`[slopes, offsets, logits]`"""
    return np.asarray(_SLOPES[:, None, None] * logits + _OFFSETS[:, None])


def _log_student(deviations: Scores) -> Scores:
    """Of four degrees of freedom."""
    return np.asarray(-2.5 * np.log1p(deviations**2 / 4))


def _factor(quantiles: Scores, enough: float) -> float:
    """By how much the judgements must grow for the interval to clear `enough`, on either side."""
    low, middle, high = quantiles
    reach = middle - low if middle >= enough else high - middle
    return float(min(reach / max(abs(middle - enough), 1e-6), 3))


def _rounded_outwards(quantiles: Scores) -> tuple[float, float]:
    return np.floor(1000 * quantiles[0]).item() / 1000, np.ceil(1000 * quantiles[2]).item() / 1000
