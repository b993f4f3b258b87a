"""What a classifier finds in a corpus: the best, all the matches, and what to ask about."""

import numpy as np

from core.query.classifier import ROWS_AT_ONCE, Classifier
from core.query.corpus import Corpus, Ids, Scores, signs
from core.query.rescoring import HEAD

_CANDIDATES_A_SUGGESTION = 3
# In cosines: how much more like those chosen the nearest candidate may be than the farthest.
_NEARNESS = 0.2


def rank(classifier: Classifier, corpus: Corpus, count: int) -> tuple[Ids, Scores]:
    """The start of one fixed order, whatever the count: best first, and equal scores by id."""
    if classifier.rescorer is None:
        return corpus.top_k(classifier.weights, count)
    depth = max(count, HEAD + 1)
    ids, scores = corpus.top_k(classifier.weights, depth)
    if len(ids) == depth and scores[-1] > classifier.rescorer.gate:
        # The collection has grown since training, and all that passes the gate must be rescored.
        ids, scores = corpus.above(classifier.weights, classifier.rescorer.gate)
    ids, scores = _rescored(classifier, corpus, ids, scores)
    return ids[:count], scores[:count]


def matches(classifier: Classifier, corpus: Corpus) -> tuple[Ids, Scores]:
    """All the estimated matches, however many: the start of the same order."""
    lowest = classifier.cutoff
    if classifier.rescorer is not None:
        lowest = min(lowest, classifier.rescorer.gate)
    ids, scores = _rescored(classifier, corpus, *corpus.above(classifier.weights, lowest))
    return ids[scores > classifier.cutoff], scores[scores > classifier.cutoff]


def suggest(classifier: Classifier, corpus: Corpus, count: int) -> Ids:
    """The pictures whose judgement would teach most: near the cut-off, and unlike each other."""
    pool = _CANDIDATES_A_SUGGESTION * count
    ids, scores = rank(classifier, corpus, max(HEAD, pool))
    if len(ids) >= HEAD and scores[-1] > classifier.cutoff:
        ids, scores = matches(classifier, corpus)
    ids = ids[np.argsort(abs(scores - classifier.cutoff), kind="stable")[:pool]]
    vectors = signs(corpus.codes(ids), corpus.bits, corpus.bits**-0.5)
    likeness, farness = np.zeros(len(ids)), np.linspace(0, _NEARNESS, len(ids))
    chosen: list[int] = []
    for _ in range(min(count, len(ids))):
        chosen.append(int(np.argmin(likeness + farness)))
        likeness = np.maximum(likeness, vectors @ vectors[chosen[-1]])
        likeness[chosen] = np.inf
    return ids[chosen]


def _rescored(
    classifier: Classifier, corpus: Corpus, ids: Ids, scores: Scores
) -> tuple[Ids, Scores]:
    """A ranking by the scan, with those above the gate in their final order."""
    if (rescorer := classifier.rescorer) is None:
        return ids, scores
    head = int((scores > rescorer.gate).sum())
    ids, scores = ids.copy(), scores.copy()
    known = classifier.rescored
    if known and np.array_equal((known.ids, known.scan_scores), (ids[:head], scores[:head])):
        scores[:head] = known.scores
    else:
        for start in range(0, head, ROWS_AT_ONCE):
            rows = slice(start, min(head, start + ROWS_AT_ONCE))
            scores[rows] = rescorer.rescore(rescorer.space.fetch(corpus, ids[rows]), scores[rows])
    order = np.lexsort((ids[:head], -scores[:head]))
    ids[:head], scores[:head] = ids[order], scores[order]
    return ids, scores
