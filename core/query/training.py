"""Trains a query's classifier."""

import numpy as np

from core.descriptor import Descriptor
from core.errors import InputError
from core.query.classifier import Classifier
from core.query.corpus import Corpus, Query, signs, unit


def warm_up() -> None:
    """Call once in a process that serves queries; it holds BLAS to one thread from then on."""
    import sklearn.svm  # noqa: F401
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")


def train(query: Query, corpus: Corpus, descriptor: Descriptor | None) -> Classifier:
    from sklearn.svm import SVC

    if not len(query.positives) and query.text is None:
        raise InputError("a query needs words or at least one positive example")
    positives = unit(signs(query.positives.codes, corpus.bits))
    if query.text is not None and descriptor is not None:
        positives = np.vstack([positives, unit(descriptor.direction(query.text))])
    others = np.vstack([query.negatives.codes, corpus.codes(corpus.background(300))])
    negatives = unit(signs(others, corpus.bits)) if len(others) else 0 * positives[:1]
    rows = np.vstack([positives, negatives])
    labels = np.arange(len(rows)) < len(positives)
    shares = np.where(labels, 3 / len(positives), 3 / len(negatives))
    svm = SVC(kernel="precomputed").fit(rows @ rows.T, labels, shares)
    weights = svm.dual_coef_[0] @ rows[svm.support_] / corpus.bits**0.5
    return Classifier(weights.astype(np.float32), -float(svm.intercept_[0]))
