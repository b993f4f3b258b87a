"""How like its nearest example each result is."""

from functools import cached_property

import numpy as np

from core.query.corpus import Corpus
from core.query.question import Query, sorted_ids
from core.query.vectors import Examples, Numbers, Scored, Scores, cosines, unit


class Similarity:
    """Cosines of the features, or of the codes where there are none.

    A whole example is compared with a result's whole, and a crop with the part that matched.
    """

    def __init__(self, query: Query, corpus: Corpus) -> None:
        self._query, self._corpus = query, corpus

    def of(self, found: Scored) -> Scores:
        """-1 for a query without examples."""
        wholes = self._nearest(
            self._wholes, found, self._corpus.pictures.numbering.wholes(found.vectors)
        )
        return np.maximum(wholes, self._nearest(self._query.positive_crops, found, found.vectors))

    @cached_property
    def _wholes(self) -> Examples:
        stored = self._corpus.examples(sorted_ids(self._query.positives))
        return stored.joined(self._query.positive_examples)

    def _nearest(self, examples: Examples | None, found: Scored, vectors: Numbers) -> Scores:
        if not (examples and len(found.ids)):
            return np.full(len(found.ids), -1.0)
        pictures = self._corpus.pictures
        features = None if examples.features is None else pictures.features(found.ids, vectors)
        if features is None or examples.features is None:
            alike = cosines(pictures.codes(found.ids, vectors), examples.codes, self._corpus.bits)
        else:
            # Row by row, so that a result's own similarity, given as the least, lets it in.
            alike = np.vecdot(unit(features)[:, None], unit(examples.features))
        return np.asarray(alike.max(axis=1).clip(-1, 1), float)
