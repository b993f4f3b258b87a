"""Clusters of like pictures in a sample of codes, and names for them."""

from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.features.names import Names, listed_words
from core.query.corpus import Corpus
from core.query.sharing import fitting_words
from core.query.vectors import Codes, Ids, Vectors, cosines, directions, unit

SAMPLE = 3000
MOST_THEMES = 100
_PICTURES_IN_FIRST_CUT = 5  # At least, on average.
_SAME_THEME = 0.58  # The cosine between two clusters' centres.
_NAMED_BY = 64  # Pictures of a theme, at most.
_SURE_FIT = 0.28
_APART = 0.07  # By how much better a second word fits a theme than its namesake.

Rows = NDArray[np.intp]


class Centres(NamedTuple):
    """A picture belongs to the one that it is most like. As codes, they sort a million quickly."""

    codes: Codes
    usual: Vectors
    """The cosine of each with the average picture."""

    @classmethod
    def of(cls, codes: Codes, bits: int, groups: list[Rows]) -> "Centres":
        every = directions(codes, bits)
        mean = every.sum(axis=0) / max(len(every), 1)
        sums = np.array([(every[rows] - mean).sum(axis=0) for rows in groups])
        centres = np.packbits(sums > 0, axis=1, bitorder="little")
        usual = np.where(list(map(len, groups)), directions(centres, bits) @ mean, np.inf)
        return cls(centres, usual.astype(np.float32))

    def likeness(self, codes: Codes, bits: int) -> Vectors:
        return cosines(codes, self.codes, bits) - self.usual


def themes_of(ids: Ids, corpus: Corpus) -> tuple[Centres, list[Ids]]:
    """Centres, and these pictures by centre: the largest first, and in each the most typical."""
    codes = corpus.pictures.codes(ids, np.zeros_like(ids))
    by_content = np.lexsort(codes.T)  # So that the order in which they came does not count.
    ids, codes = ids[by_content], codes[by_content]
    centres = Centres.of(codes, corpus.bits, _clusters(directions(codes, corpus.bits)))
    likeness = centres.likeness(codes, corpus.bits)
    typical_first = np.argsort(-likeness.max(axis=1), stable=True)
    ids, nearest = ids[typical_first], likeness.argmax(axis=1)[typical_first]
    used, sizes = np.unique(nearest, return_counts=True)
    used = used[np.argsort(-sizes, stable=True)]
    return Centres(centres.codes[used], centres.usual[used]), [ids[nearest == n] for n in used]


def _clusters(every: Vectors) -> list[Rows]:
    """It cuts too finely by Ward's method, and then joins the clusters whose centres are near."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.utils.extmath import randomized_svd

    if len(every) < 2:
        return [np.arange(1)]
    points = unit(every - every.mean(axis=0))
    left, strengths, _ = randomized_svd(points, min(128, *points.shape), random_state=0)
    cuts = min(max(len(points) // _PICTURES_IN_FIRST_CUT, 2), MOST_THEMES)
    labels = fcluster(linkage(unit(left * strengths), "ward"), cuts, "maxclust")
    return _joined(points, [np.flatnonzero(labels == each) for each in np.unique(labels)])


def _joined(points: Vectors, groups: list[Rows]) -> list[Rows]:
    sums = np.array([points[rows].sum(axis=0) for rows in groups])
    while len(groups) > 1:
        sizes = np.array([len(rows) for rows in groups])
        alike = sums @ sums.T / np.outer(sizes, sizes)
        # Without each picture's likeness to itself, which would keep small clusters apart.
        within = ((alike.diagonal() * sizes - 1) / np.maximum(sizes - 1, 1)).clip(0.05)
        within[sizes == 1] = 1
        cosines = np.triu(alike / np.sqrt(np.outer(within, within)), 1)
        one, other = np.unravel_index(cosines.argmax(), cosines.shape)
        if cosines[one, other] < _SAME_THEME:
            break
        groups[one] = np.r_[groups[one], groups.pop(other)]
        sums[one] += sums[other]
        sums = np.delete(sums, other, axis=0)
    return groups


def labels_of(themes: list[Ids], corpus: Corpus, names: Names) -> list[str]:
    """Where a larger theme has taken its word, a theme adds the word that sets it apart."""
    labelled: dict[str, dict[str, float]] = {}
    about_people = listed_words("People")
    for ids in themes:
        # Not against the collection's own levels: among nothing but dogs, these are still dogs.
        fits, shared, *_ = fitting_words(
            corpus.pictures.bags(ids).thinned(_NAMED_BY), corpus, names
        )
        best, *others = fits
        # The model has no strong word for people as such, and guesses at their occasion.
        if fits[best] < _SURE_FIT and best in about_people:
            best, others = "people", list(fits)
        taken = labelled.get(best, {})
        apart = (w for w in others if w in shared and fits[w] - taken.get(w, 0) > _APART)
        numbered = (f"{best} {number}" for number in count(2))
        choices = chain([best], (f"{best}, {word}" for word in apart), numbered)
        labelled[next(each for each in choices if each not in labelled)] = fits
    return list(labelled)
