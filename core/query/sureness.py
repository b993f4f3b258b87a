"""Raises the cut-off to where results can be trusted, once the scan has shown their scores.

The first cut-off is fitted to a sample. A large collection holds many look-alikes for every one in
the sample, so here each rank gets a chance of being right, and matches end where that gives out.
The chances are logistic regressions, fitted to simulated sessions: docs/accuracy.md says on what.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.query.classifier import Classifier
from core.query.cutoff import Evidence
from core.query.training_set import TrainingSet
from core.query.tuning import Tuning
from core.query.vectors import Numbers, Scores, signs

_RANKS = np.r_[np.arange(1, 1000), np.geomspace(1000, 10**6, 200).astype(np.int64)]
_UNIT = 0.06  # Of score, in which the regression's terms are measured.
_USUAL_LIFT = -0.1
_LEAST_PICTURES = 100  # The regression has seen no smaller collection.


class Scanned(NamedTuple):
    scores: Scores
    """The best unjudged pictures', in order: always as many, or else all."""
    among: int
    """How many pictures were ranked."""


class _Ladder:
    """Ranks and their scores: the scan's, and under those the sample's."""

    def __init__(self, scanned: Scanned, sample: Scores, tuning: Tuning) -> None:
        scores, ranks = scanned.scores, np.arange(1.0, len(scanned.scores) + 1)
        if len(scores) > tuning.spread_among and len(lower := sample[sample < scores[-1]]):
            step = max(scanned.among - len(scores), 1) / len(lower)
            ranks = np.r_[ranks, len(scores) + (np.arange(len(lower)) + 0.5) * step]
            scores = np.r_[scores, np.sort(lower)[::-1]]
        self._depths, self._levels = np.log(ranks), scores
        self.ranks = _RANKS[ranks[-1] + 0.5 >= _RANKS]
        self.depth = np.log(self.ranks)

    def score_at(self, log_ranks: Scores | float) -> Scores:
        return np.asarray(np.interp(log_ranks, self._depths, self._levels)) / _UNIT

    def is_valley(self, cutoff: float, tuning: Tuning) -> bool:
        """Whether it lies under a group that stands apart."""
        over, under = np.interp(-cutoff + _UNIT * np.array([-1, 0]), -self._levels, self._depths)
        return bool(over and under - over < np.log(tuning.valley))

    def cutoff(self, logits: Scores, least: float) -> float:
        """Where the chance of being right gives out."""
        gain = np.cumsum(((1 + np.tanh(logits / 2)) / 2 - least) * np.diff(self.ranks, prepend=0))
        depth = np.log((self.ranks[gain.argmax()] if gain.max() > 0 else 0) + 0.5)
        return float(np.interp(depth, self._depths, self._levels, self._levels[0] + 1e-6, -1))


class Sure(NamedTuple):
    classifier: Classifier
    """With its cut-off raised, and what lies under it left in doubt."""
    likely: float
    """Where the cut-off would be for a common thing. Judgements there teach the most."""


def made_sure(
    classifier: Classifier,
    examples: TrainingSet,
    evidence: Evidence,
    scanned: Scanned,
    tuning: Tuning,
) -> Sure:
    first = likely = cutoff = classifier.cutoff
    if len(scanned.scores) >= _LEAST_PICTURES:
        ladder = _Ladder(scanned, evidence.sample, tuning)
        if not ladder.is_valley(first, tuning):
            lift = _lift_by_neighbours(classifier, scanned.scores, ladder.ranks)
            likely = max(
                first, _trusted_above(classifier, examples, evidence, ladder, lift, tuning)
            )
            if_rare = max(likely, _trusted_if_rare(evidence, ladder, lift, tuning))
            cutoff = likely + _wariness(examples, scanned.among, tuning) * (if_rare - likely)
    # Whatever else, a copy of a typical positive matches.
    ceiling = max(first, evidence.typical - tuning.usual_deviation / 2)
    likely, cutoff = (
        _gap_closed(min(level, ceiling), evidence, scanned, tuning) for level in (likely, cutoff)
    )
    doubt = first - tuning.doubt_depth
    return Sure(replace(classifier, cutoff=cutoff, doubt=doubt), likely)


