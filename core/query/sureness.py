"""Raises the cut-off to where results can be trusted, once the scan has shown their scores.

The first cut-off is fitted to a sample. A large collection holds many look-alikes for every one in
the sample, so here each rank gets a chance of being right, and matches end where that gives out.
The chance is a logistic regression, fitted to simulated sessions: docs/accuracy.md says on what.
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


def made_sure(
    classifier: Classifier,
    examples: TrainingSet,
    evidence: Evidence,
    scanned: Scanned,
    tuning: Tuning,
) -> Classifier:
    """With its cut-off raised, and what lies between the two left in doubt."""
    first = cutoff = classifier.cutoff
    if len(scanned.scores) >= _LEAST_PICTURES:
        trusted = _trusted_above(classifier, examples, evidence, scanned, tuning)
        # Whatever else, a copy of a typical positive matches.
        cutoff = max(first, min(trusted, evidence.typical - tuning.usual_deviation / 2))
    # Nothing is known of an empty gap under the lowest match, so a later picture there is in doubt.
    known = np.concatenate([scanned.scores, evidence.positives])
    sees_lowest = (scanned.scores > cutoff).sum() <= tuning.spread_among
    if sees_lowest and len(known := known[known > cutoff]):
        cutoff = max(cutoff, known.min() - tuning.gap_margin / len(known))
    return replace(classifier, cutoff=float(cutoff), doubt=first - tuning.doubt_depth)


def _trusted_above(
    classifier: Classifier,
    examples: TrainingSet,
    evidence: Evidence,
    scanned: Scanned,
    tuning: Tuning,
) -> float:
    depths, levels = _ladder(scanned, evidence.sample, tuning)
    over, under = np.interp(-classifier.cutoff + _UNIT * np.array([-1, 0]), -levels, depths)
    if over and under - over < np.log(tuning.valley):
        return classifier.cutoff  # It lies in a valley, under a group that stands apart.
    ranks = _RANKS[np.exp(depths[-1]) + 0.5 >= _RANKS]
    depth = np.log(ranks)

    def score_at(log_ranks: Scores | float) -> Scores:
        return np.asarray(np.interp(log_ranks, depths, levels)) / _UNIT

    score = score_at(depth)
    # Each runs from 0 to 1: how much the right marks say, and the wrong marks near the cut-off.
    right = len(evidence.positives) / (len(evidence.positives) + 2)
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
        + 0.73 * (score - score_at(depth + 2))
        - 0.4 * (score_at(np.log(3)) - score)
        # Neighbours vouch for a result, and examples that are very like each other do not.
        + 1.55 * _lift_by_neighbours(classifier, scanned.scores, ranks)
        - 0.38 * _likeness(examples, len(classifier.weights)) / _UNIT
    )
    # With marks round the line, the first cut-off follows those, and needs less of a guard.
    least = tuning.least_chance - tuning.least_chance_yield * wrong
    gain = np.cumsum(((1 + np.tanh(logits / 2)) / 2 - least) * np.diff(ranks, prepend=0))
    count = ranks[gain.argmax()] if gain.max() > 0 else 0
    return float(np.interp(np.log(count + 0.5), depths, levels, left=levels[0] + 1e-6, right=-1))


def _ladder(scanned: Scanned, sample: Scores, tuning: Tuning) -> tuple[Scores, Scores]:
    """Log ranks and their scores: the scan's, and under those the sample's."""
    scores, ranks = scanned.scores, np.arange(1.0, len(scanned.scores) + 1)
    if len(scores) > tuning.spread_among and len(lower := sample[sample < scores[-1]]):
        step = max(scanned.among - len(scores), 1) / len(lower)
        ranks = np.r_[ranks, len(scores) + (np.arange(len(lower)) + 0.5) * step]
        scores = np.r_[scores, np.sort(lower)[::-1]]
    return np.log(ranks), scores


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
