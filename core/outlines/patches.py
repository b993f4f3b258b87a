"""A picture as a grid of vectors that words and examples can be compared with."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.ensemble import Array
from core.features.pretrained import PretrainedFeatures
from core.features.runtime import unit_rows
from core.outlines.geometry import nearness


class Patches(NamedTuple):
    """One pass through the collection's model: 0.7 MB."""

    model: PretrainedFeatures
    raw: NDArray[np.float16]
    likeness: NDArray[np.float16]
    """`[patches, patches]`, in what sets each apart from the rest of the picture."""
    vectors: NDArray[np.float16]
    """Each patch pooled with the like ones near it, since alone it is noisy."""

    @classmethod
    def of(cls, model: PretrainedFeatures, image: Image.Image) -> "Patches":
        return cls.from_raw(model, model.patches(model.prepare(image)))

    @classmethod
    def from_raw(cls, model: PretrainedFeatures, raw: Array) -> "Patches":
        features = raw[:, : model.channels[0]]
        apart = unit_rows(features - features.mean(axis=0))
        likeness = apart @ apart.T
        masks = np.exp(6 * (likeness - 1)) * nearness(len(raw), 0.21)
        vectors = unit_rows(model.pooled(raw, masks) - model.centre)
        return cls(model, *(each.astype(np.float16) for each in (raw, likeness, vectors)))

    @property
    def side(self) -> int:
        return math.isqrt(len(self.raw))

    def pooled(self, masks: Array) -> Array:
        """A unit vector for each row of weights."""
        masks = masks / masks.max(axis=1, keepdims=True)
        return unit_rows(self.model.pooled(self.raw.astype(np.float32), masks) - self.model.centre)