def _gap_closed(cutoff: float, evidence: Evidence, scanned: Scanned, tuning: Tuning) -> float:
    """Nothing is known of an empty gap under the lowest match, so a picture there is in doubt."""
    known = np.concatenate([scanned.scores, evidence.positives])
    sees_lowest = (scanned.scores > cutoff).sum() <= tuning.spread_among
    if sees_lowest and len(known := known[known > cutoff]):
        return float(max(cutoff, known.min() - tuning.gap_margin / len(known)))
    return float(cutoff)


def _trusted_above(
    classifier: Classifier,
    examples: TrainingSet,
    evidence: Evidence,
    ladder: _Ladder,
    lift: Scores,
    tuning: Tuning,
) -> float:
    depth, score = ladder.depth, ladder.score_at(ladder.depth)
    # Each runs from 0 to 1: how much the right marks say, and the wrong marks near the cut-off.
    right = _say_of_positives(evidence)
    near = (evidence.negatives > classifier.cutoff - 1.5 * _UNIT).sum()
    wrong = near / (near + 10)
    logits = (
        -2.08
        + 2.58 * right
        - 2.12 * wrong
        + (0.55 + 0.37 * (examples.text is not None) * (1 - right)) * score
        + (-0.65 + 0.2 * right + 0.69 * wrong) * depth
        + 1.83 * wrong * np.clip(score - classifier.cutoff / _UNIT, -3, 3)
        # A cliff further down is the end of a group; one further up was the end of the true one.
        + 0.73 * (score - ladder.score_at(depth + 2))
        - 0.4 * (ladder.score_at(np.log(3)) - score)
        # Neighbours vouch for a result, and examples that are very like each other do not.
        + 1.55 * lift
        - 0.38 * _likeness(examples, len(classifier.weights)) / _UNIT
    )
    # With marks round the line, the first cut-off follows those, and needs less of a guard.
    return ladder.cutoff(logits, tuning.least_chance - tuning.least_chance_yield * wrong)


def _trusted_if_rare(evidence: Evidence, ladder: _Ladder, lift: Scores, tuning: Tuning) -> float:
    """Fitted to as many rare things as common ones, in a large collection."""
    logits = (
        -2.16
        + 0.95 * _say_of_positives(evidence)
        + 1.32 * ladder.score_at(ladder.depth)
        - 1.14 * ladder.score_at(np.log(300))
        + 2.79 * lift
        - 0.21 * ladder.depth
    )
    return ladder.cutoff(logits, tuning.wary_chance)


def _wariness(examples: TrainingSet, among: int, tuning: Tuning) -> float:
    """From 0 to 1: how far the thing could yet be rare.

    A few examples of a rare thing look like a few of a common one, but in a large collection its
    common neighbours fill the top. Only finding more of it tells the two apart.
    """
    if examples.text is not None:
        return 0
    few = np.interp(len(examples.positives) / tuning.wary_positives, [1, 2], [1, 0])
    large = np.interp(np.log10(max(among, 1) / tuning.wary_among), [-1, 0], [0, 1])
    return float(few * large)


def _say_of_positives(evidence: Evidence) -> float:
    return len(evidence.positives) / (len(evidence.positives) + 2)


def _lift_by_neighbours(classifier: Classifier, scores: Scores, ranks: Numbers) -> Scores:
    """How far spreading moved the scores around each rank."""
    if (spreader := classifier.spreader) is None:
        return np.full(len(ranks), _USUAL_LIFT)
    spread = np.minimum(np.interp(scores, spreader.scores, spreader.outputs), 1)
    sums = np.r_[0, np.cumsum(spread - scores)]
    start = np.clip((ranks / 1.5).astype(int) - 2, 0, len(spread) - 2)
    stop = np.clip((ranks * 1.5).astype(int) + 3, start + 1, len(spread))
    lift = (sums[stop] - sums[start]) / (stop - start) / _UNIT
    return np.asarray(np.minimum(lift, 0.2 / _UNIT))


def _likeness(examples: TrainingSet, bits: int) -> float:
    """The mean cosine between two positives."""
    count = len(examples.positives)
    total = signs(examples.positives.codes, bits, bits**-0.5).sum(axis=0)
    return float(total @ total - count) / (count * (count - 1)) if count > 1 else 0
