"""Estimates the score above which pictures match.

Scores are taken to be a mixture of two normal distributions, the matches and the rest, fitted to
a sample of the collection and to the examples. The cut-off is where either is as likely, so it
rises as a concept gets rarer. Judged negatives then move it to where the user draws the line.
"""

import numpy as np

from core.query.corpus import Scores, Vectors, unit

# What is assumed until the collection or the examples say otherwise.
_USUAL_SPREAD = 0.06
_USUAL_GAP = 4.25  # From the rest to the matches, in deviations.
_LEAST_GAP = 2
_ASSUMED_PICTURES = 4

# Related subjects give the rest a heavier upper tail than a normal distribution has.
_TAIL = 1.3
# More spread than this, relative to any other direction's, is put down to hidden matches.
_MOST_SPREAD = 1.15
_UNJUDGED_WEIGHT = 0.3
_DOUBT = 0.7  # In the mixture's cut-off, in deviations.


def usual_spread(background: Vectors) -> float:
    """The deviation of the collection along a typical direction: that of one of its pictures."""
    centred = background - background.mean(axis=0)
    probes = min(24, len(centred) // 2)
    low, high = np.quantile(unit(centred[:probes]) @ centred[probes:].T, [0.16, 0.84])
    return _deviation(len(centred) * ((high - low) / 2) ** 2, len(centred), _USUAL_SPREAD)


def estimate_cutoff(positives: Scores, negatives: Scores, sample: Scores, spread: float) -> float:
    """The examples' scores must be held out: as if each had not been trained on."""
    cutoff, deviation = _fit_mixture(positives, sample, spread)
    if not len(negatives):
        return cutoff
    moves = np.linspace(-6, 6, 121)
    levels = cutoff + deviation * moves[:, None]
    wrong_side = np.hstack([levels - positives, negatives - levels]) / deviation
    surprise = np.logaddexp(0, wrong_side).sum(axis=1) + (moves / _DOUBT) ** 2 / 2
    return float(levels[surprise.argmin(), 0])


def _fit_mixture(positives: Scores, sample: Scores, spread: float) -> tuple[float, float]:
    """Expectation-maximisation, starting from a common concept so that one is not overlooked."""
    rest, deviation, share = float(np.quantile(sample, 0.4)), spread, 0.2
    matching = np.zeros(len(sample))
    for _ in range(8):
        evidence = _UNJUDGED_WEIGHT * matching
        total = positives.sum() + evidence @ sample + rest + _USUAL_GAP * deviation
        gap = max(total / (len(positives) + evidence.sum() + 1) - rest, _LEAST_GAP * deviation)
        slope = gap / (_TAIL * deviation) ** 2
        cutoff = rest + gap / 2 + np.log(1 / share - 1) / slope
        matching = (1 + np.tanh(slope * (sample - cutoff) / 2)) / 2
        others = 1 - matching
        share = (matching.sum() + _ASSUMED_PICTURES / 2) / (len(sample) + _ASSUMED_PICTURES)
        rest = others @ sample / others.sum()
        deviation = _deviation(others @ (sample - rest) ** 2, others.sum(), spread)
        deviation = min(deviation, _MOST_SPREAD * spread)
    return float(cutoff), deviation


def _deviation(squares: float, count: float, assumed: float) -> float:
    return float(np.sqrt((squares + _ASSUMED_PICTURES * assumed**2) / (count + _ASSUMED_PICTURES)))
