"""What other tools do with float features. Each scores every picture of a collection."""

import numpy as np

from core.query.training import BACKGROUND
from core.query.vectors import Ids, Vectors, unit
from lab.evaluation.labelled import Labelled

SVM_WEIGHTS = (1, 4, 16, 64)
"""Each side's total C. Evaluations report whichever does best."""


class FloatSearch:
    """Searches the features as the model gives them or, if `centred`, about their mean."""

    def __init__(self, pictures: Labelled, features: Vectors, *, centred: bool) -> None:
        self._pictures = pictures
        self._features = unit(features - features.mean(axis=0)) if centred else features

    def nearest(self, vector: Vectors) -> Vectors:
        return np.asarray(self._features @ vector)

    def mean_of(self, positives: Ids) -> Vectors:
        return self.nearest(self._features[positives - 1].mean(axis=0))

    def rocchio(self, positives: Ids, negatives: Ids) -> Vectors:
        away = self._features[negatives - 1].sum(axis=0) / max(len(negatives), 1)
        return self.nearest(2 * self._features[positives - 1].mean(axis=0) - away)

    def svm(self, positives: Ids, weight: float) -> Vectors:
        """Against the same background that likethese has, with as much weight on each side."""
        from sklearn.svm import SVC

        sample = self._pictures.corpus.sample.thinned(BACKGROUND).ids
        background = sample[~np.isin(sample, positives)]
        rows = self._features[np.concatenate([positives, background]) - 1]
        labels = np.arange(len(rows)) < len(positives)
        costs = weight / np.where(labels, len(positives), len(background))
        svm = SVC(kernel="precomputed").fit(rows @ rows.T, labels, costs)
        return self.nearest(svm.dual_coef_[0].astype(np.float32) @ rows[svm.support_])


def ranking(scores: Vectors, left_out: Ids) -> Ids:
    ids = np.argsort(-scores, kind="stable") + 1
    return ids[~np.isin(ids, left_out)]
