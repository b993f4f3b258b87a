"""Estimates the score above which pictures match.

Scores are taken to be a mixture of two normal distributions, the matches and the rest, fitted to
a sample of the collection and to the positives. The cut-off starts where either is as likely, so
it rises as a concept gets rarer. Marks near it then move it to where the user draws the line.

The count of matches is very sensitive to the cut-off: among 100,000 pictures, one deviation of
the rest's scores multiplies it several times. So a mark far from the line must not move it.
"""

from typing import NamedTuple

import numpy as np

from core.query.tuning import Tuning
from core.query.vectors import Scores

_STEPS = 16
_MOVES = np.linspace(-4, 6, 201)  # In deviations.


class Evidence(NamedTuple):
    """Scores under one SVM. Those of marks are held out: as if each had not been trained on."""

    positives: Scores
    negatives: Scores
    sample: Scores
    typical: float
    """The positives' median score, not held out; 1 if there are none."""
    trust_in_negatives: float = 1


def estimate_cutoff(evidence: Evidence, without_negatives: Evidence, tuning: Tuning) -> float:
    """The cut-off for the SVM of `evidence`, given also an SVM trained without the negatives.

    The mixture is fitted under that one. Any negatives, however unrelated, narrow the rest's
    scores, and it would take that for a sign of more matches.
    """
    cutoff, deviation = _fit_mixture(without_negatives.positives, without_negatives.sample, tuning)
    best = 2 * int((without_negatives.sample > cutoff).sum()) + tuning.cutoff_anchors
    old_rest, old_lead = _rest_and_lead(without_negatives.sample, best, tuning)
    rest, lead = _rest_and_lead(evidence.sample, best, tuning)
    stretch = lead / old_lead

    def carried(level: float) -> tuple[float, float]:
        """The level under the SVM with the negatives, and how far the marks push it from there."""
        level, step = rest + (level - old_rest) * stretch, deviation * stretch
        positives, negatives = ((side - level) / step for side in evidence[:2])
        return level, step * _move(positives, negatives, evidence.trust_in_negatives**0.5, tuning)

    # However few the bits, a copy of a typical positive matches, unless wrong marks are as near.
    ceiling, push = carried(without_negatives.typical - tuning.usual_deviation / 2)
    return min(sum(carried(cutoff)), ceiling + max(push, 0))


def cutoff_for_words(sample: Scores, reach: float, tuning: Tuning) -> float:
    """With no marks to go by, and lowered by `reach` deviations."""
    padded = np.pad(sample, (0, max(0, tuning.least_background - len(sample))))
    cutoff, deviation = _fit_mixture(np.empty(0), padded, tuning)
    return cutoff - reach * deviation


def _rest_and_lead(sample: Scores, best: int, tuning: Tuning) -> tuple[float, float]:
    """The usual score of all but the sample's `best`, and by how much those lead it.

    A cut-off that keeps its place between the two lets about as many pictures through.
    """
    others, leaders = np.split(np.sort(sample), [max(1, len(sample) - best)])
    rest = float(np.median(others))
    return rest, max(float(leaders.mean()) - rest, tuning.usual_deviation)


def _move(positives: Scores, negatives: Scores, trust: float, tuning: Tuning) -> float:
    """How far the marks push the cut-off. All is in deviations from where it stands.

    Each mark pushes it away from itself: not at all from well on its own side, and with a force
    of one at most. So a wrong mark can only raise it, and a right one only lower it.
    """

    def force(trespass: Scores) -> Scores:
        return np.clip((1 + trespass / tuning.mark_reach) / 2, 0, 1)

    under = _MOVES[:, None] - positives
    # A positive far under the line is an odd picture, and says nothing of those in between.
    down = np.minimum(force(under), np.maximum(tuning.stray_depth - under, 0)).sum(axis=1)
    up = trust * force(negatives - _MOVES[:, None]).sum(axis=1)
    # Examples are chosen for what they show, not for their scores. Those that lie away from the
    # line tell how many would lie near it by chance.
    away = np.clip(abs(positives) / tuning.mark_reach - 0.5, 0, 1).sum()
    by_chance = tuning.near_by_chance * away
    push = np.maximum(up - down, 0) - np.maximum(down - up - by_chance, 0)
    # Upwards the resistance gives way, so that a few marks can carry it past a look-alike subject.
    give = 1 + (np.maximum(_MOVES, 0) / tuning.cutoff_yield) ** 2
    net = push - tuning.cutoff_stiffness * _MOVES / give
    return float(_MOVES[(np.cumsum(net) - net / 2).argmax()])


def _fit_mixture(positives: Scores, sample: Scores, tuning: Tuning) -> tuple[float, float]:
    """The cut-off and the deviation of the rest, by expectation-maximisation.

    It starts from the sample cut in two, so that a common concept is not taken for the rest.
    """
    assumed, unjudged = tuning.assumed_pictures, tuning.unjudged_weight
    matching = (sample > _best_split(sample)).astype(np.float64)
    for _ in range(_STEPS):
        others, found = 1 - matching, matching.sum()
        unmatched = len(sample) - found
        rest = others @ sample / unmatched
        squares = others @ (sample - rest) ** 2 + assumed * tuning.usual_deviation**2
        deviation = np.sqrt(squares / (unmatched + assumed))
        gaps = (positives - rest).sum() + unjudged * (matching @ sample - found * rest)
        gap = (gaps + tuning.usual_gap * deviation) / (len(positives) + unjudged * found + 1)
        gap = max(gap, tuning.least_gap * deviation)
        odds_against = (unmatched + assumed / 2) / (found + assumed / 2)
        slope = gap / (tuning.tail * deviation) ** 2
        cutoff = rest + gap / 2 + np.log(odds_against) / slope
        matching = (1 + np.tanh(slope * (sample - cutoff) / 2)) / 2
    return float(cutoff), float(deviation)


def _best_split(sample: Scores) -> float:
    """Otsu's threshold: the split that leaves the least variance within its two parts."""
    ordered = np.sort(sample)
    below = np.arange(1, len(ordered))
    shortfall = np.cumsum(ordered - ordered.mean())[:-1]
    return float(ordered[np.argmax(shortfall**2 / (below * below[::-1]))])
