"""The two finer models that reorder the scan's best results: a rescorer, and then a spreader."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from core.query.classifier import ROWS_AT_ONCE, Classifier
from core.query.corpus import Corpus
from core.query.spreading import link, train_spreader
from core.query.training import train_rescorer
from core.query.training_set import TrainingSet
from core.query.tuning import Tuning
from core.query.vectors import Ids, Scored


def train_on(
    found: Scored,
    classifier: Classifier,
    examples: TrainingSet,
    marked: Ids,
    corpus: Corpus,
    tuning: Tuning,
) -> tuple[Classifier, Scored]:
    """The classifier with both models, trained on the scan's best, and `found` in their order."""
    gate, best = _best(found, tuning.candidates)
    if len(best.ids) < 2:
        return classifier, found
    wider_gate, wider = _best(found, max(tuning.spread_among, tuning.candidates))
    features = examples.has_features
    # Finding neighbours takes as long as training the rescorer, and needs nothing of it.
    with ThreadPoolExecutor(1) as beside:
        linking = None
        if corpus.bits >= tuning.least_bits_to_spread:
            linking = beside.submit(link, examples, corpus.codes(wider.ids, wider.vectors), tuning)
        candidates = corpus.examples(best.ids, best.vectors, features=features)
        background = corpus.background(tuning.rescoring_background, marked, features=features)
        rescorer, scores = train_rescorer(
            examples, classifier, candidates, best.scores, gate, background, tuning
        )
    spreader, scores = None, np.concatenate([scores, wider.scores[len(scores) :]])
    if linking:
        spreader, scores = train_spreader(examples, linking.result(), scores, wider_gate, tuning)
    found = _reordered(found, wider._replace(scores=scores))
    return replace(classifier, rescorer=rescorer, spreader=spreader), found


def rescore(found: Scored, classifier: Classifier, corpus: Corpus) -> Scored:
    """`found` in the order of a classifier that is trained already."""
    if (rescorer := classifier.rescorer) is not None:
        ids, scores, vectors = best = found.take(found.scores > rescorer.gate)
        for start in range(0, len(ids), ROWS_AT_ONCE):
            rows, features = slice(start, start + ROWS_AT_ONCE), rescorer.space.on_features
            candidates = corpus.examples(ids[rows], vectors[rows], features=features)
            scores[rows] = rescorer.rescore(candidates, scores[rows])
        found = _reordered(found, best)
    if (spreader := classifier.spreader) is not None:
        best = found.take(found.scores > spreader.gate)
        scores = spreader.rescore(corpus.codes(best.ids, best.vectors), best.scores)
        found = _reordered(found, best._replace(scores=scores))
    return found


def _best(found: Scored, most: int) -> tuple[float, Scored]:
    """A score that no more than so many pass, and those that do."""
    scores = found.scores
    gate = float(scores[most] if len(scores) > most else scores.min(initial=1) - 1e-6)
    return gate, found.take(scores > gate)


def _reordered(found: Scored, rescored: Scored) -> Scored:
    """`found`, whose first pictures have new scores."""
    order = np.lexsort((rescored.ids, -rescored.scores))
    return rescored.take(order).joined(found.take(slice(len(order), None)))
