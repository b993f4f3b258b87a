"""Estimates the score above which pictures match.

Scores are taken to be a mixture of two normal distributions, the matches and the rest, fitted to
a sample of the collection and to the examples. The cut-off is where either is as likely, so it
rises as a concept gets rarer. Judged negatives then move it to where the user draws the line.
"""

import numpy as np

from core.query.tuning import Tuning
from core.query.vectors import Scores

_STEPS = 16


def estimate_cutoff(positives: Scores, negatives: Scores, sample: Scores, tuning: Tuning) -> float:
    """The examples' scores must be held out: as if each had not been trained on."""
    cutoff, deviation = _fit_mixture(positives, sample, tuning)
    if not len(negatives):
        return cutoff
    moves = np.linspace(-6, 6, 121)
    levels = cutoff + deviation * moves[:, None]
    wrong_side = np.hstack([levels - positives, negatives - levels]) / deviation
    surprise = np.logaddexp(0, wrong_side).sum(axis=1) + (moves / tuning.cutoff_doubt) ** 2 / 2
    return float(levels[surprise.argmin(), 0])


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
