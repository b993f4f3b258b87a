"""Pictures with their regions, computed once and kept in the cache of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.descriptors.frames import FrameFeatures
from core.features.cache import cached_features
from core.features.extractor import Extractor, Features
from core.features.pretrained import PretrainedFeatures


@dataclass(frozen=True)
class _Flattened:
    """An extractor whose vector is a picture's whole, its regions and their boxes, end to end."""

    base: PretrainedFeatures
    count: int

    @property
    def name(self) -> str:
        return self.base.name

    @property
    def fingerprint(self) -> str:
        return f"{self.base.fingerprint}-clusters1-{self.count}"

    @property
    def channels(self) -> tuple[int, ...]:
        [width] = self.base.channels
        return width, self.count * width, self.count * 4

    @property
    def side(self) -> int:
        return self.base.side

    def prepare(self, image: Image.Image) -> NDArray[np.generic]:
        return self.base.prepare(image)

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        found = self.base.regions(prepared, self.count)
        return np.array([np.concatenate(parts, axis=None) for parts in found], np.float32)


def cached_frames(extractor: Extractor, paths: Sequence[Path], regions: int) -> list[FrameFeatures]:
    assert isinstance(extractor, PretrainedFeatures)
    flat = _Flattened(extractor, regions)
    columns = np.split(cached_features(flat, paths), np.cumsum(flat.channels[:2]), axis=1)
    return [
        FrameFeatures.of(whole, features.reshape(regions, -1), boxes.reshape(regions, 4))
        for whole, features, boxes in zip(*columns, strict=True)
    ]
