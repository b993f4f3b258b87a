"""A keyword that is removed from one of a picture's sources goes, whichever others repeat it.

Programs edit either the sidecar or the original, and leave the copy in the other. Neither list can
be taken for the whole truth, as one that never had a keyword says nothing against it.

The lists within a sidecar count as sources too. Immich edits only digiKam's, and Lightroom all but
that one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from core.facts.values import Facts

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
        for source, keywords in _listings(kind, facts):
            kinds.add(source)
            for keyword in keywords:
                listing[keyword.casefold()].add(source)
    gone, listed_by = set(), {}
    for keyword, now in listing.items():
        ever = kinds.intersection(before.get(keyword, ()))
        is_gone = bool(ever - now) and all(each in ever or _file(each) != each for each in now)
        if is_gone:
            gone.add(keyword)
        # A file that has dropped it altogether brings it back in any one of its lists.
        kept = {each for each in ever if _file(each) in {each, *now}} if is_gone else now
        if len(kept) > 1:
            listed_by[keyword] = sorted(kept)
    return Withdrawal(gone, listed_by)


def _listings(kind: str, facts: Facts) -> Iterator[tuple[str, Iterable[str]]]:
    yield kind, facts.keywords
    lists = facts.lists or {}
    # Immich starts digiKam's list from Lightroom's, and never reads the flat one.
    views = {"flat": lists.get("flat"), "tree": lists.get("digikam", lists.get("lightroom"))}
    for view, entries in views.items():
        if entries is not None:
            listed = _levels("|".join(entries))
            yield f"{kind} {view}", [each for each in facts.keywords if _levels(each) <= listed]


def _file(source: str) -> str:
    return source.partition(" ")[0]


def _levels(text: str) -> set[str]:
    return {level.strip() for level in re.split("[|/]", text.casefold())}
