"""The labelled features that a descriptor is learned from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core.datasets import Labels, places_in_class
from core.descriptors.descriptor import Descriptor, Matrix
from core.features.extractor import Extractor, Features

MAX_COMPONENTS = 1024


@dataclass(frozen=True, eq=False)
class Basis:
    extractor: Extractor
    features: Features
    labels: Labels
    classes: tuple[str, ...]
    seed: int = 0

    def random(self) -> np.random.Generator:
        """A fresh stream, so that no learner's result depends on which ran before it."""
        return np.random.default_rng(self.seed)

    @property
    def members(self) -> NDArray[np.bool_]:
        """`[n, classes]`"""
        return np.asarray(self.labels[:, None] == np.arange(len(self.classes)))

    @cached_property
    def mean(self) -> Features:
        return np.asarray(self.features.mean(0, dtype=np.float64), np.float32)

    @cached_property
    def principal(self) -> tuple[Matrix, Features]:
        """The principal axes `[D, d]`, and each row's coordinates on them `[n, d]`."""
        from sklearn.utils.extmath import randomized_svd  # Slow to import.

        centred = self.features - self.mean
        count = min(MAX_COMPONENTS, len(centred) - 1, centred.shape[1])
        axes = randomized_svd(centred, count, n_iter=2, random_state=self.seed)[2].T
        return axes, centred @ axes

    def validation(self) -> NDArray[np.bool_]:
        """Marks a fifth of each class, and at least one picture."""
        return np.asarray(places_in_class(self.labels, self.random()) % 5 == 0)

    def descriptor(self, method: str, matrix: Matrix) -> Descriptor:
        return Descriptor(self.extractor.name, self.extractor.fingerprint, method, matrix)
