"""From a query's scores to probabilities.

A few marks are too few to fit a curve to, as Platt scaling would. So the calibration is amortised:
a small network, fitted once to many simulated sessions, reads how this collection's scores are
spread and where the marks fall among them, and gives the chance that a picture with each score is
wanted. A thing that is absent, rare or common leaves a different shape, and it has seen all three.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from core.query.fitted import Fitted
from core.query.vectors import Scores, Vectors

INPUTS = 42

_RANKS = 48  # Of the curve's knots, so many lie at ranks and as many at even steps of score.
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


def calibrate(evidence: Evidence, fitted: Fitted) -> Curve:
    levels = evidence.levels
    by_rank = levels.at(np.linspace(0, levels.log_ranks[-1], _RANKS))
    even = np.linspace(min(levels.scores[-1], 0), 1, _RANKS)
    knots = np.unique(np.r_[by_rank, even, levels.scores[0] + np.array([0.01, 0.03])].round(5))
    logits = np.maximum.accumulate(fitted.logits(inputs(evidence, knots)).clip(-16, 9))
    return Curve(knots, logits + 0.1 * knots)


def inputs(evidence: Evidence, scores: Scores) -> Vectors:
    """A row for each score: what the network knows of a picture that has it."""
    levels, scan_levels, size, sample, right, wrong, kind, bits = evidence
    rank = np.interp(-scores, -levels.scores, levels.log_ranks)
    usual, deviation = _centre_and_spread(sample)
    top = np.arange(3.0)
    columns = [
        scores,
        np.arcsinh((scores - usual) / deviation / 4),
        rank,
        logit(np.clip(np.exp(rank) / (size + 1), 1e-7, 0.99)),
        # The shape of the scores around it: a cliff is the end of a group.
        *(levels.at(rank + _LOG_STEPS[:, None]) - scores).clip(-0.3, 0.3),
        (levels.at(rank) - scores).clip(-0.3, 0.3),
        scan_levels.at(rank) - levels.at(rank),
        *_counts(right, scores),
        *_counts(wrong, scores),
    ]
    context = [
        levels.at(top).mean(),
        scan_levels.at(top).mean(),
        scan_levels.at(np.log([size / 2 + 1]))[0] - usual,
        usual,
        deviation,
        np.log(size + 1),
        np.minimum(bits, 1024) ** -0.5,
        *kind,
    ]
    return np.hstack([np.array(columns).T, np.tile(context, (len(scores), 1))], dtype=np.float32)


def _centre_and_spread(sample: Scores) -> tuple[float, float]:
    """Of pictures that lack the thing: the lower half, even if the thing is common."""
    blank = _USUAL_DEVIATION * np.linspace(-1.7, 1.7, _ASSUMED_PICTURES)
    low, centre = np.quantile(np.r_[sample, blank], [0.05, 0.4])
    return float(centre), max(float(centre - low), 0.01) / 1.4


def _counts(marks: Scores, scores: Scores) -> list[Scores]:
    """How many of these marks lie over, under and near each score, and how far off their mean."""
    over = (marks - scores[:, None]).astype(np.float32)
    columns = [np.full(len(scores), len(marks))]
    for width in _WIDTHS:
        side = np.tanh(over / np.float32(width))
        columns += [(1 + side).sum(1) / 2, (1 - side).sum(1) / 2, (1 - side**2).sum(1)]
    return [*np.log1p(columns), (over.sum(axis=1) / (len(marks) + 0.5)).clip(-0.3, 0.3)]
