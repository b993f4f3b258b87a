"""What a collection keeps of a still, or of one frame of a video."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from core.features.extractor import Features

Stored = NDArray[np.float16]
"""`[n, pieces * D]`: the features of each piece of a layout, the whole picture first."""
Quantised = NDArray[np.void]
"""For each region: its features in 8 bits, and the size of their step."""

# A region is compared with this share of its frame: what is round a thing says much about it.
_CONTEXT = 0.3


@dataclass(frozen=True, eq=False)
class FrameFeatures:
    whole: NDArray[np.float16]
    regions: Quantised
    boxes: NDArray[np.float16]

    @classmethod
    def of(
        cls, whole: Features | Stored, regions: Features, boxes: NDArray[np.floating]
    ) -> "FrameFeatures":
        quantised = np.empty(len(regions), region_type(len(whole)))
        quantised["step"] = np.maximum(abs(regions).max(axis=1), 1e-12) / 127
        quantised["levels"] = np.rint(regions / quantised["step"][:, None])
        return cls(whole.astype(np.float16), quantised, boxes.astype(np.float16))

    @classmethod
    def without_regions(cls, whole: Features | Stored) -> "FrameFeatures":
        return cls.of(whole, np.empty((0, len(whole)), np.float32), np.empty((0, 4), np.float32))

    @property
    def vectors(self) -> Features:
        """What its codes are made from."""
        return np.vstack([self.whole, restored(self.regions)])


@cache
def region_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("step", "<f4"), ("levels", "i1", (width,))])


def restored(regions: Quantised) -> Features:
    return np.asarray(regions["levels"] * regions["step"][:, None])


def in_context(regions: Quantised, wholes: Features) -> Features:
    """The features that a query sees of these regions, each beside the whole of its frame."""
    return (1 - _CONTEXT) * restored(regions) + _CONTEXT * wholes
