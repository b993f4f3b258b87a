"""A second, finer model that reorders the best results of the scan."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.query.corpus import Corpus, Examples, Ids, Scores, Vectors, signs, unit
from core.query.svm import Costs, fit_svm

Method = Literal["ridge", "svm"]

HEAD = 200
"""How many results are rescored."""

_SHARPNESS = 2.0
_RIDGE = 0.125
_COPY_BONUS = 4.0  # Beyond the span of any output.
_COPY_SHARPNESS = 4000.0  # At a cosine of 0.998, a thousandth of the bonus is left.


@dataclass(frozen=True, eq=False)
class Space:
    """Where the second model works: unit vectors about the centre of the features or the codes."""

    on_features: bool
    centre: Vectors

    def fetch(self, corpus: Corpus, ids: Ids) -> Examples:
        return corpus.examples(ids) if self.on_features else Examples(corpus.codes(ids))

    def covers(self, examples: Examples) -> bool:
        return not (self.on_features and len(examples) and examples.features is None)

    def place(self, examples: Examples) -> Vectors:
        if not len(examples):
            return np.empty((0, len(self.centre)), np.float32)
        if not self.on_features:
            return unit(signs(examples.codes, len(self.centre)) - self.centre)
        assert examples.features is not None
        return unit(examples.features - self.centre)


@dataclass(frozen=True, eq=False)
class Model:
    """A linear function plus a weighted sum of Gaussian kernels, on unit vectors."""

    linear: Vectors
    rows: Vectors
    coefficients: Vectors
    sharpness: Vectors | float = _SHARPNESS
    """One for all the rows, or one for each."""

    @classmethod
    def fit(
        cls, method: Method, rows: Vectors, positives: int, costs: Costs, prior: Vectors
    ) -> "Model":
        """The first `positives` rows match and the rest do not. The model adds to `prior`."""
        if method == "svm":
            return cls(prior + fit_svm(rows, positives, costs) @ rows, rows[:0], prior[:0])
        from scipy.linalg import cho_factor, cho_solve

        gram = _kernel(rows, rows, _SHARPNESS)
        gram[np.diag_indices_from(gram)] += _RIDGE / costs
        # Targets of 1 and 0: a picture that is like no example is taken for no match.
        targets = (np.arange(len(rows)) < positives) - rows @ prior
        factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        return cls(prior, rows, cho_solve(factor, targets.astype(np.float32), check_finite=False))

    def putting_first(self, examples: Vectors) -> "Model":
        """With a narrow peak on each example. Else a more typical picture can outrank its copy."""
        ones = np.ones(len(examples), np.float32)
        own = np.full(len(self.rows), self.sharpness, np.float32)
        return Model(
            self.linear,
            np.vstack([self.rows, examples]),
            np.concatenate([self.coefficients, _COPY_BONUS * ones]),
            np.concatenate([own, _COPY_SHARPNESS * ones]),
        )

    def predict(self, vectors: Vectors) -> Scores:
        kernels = _kernel(vectors, self.rows, self.sharpness)
        return (vectors @ self.linear + kernels @ self.coefficients).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Rescorer:
    """Gives new scores to the pictures whose scan score is above `gate`.

    The model's n-th highest output in training is mapped to the n-th highest scan score. So the
    rescored pictures trade scores among themselves: they stay above the gate, and one cut-off
    serves both sides of it.
    """

    gate: float
    space: Space
    model: Model
    outputs: Scores
    scores: Scores

    def rescore(self, examples: Examples, scan_scores: Scores) -> Scores:
        if not self.space.covers(examples):
            return scan_scores
        outputs = self.model.predict(self.space.place(examples))
        scores = np.interp(outputs, self.outputs, self.scores)
        # A later picture may be better than any seen in training, when none of those matched.
        return np.where(outputs > self.outputs[-1], np.maximum(scores, scan_scores), scores)


def _kernel(left: Vectors, right: Vectors, sharpness: Vectors | float) -> Vectors:
    return np.asarray(np.exp(sharpness * (left @ right.T - 1)))
