"""Copies in a ranking. `core.copies` has decided from their pixels which pictures those are."""

import numpy as np
from numpy.typing import NDArray

from core.query.corpus import Corpus
from core.query.vectors import Ids, Scored

Duplicates = dict[int, list[int]]
"""For each result that has any, the ids folded into it."""


def fold(ranking: Scored, corpus: Corpus) -> tuple[Scored, Duplicates]:
    """The ranking with only the first copy of each picture."""
    into = leaders(ranking.ids, corpus)
    leads = into == ranking.ids
    duplicates = Duplicates()
    for copy, first in zip(ranking.ids[~leads].tolist(), into[~leads].tolist(), strict=True):
        duplicates.setdefault(first, []).append(copy)
    return ranking.take(leads), duplicates


def leaders(ids: Ids, corpus: Corpus) -> Ids:
    """For each id, the first of these that is a copy of it, or itself."""
    groups, firsts = corpus.groups(ids), dict[int, int]()
    into, rows = ids.copy(), np.isin(ids, list(groups))
    into[rows] = [firsts.setdefault(groups[each], each) for each in ids[rows].tolist()]
    return into


def best_of_each(ranking: Scored, groups: NDArray[np.uint64]) -> Scored:
    """A picture that is newer than `groups` is in none."""
    numbers = np.where(ranking.ids < len(groups), groups.take(ranking.ids, mode="clip"), 0)
    kept = numbers == 0
    kept[np.unique(numbers, return_index=True)[1]] = True
    return ranking.take(kept)
