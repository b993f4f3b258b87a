"""A keyword that is removed from one of a picture's sources goes, whichever others repeat it.

Programs edit either the sidecar or the original, and leave the copy in the other. Neither list can
be taken for the whole truth, as one that never had a keyword says nothing against it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from core.facts.record import Facts

ListedBy = Mapping[str, list[str]]
"""For each keyword, case folded, that several sources have listed: the kinds of those."""


class Withdrawal(NamedTuple):
    keywords: set[str]
    """Case folded."""
    listed_by: ListedBy
    """For the next time."""


def withdrawn(sources: Iterable[tuple[str, Facts]], before: ListedBy) -> Withdrawal:
    """A keyword is back once any source gains it, or the one that dropped it is gone."""
    kinds, listing = set[str](), defaultdict[str, set[str]](set)
    for kind, facts in sources:
        kinds.add(kind)
        for keyword in facts.keywords:
            listing[keyword.casefold()].add(kind)
    gone, listed_by = set(), {}
    for keyword, now in listing.items():
        ever = kinds.intersection(before.get(keyword, ()))
        if now < ever:
            gone.add(keyword)
        if len(kept := ever if now < ever else now) > 1:
            listed_by[keyword] = sorted(kept)
    return Withdrawal(gone, listed_by)
