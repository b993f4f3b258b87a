"""From a query's scores to probabilities.

A few marks are too few to fit a curve to, as Platt scaling would. So the calibration is amortised:
a small network, fitted once to many simulated sessions, reads how this collection's scores are
spread and where the marks fall among them, and gives the chance that a picture with each score is
wanted. A thing that is absent, rare or common leaves a different shape, and it has seen all three.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from core.query.fitted import Fitted
from core.query.vectors import Flags, Scores, Vectors

INPUTS = 43

_KNOTS = 48
_EXAMPLES = 5
_OFFSET_VARIANCE = 0.04
_LOG_STEPS = np.array([-3, -1.5, -0.7, -0.3, 0.3, 0.7, 1.5, 3])
_WIDTHS = 0.015, 0.05
_USUAL_DEVIATION = 0.06
_ASSUMED_PICTURES = 8


@dataclass(frozen=True, eq=False)
class Curve:
    """Both ascend, so a better score always has a higher probability."""

    scores: Scores
    logits: Scores

    def probabilities(self, scores: Scores) -> Scores:
        return np.asarray(expit(np.interp(scores, self.scores, self.logits)))

    def threshold(self, probability: float) -> float:
        """No lower score has this probability."""
        return float(np.interp(logit(probability), self.logits, self.scores, left=-np.inf)) - 1e-6


class Levels(NamedTuple):
    """How a collection's scores are spread."""

    scores: Scores
    """Descending."""
    log_ranks: Scores

    @classmethod
    def of(cls, best: Scores, sample: Scores, size: int) -> "Levels":
        """Among `size` pictures, from all the `best` and a `sample` of the others."""
        others = max(size - len(best), 0)
        scores = np.r_[best, sample[: len(sample) * bool(others)]]
        counts = np.where(np.arange(len(scores)) < len(best), 1, others / max(len(sample), 1))
        order = np.argsort(-scores, kind="stable")
        if not len(order):
            return cls(np.zeros(1), np.zeros(1))
        return cls(scores[order], np.log(np.cumsum(counts[order]) - counts[order] / 2 + 0.5))

    def at(self, log_ranks: Scores) -> Scores:
        return np.interp(log_ranks, self.log_ranks, self.scores)

    def knots(self) -> Scores:
        """Scores that trace a curve: at even steps, at some ranks, and beside the widest gaps."""
        steps = np.linspace(min(self.scores[-1], 0), 1, _KNOTS)
        ranks = self.log_ranks.searchsorted(np.linspace(0, self.log_ranks[-1], _KNOTS))
        gaps = np.argsort(np.diff(self.scores))[: _KNOTS // 8]
        return np.unique(np.r_[steps, self.scores.take(np.r_[ranks, gaps, gaps + 1], mode="clip")])

    def distances(self, scores: Scores) -> Scores:
        """To the nearest picture's score, where every picture's is known; and 0 elsewhere."""
        under = np.searchsorted(-self.scores, -scores)
        sides = np.stack([under - 1, under]).clip(0, len(self.scores) - 1)
        is_known = np.ptp(np.exp(self.log_ranks[sides]), axis=0) < 1.5
        return np.asarray(abs(self.scores[sides] - scores).min(axis=0) * is_known)


class Kind(NamedTuple):
    has_words: bool = False
    has_regions: bool = False
    is_lone: bool = False
    is_crop: bool = False
    is_reranked: bool = False


class Evidence(NamedTuple):
    """All that the network reads of a query."""

    levels: Levels
    scan_levels: Levels
    """Before reranking, which moves scores by an amount that depends on the collection."""
    size: int
    """Of the collection, within the filter."""
    sample: Scores
    """The scan's scores of pictures from the whole collection."""
    right: Scores
    """The marks' held-out scores."""
    wrong: Scores
    kind: Kind
    bits: int
    traits: Scores = np.zeros(3)
    """Of the best results: see each reranker's `traits`."""


def calibrate(evidence: Evidence, fitted: Fitted) -> Curve:
    knots = evidence.levels.knots()
    logits = fitted.calibration.logits(inputs(evidence, knots)).clip(-16, 9)
    curve = Curve(knots, _ascending(logits, evidence.levels.distances(knots) == 0) + 0.1 * knots)
    return Curve(knots, curve.logits + _offset(curve, evidence.right, evidence.wrong))


def _ascending(logits: Vectors, is_held: Flags) -> Scores:
    """The scores that pictures hold come first, and those in the gaps are fitted between them."""
    held = logits[is_held]
    held = (np.maximum.accumulate(held) + np.minimum.accumulate(held[::-1])[::-1]) / 2
    bounds, before = np.r_[-np.inf, held, np.inf], np.cumsum(is_held)
    between = logits.clip(bounds[before], bounds[before + 1 - is_held])
    return np.maximum.accumulate(between, dtype=np.float64)


def _offset(curve: Curve, right: Scores, wrong: Scores) -> float:
    """A Bayesian correction, so that marks prevail even where the network has it wrong.

    The first few right ones were chosen for being right, and so say nothing of the odds.
    """
    offsets = np.linspace(-4, 4, 81)
    right, wrong = (
        np.interp(s, curve.scores, curve.logits)[:, None] + offsets for s in (right, wrong)
    )
    share = max(len(right) - _EXAMPLES, 0) / max(len(right), 1)
    losses = share * np.logaddexp(0, -right).sum(axis=0) + np.logaddexp(0, wrong).sum(axis=0)
    weights = softmax(-losses - offsets**2 / (2 * _OFFSET_VARIANCE))
    return float(weights @ offsets)


def inputs(evidence: Evidence, scores: Scores) -> Vectors:
    """A row for each score: what the network knows of a picture that has it."""
    levels, scan_levels, size, sample, right, wrong, kind, bits, traits = evidence
    rank = np.interp(-scores, -levels.scores, levels.log_ranks)
    usual, deviation = _centre_and_spread(sample)
    top = np.arange(3.0)
    columns = [
        scores,
        np.arcsinh((scores - usual) / deviation / 4),
        rank,
        logit(np.clip(np.exp(rank) / (size + 1), 1e-7, 0.99)),
        # Within a filter, the best may be poor beside the collection, or the worst good.
        np.log(2 + len(sample) - np.sort(sample).searchsorted(scan_levels.at(rank)))
        - np.log(2 + len(sample)),
        # The shape of the scores around it: a cliff is the end of a group.
        *(levels.at(rank + _LOG_STEPS[:, None]) - scores).clip(-0.3, 0.3),
        (levels.at(rank) - scores).clip(-0.3, 0.3),
        # Only a picture that arrives later can lie in an empty gap.
        np.sqrt(levels.distances(scores).clip(0, 0.2)),
        scan_levels.at(rank) - levels.at(rank),
        *_counts(right, wrong, scores),
        ((right.sum() - len(right) * scores) / (len(right) + 0.5)).clip(-0.3, 0.3),
    ]
    context = [
        levels.at(top).mean(),
        scan_levels.at(top).mean(),
        scan_levels.at(np.log([size / 2 + 1]))[0] - usual,
        usual,
        deviation,
        np.log(size + 1),
        np.log(len(right) + 1),
        np.minimum(bits, 1024) ** -0.5,
        *kind,
        *traits,
    ]
    return np.hstack([np.array(columns).T, np.tile(context, (len(scores), 1))], dtype=np.float32)


def _centre_and_spread(sample: Scores) -> tuple[float, float]:
    """Of pictures that lack the thing: the lower half, even if the thing is common."""
    blank = _USUAL_DEVIATION * np.linspace(-1.7, 1.7, _ASSUMED_PICTURES)
    low, centre = np.quantile(np.r_[sample, blank], [0.05, 0.4])
    return float(centre), max(float(centre - low), 0.01) / 1.4


def _counts(right: Scores, wrong: Scores, scores: Scores) -> list[Scores]:
    """How many marks lie over, under and near each score.

    Wrong ones that lie well under it are not counted: they say nothing of such a picture.
    """
    columns = []
    for width in _WIDTHS:
        sides = (np.tanh((marks - scores[:, None]) / width, dtype="f") for marks in (right, wrong))
        for side in sides:
            columns += [(1 + side).sum(axis=1) / 2, (1 - side**2).sum(axis=1)]
        columns.append(len(right) - columns[-4])
    return [*np.log1p(np.maximum(columns, 0))]
