"""SAM 2.1 tiny, which says how far an object reaches from a point on it or a box round it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.features.built import Tower
from core.features.extractor import Features
from core.features.weights import SAM, SAM_SIDE

_PADDING, _ON_OBJECT, _TOP_LEFT, _BOTTOM_RIGHT = range(4)
_PROMPTS_AT_ONCE = 4  # More would outgrow the processor's cache.


class Embedding(NamedTuple):
    """A picture's maps at a quarter, an eighth and a sixteenth of its side: 1.6 MB."""

    quarter: NDArray[np.float16]
    eighth: NDArray[np.float16]
    coarse: NDArray[np.float16]


class Masks(NamedTuple):
    """Four for each prompt. The first is meant for a box, and the rest are choices for a point."""

    logits: Features
    """`[prompts, 4, side, side]`, over the whole picture."""
    quality: Features
    """`[prompts, 4]`: the overlap with the true mask that the model expects."""


class Sam:
    """Cheap to make; it is downloaded and loaded on first use. Safe from any thread."""

    side = SAM_SIDE

    def __init__(self, models: Path) -> None:
        self._encoder = Tower(SAM, "sam", models)
        self._decoder = Tower(SAM, "sam-masks", models)

    def load(self) -> None:
        self._encoder.load()
        self._decoder.load()

    def embed(self, image: Image.Image) -> Embedding:
        pixels = np.asarray(image.resize((SAM_SIDE, SAM_SIDE), Image.Resampling.BILINEAR))
        return Embedding._make(m.astype(np.float16) for m in self._encoder.run_all(pixels[None]))

    def at_points(self, embedding: Embedding, points: Features) -> Masks:
        """`points` is `[n, 2]`: x and y, as fractions."""
        return self._masks(embedding, points[:, None], [_ON_OBJECT])

    def in_boxes(self, embedding: Embedding, boxes: Features) -> Masks:
        return self._masks(embedding, boxes.reshape(-1, 2, 2), [_TOP_LEFT, _BOTTOM_RIGHT])

    def _masks(self, embedding: Embedding, points: Features, kinds: list[int]) -> Masks:
        padded = np.pad(points.astype(np.float32), ((0, 0), (0, 1), (0, 0)))
        batches = np.split(padded, range(_PROMPTS_AT_ONCE, len(padded), _PROMPTS_AT_ONCE))
        outputs = [
            self._decoder.run_all(*embedding, batch, np.array([[*kinds, _PADDING]] * len(batch)))
            for batch in batches
        ]
        return Masks._make(map(np.concatenate, zip(*outputs, strict=True)))
