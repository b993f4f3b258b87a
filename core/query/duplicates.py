"""Copies in a ranking. `core.copies` has decided from their pixels which pictures those are."""

import numpy as np
from numpy.typing import NDArray

from core.query.classifier import Classifier
from core.query.corpus import Corpus
from core.query.question import Query
from core.query.vectors import Ids, Scored, among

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


def own_copies_first(found: Scored, query: Query, classifier: Classifier) -> Scored:
    """The examples' copies lead, and are matches, however far down the model had put them."""
    own = np.array(query.own_copies, np.int64)
    if not len(own := query.within_filter(own[~among(own, query.marked)])):
        return found
    return led_by(Scored(own, np.zeros(len(own)), np.zeros_like(own)), found, classifier.cutoff)


def led_by(leading: Scored, found: Scored, least: float) -> Scored:
    """The leaders take one score, just over `least` and over all the others."""
    if not len(leading.ids):
        return found
    best = np.nextafter(found.scores.max(initial=least), np.inf)
    leading = leading._replace(scores=np.full(len(leading.ids), best))
    return leading.joined(found.take(~among(found.ids, leading.ids)))


def best_of_each(ranking: Scored, groups: NDArray[np.uint64]) -> Scored:
    """A picture that is newer than `groups` is in none."""
    numbers = np.where(ranking.ids < len(groups), groups.take(ranking.ids, mode="clip"), 0)
    kept = numbers == 0
    kept[np.unique(numbers, return_index=True)[1]] = True
    return ranking.take(kept)
