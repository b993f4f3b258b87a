"""What is to be outlined: words, examples, and the boxes that people have drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from core.ensemble import Array
from core.features.runtime import unit_rows
from core.outlines.geometry import coverage
from core.outlines.patches import Patches

MOST_TAUGHT = 24
"""Pictures. Each costs a pass through the model, and more add little."""

_RIDGE = 0.03
_NAMES_SHARPNESS = 50


class Lesson(NamedTuple):
    """What people's boxes teach."""

    pictures: int
    weights: Array
    """A ridge regression of whether a patch lies in a box."""
    bias: float
    vectors: Array
    """Of each box."""
    sizes: Array
    """Their logarithms of width and height."""

    @classmethod
    def of(cls, taught: Sequence[tuple[Patches, Array]]) -> "Lesson":
        covers = [coverage(boxes, patches.side) for patches, boxes in taught]
        inside = [each.max(axis=0) / each.max() for each in covers]
        # Each picture's two sides weigh the same, or a small thing would teach nothing.
        weights = np.concatenate([y / y.sum() + (1 - y) / (len(y) - y.sum() + 8) for y in inside])
        rows = np.concatenate([patches.vectors for patches, _ in taught], dtype=np.float32)
        targets, mean = np.concatenate(inside), weights @ rows / weights.sum()
        centred = (rows - mean) * np.sqrt(weights)[:, None]
        products = centred.T @ centred + np.eye(len(mean), dtype=np.float32) * _RIDGE
        slopes = np.linalg.solve(products, (targets * np.sqrt(weights)) @ centred)
        bias = float(weights @ targets / weights.sum() - mean @ slopes)
        vectors = [
            patches.pooled(cover) for (patches, _), cover in zip(taught, covers, strict=True)
        ]
        boxes = np.concatenate([boxes for _, boxes in taught])
        return cls(
            len(taught), slopes, bias, np.vstack(vectors), np.log(boxes[:, 2:] - boxes[:, :2])
        )

    def scores(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.weights + np.float32(self.bias))


class Target(NamedTuple):
    direction: Array
    """Among the model's features: the words' vector, or what examples have taught."""
    names: Array | None = None
    """Everyday words, which are the rivals of a direction that is words."""
    lesson: Lesson | None = None

    def scores(self, vectors: Array) -> Array:
        # Boxes say where far better than whole examples do.
        direction = self.lesson.weights if self.lesson and self.names is None else self.direction
        return np.asarray(vectors @ unit_rows(direction))

    def by_words(self, vectors: Array) -> tuple[Array, Array]:
        """Their cosines, and how far those lead the everyday words'. Zeros if there are no words.

        Unlike other scores, these have one scale for all queries.
        """
        if self.names is None:
            return np.zeros(len(vectors), np.float32), np.zeros(len(vectors), np.float32)
        scores = self.scores(vectors)
        rivals = logsumexp(_NAMES_SHARPNESS * (vectors @ self.names.T), axis=1) / _NAMES_SHARPNESS
        return scores, scores - rivals

    def by_lesson(self, vectors: Array) -> Array:
        return self.lesson.scores(vectors) if self.lesson else np.zeros(len(vectors), np.float32)

    @property
    def kind(self) -> tuple[bool, bool, float]:
        taught = self.lesson.pictures if self.lesson else 0
        return self.names is not None, bool(taught), float(np.log1p(taught))
