"""The engine's few chosen constants. Users get the defaults; evaluations may vary them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from core.errors import InputError
from core.query.fitted import Fitted, shipped


@dataclass(frozen=True)
class Tuning:
    fitted: Fitted = field(default_factory=shipped, repr=False)
    """All the other numbers, which `likethese eval fit` learns."""

    # What the examples share.
    part_weight: float = 0.7
    """Of the part that they have in common, beside the words that name it."""
    part_sharpness: float = 5
    """A part counts e to this power more for each deviation by which it stands out."""
    name_sharpness: float = 80
    """And a name, for each unit of cosine."""

    # The linear SVM.
    cost: float = 8
    """The C of a lone positive. It is low because the background hides unknown positives."""
    cost_with_regions: float = 3
    """Lower still, since each picture of the background gives its likeliest region."""
    negative_weight: float = 0.2
    """Of a judged negative, beside a positive."""
    words_weight: float = 3.6
    """Of the words, beside the SVM's normal. Marks near the line are too odd to go by alone."""
    shared_weight: float = 1.1
    """Likewise of what the examples share, where there are no words."""
    marks_halving_start: float = 12
    """Both give way to judgements: this many right ones halve their weight."""

    # Words to avoid.
    avoid_shared: float = 0.7
    """How much of what they share with the wanted thing is taken out of them."""
    avoid_steering: float = 0.3
    """How much of them is taken out of the query's own words."""

    # Reranking.
    candidates: int = 1000
    """How many of the scan's best are reranked."""
    neighbours: int = 10
    neighbour_share: float = 0.85
    """Of a picture's value, the most that comes from its neighbours."""
    neighbour_reach: float = 0.18
    """Neighbours at this cosine give half of that."""
    expansion: int = 16
    """So many of the best results are taken for further examples."""

    # Suggestions.
    pool_per_suggestion: int = 3

    # The audit.
    audit_flatness: float = 0.4
    """Half of the draws go by a picture's variance, and half by this power of it."""
    audit_offset_doubt: float = 0.4
    """By about how much a model's logits are all too high or too low."""
    audit_slope_doubt: float = 0.12
    """And by how much the logarithm of their slope is off."""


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


TUNED = Tuning()
