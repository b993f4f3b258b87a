"""A second, finer model that reorders the best results of the scan."""

from dataclasses import dataclass

import numpy as np

from core.kernel_ridge import kernel_matrix, ridge_coefficients
from core.query.svm import Costs, svm_coefficients
from core.query.tuning import Tuning
from core.query.vectors import Examples, Scores, Vectors, signs, unit


@dataclass(frozen=True, eq=False)
class Space:
    """Where the second model works: unit vectors about the centre of the features or the codes."""

    on_features: bool
    centre: Vectors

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
    sharpness: Vectors | float
    """One for all the rows, or one for each."""

    @classmethod
    def fit(
        cls, rows: Vectors, positives: int, costs: Costs, prior: Vectors, tuning: Tuning
    ) -> "Model":
        """The first `positives` rows match and the rest do not. The model adds to `prior`."""
        if tuning.rescorer == "svm":
            linear = prior + svm_coefficients(rows @ rows.T, positives, costs) @ rows
            return cls(linear, rows[:0], prior[:0], tuning.sharpness)
        # Targets of 1 and 0: a picture that is like no example is taken for no match.
        targets = (np.arange(len(rows)) < positives) - rows @ prior
        gram = _kernel(rows, rows, tuning.sharpness)
        coefficients = ridge_coefficients(gram, tuning.ridge / costs, targets)
        return cls(prior, rows, coefficients, tuning.sharpness)

    def favouring(self, examples: Vectors, tuning: Tuning) -> "Model":
        """With a narrow peak on each example. Else a more typical picture can outrank its copy."""
        ones = np.ones(len(examples), np.float32)
        own = np.full(len(self.rows), self.sharpness, np.float32)
        return Model(
            self.linear,
            np.vstack([self.rows, examples]),
            np.concatenate([self.coefficients, tuning.copy_bonus * ones]),
            np.concatenate([own, tuning.copy_sharpness * ones]),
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
        return traded(outputs, self.outputs, self.scores, scan_scores)


def exchange(outputs: Scores, scores: Scores) -> tuple[Scores, Scores]:
    """A table that gives the n-th highest output the n-th of the `scores`, which descend."""
    levels, places = np.unique(np.sort(outputs), return_index=True)
    return levels, scores[::-1][places]


def traded(outputs: Scores, levels: Scores, given: Scores, own: Scores) -> Scores:
    scores = np.interp(outputs, levels, given)
    # A later picture may be better than any seen in training, when none of those matched.
    return np.where(outputs > levels[-1], np.maximum(scores, own), scores)


def _kernel(left: Vectors, right: Vectors, sharpness: Vectors | float) -> Vectors:
    return kernel_matrix("exponential", left, right, np.asarray(2 / sharpness, np.float32))
