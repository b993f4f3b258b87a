"""What a classifier finds in a corpus."""

import numpy as np

from core.query.classifier import Classifier
from core.query.corpus import Corpus, Ids, Scores


def rank(classifier: Classifier, corpus: Corpus, count: int) -> tuple[Ids, Scores]:
    return corpus.top_k(classifier.weights, count)


def matches(classifier: Classifier, corpus: Corpus) -> tuple[Ids, Scores]:
    return corpus.above(classifier.weights, classifier.cutoff)


def suggest(classifier: Classifier, corpus: Corpus, count: int) -> Ids:
    ids, scores = rank(classifier, corpus, 200)
    return ids[np.argsort(abs(scores - classifier.cutoff), kind="stable")[:count]]
