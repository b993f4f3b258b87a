"""Pictures to the features that a collection stores, and those to codes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.descriptors.descriptor import Descriptor, default_descriptor
from core.descriptors.local_encoding import over_regions
from core.errors import InputError
from core.features.catalog import feature_mean, load_extractor
from core.features.extractor import Features

Prepared = NDArray[np.generic]
Stored = NDArray[np.float16]
"""`[n, regions * D]`: the features of each region, the whole picture first."""


class Encoder:
    """A descriptor together with the extractor that it was made for."""

    def __init__(self, descriptor: Descriptor, models: Path | None = None) -> None:
        extractor = load_extractor(descriptor.features, models)
        if extractor.fingerprint != descriptor.fingerprint:
            raise InputError(
                f"the descriptor was made for {descriptor.features} features "
                f"{descriptor.fingerprint}, but the installed ones are {extractor.fingerprint}"
            )
        if sum(extractor.channels) != descriptor.dimensions:
            raise InputError(
                f"the descriptor takes {descriptor.dimensions} features, "
                f"but {descriptor.features} gives {sum(extractor.channels)}"
            )
        self.descriptor = descriptor
        self.extractor = over_regions(extractor, descriptor.layout)

    @classmethod
    def default(cls, features_name: str, models: Path | None = None) -> "Encoder":
        extractor = load_extractor(features_name, models)
        return cls(default_descriptor(extractor, feature_mean(features_name)), models)

    @property
    def min_side(self) -> int:
        return self.extractor.side

    def prepare(self, image: Image.Image) -> Prepared:
        """The work on one picture that any thread may do."""
        return self.extractor.prepare(image)

    def extract(self, prepared: Sequence[Prepared]) -> Stored:
        return self.extractor.extract(prepared).astype(np.float16)

    def codes(self, stored: Stored) -> NDArray[np.uint8]:
        """Packed codes, in little bit order. Needs no model."""
        return np.packbits(self.descriptor.binary(stored), axis=1, bitorder="little")

    def reuses(self, other: Descriptor) -> bool:
        """Whether `codes` can take what an encoder of `other` stored."""
        mine = self.descriptor
        return mine.fingerprint == other.fingerprint and mine.layout.starts(other.layout)

    def query_features(self, stored: Stored) -> Features | None:
        """Features to rescore with; none if that would discard what the regions found."""
        if self.descriptor.layout.regions > 1:
            return None
        return stored[:, : self.descriptor.dimensions].astype(np.float32)
