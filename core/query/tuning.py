"""The engine's tuned constants. Users get the defaults; evaluations may vary them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from core.errors import InputError


@dataclass(frozen=True)
class Tuning:
    """Scores are cosines. A deviation is the standard deviation of non-matches' scores."""

    # Which part of a right picture was meant.
    choosing_steps: int = 3
    choosing_words_weight: float = 3
    """Beside another right picture's."""
    choosing_crop_weight: float = 2
    whole_lead: float = 0.03
    """By how much a region must beat the whole: the best of many is lucky."""

    # The linear SVM.
    background: int = 256
    """How many unjudged pictures stand in as negatives."""
    least_background: int = 8
    """A smaller one is made up with zero vectors, which stand for the average of all pictures."""
    cost: float = 2.5
    """The C of a lone positive. It is low because the background hides unknown positives."""
    negative_weight: float = 0.5
    """Of a judged negative, beside a positive."""
    words_weight: float = 6.0
    """How much of the words the SVM starts from.

    A picture's cosine to words that fit it is far below that to a picture like it. Were words
    only an example, the negatives would outweigh them.
    """
    positives_halving_words: float = 2
    """Words give way to judgements: this many positives halve their weight."""
    negatives_halving_words: float = 24

    # The cut-off.
    cutoff_sample: int = 1024
    usual_deviation: float = 0.06
    usual_gap: float = 3.75
    """From the non-matches to the matches, in deviations."""
    least_gap: float = 2
    assumed_pictures: float = 4
    """How many pictures the usual deviation is worth, beside those of the sample."""
    tail: float = 1.3
    """Related subjects give non-matches a heavier upper tail than a normal distribution's."""
    unjudged_weight: float = 0.3
    """Of a likely match in the sample, beside a positive."""
    cutoff_anchors: int = 4
    """How many of the sample's best, beyond twice its matches, carry a cut-off between SVMs."""
    mark_reach: float = 1
    """A mark this many deviations on its own side of the cut-off, or more, does not push it."""
    stray_depth: float = 3
    """Nor does a positive this many deviations under it."""
    near_by_chance: float = 0.8
    """For each positive away from it, so much of the push of those near it is discounted."""
    cutoff_stiffness: float = 6
    """One mark on the wrong side moves it by a deviation over this."""
    cutoff_yield: float = 0.75
    """Beyond a rise of this many deviations, its resistance falls again."""

    least_chance: float = 0.36
    """Matches end at the rank whose chance of being right falls under this."""
    least_chance_yield: float = 0.25
    """By how much many wrong marks near the cut-off lower that."""
    wary_chance: float = 0.75
    """The least chance while the thing could as well be rare, in a large collection."""
    wary_positives: float = 7
    """That holds up to so many right marks, and has faded at twice as many."""
    wary_among: float = 50_000
    """And from so many pictures, beginning at a tenth of that."""
    valley: float = 1.1
    """The first cut-off stays if a usual deviation more would divide the count by less."""
    gap_margin: float = 1.5
    """Over the number of matches, how far under the lowest the cut-off may lie."""
    doubt_depth: float = 0.03
    """Pictures this far under the first cut-off are still worth asking about."""

    # Words to avoid.
    avoid_shared: float = 0.7
    """How much of what they share with the wanted thing is taken out of them."""
    avoid_steering: float = 0.3
    """How much of them is taken out of the query's own words."""
    avoid_reach: float = 0.1
    """Pictures this many deviations under their cut-off are avoided too."""

    # The second model.
    rescorer: Literal["ridge", "svm"] = "ridge"
    candidates: int = 200
    """How many of the best results it reorders."""
    rescoring_background: int = 128
    rescoring_negative_weight: float = 1.0
    rescoring_words_weight: float = 2.0
    likely_positives: int = 16
    """So many of the best matches join the positives."""
    likely_weight: float = 0.6
    """Of the first of those; the weights fall from it to nothing."""
    near_misses_from: int = 120
    """Non-matches from this rank on join the background: they are its hardest cases."""
    sharpness: float = 2.0
    """The kernel is `exp(sharpness * (cosine - 1))`."""
    ridge: float = 0.125
    copy_bonus: float = 4.0
    """What an exact copy of a positive gains: beyond the span of any other output."""
    copy_sharpness: float = 4000.0
    """At a cosine of 0.998, under a thousandth of the bonus is left."""

    # Spreading between neighbours.
    spread_among: int = 1000
    """How many of the best results it reorders."""
    least_bits_to_spread: int = 256
    """Shorter codes cannot tell a picture's neighbours."""
    neighbours: int = 10
    neighbour_reach: float = 0.25
    """Neighbours at this cosine count half as much as very near ones."""
    most_spread: float = 0.8
    """The share of a score that can come from neighbours, before any marks."""
    least_spread: float = 0.5
    marks_halving_spread: float = 15
    words_spread_less: float = 0.3
    """Neighbours look alike, which says less about words than about an example."""

    # Suggestions.
    pool_per_suggestion: int = 3
    best_suggested: float = 0.5
    """While matches are few, this share of the suggestions are simply the best results."""
    suggestion_nearness: float = 0.2
    """How much more like those chosen the pool's nearest picture may be than its farthest."""

    # The audit.
    audit_decay: float = 1.2
    """A rank's chance of being drawn falls with this power, beyond the head of the ranking."""
    audit_least_head: float = 15
    audit_broad_head: float = 0.003
    """For most draws, the head is at least this share of the ranking."""
    audit_usual_slope: float = 1.4
    audit_slope_doubt: float = 0.6
    """The deviation of the slope's logarithm."""
    audit_trust: float = 0.85
    """What a judgement counts for: real rankings follow the curve only roughly."""
    audit_tail: float = 1.2
    """More true pictures lie deep in real rankings than such a curve puts there."""
    audit_drift: float = 0.09
    """How fast further marks make the slope uncertain."""
    audit_gain: float = 0.8
    """And steeper, as a share of that."""


TUNED = Tuning()


def parse_tuning(settings: Iterable[str]) -> Tuning:
    """The defaults, but for each `NAME=VALUE`."""
    kinds: dict[str, Any] = {f.name: f.type for f in fields(Tuning) if f.type in (int, float)}
    changes = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        if name not in kinds:
            raise InputError(f"no constant is named {name!r}; there are {', '.join(kinds)}")
        try:
            changes[name] = kinds[name](value)
        except ValueError:
            changes[name] = math.nan
        if not 0 < changes[name] < math.inf:
            raise InputError(f"{name} takes a positive {kinds[name].__name__}, not {value!r}")
    return replace(TUNED, **changes)
