"""A labelled collection in memory, which the engine searches as it does a served one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from core.datasets import Labels
from core.descriptors.descriptor import Descriptor
from core.descriptors.frames import FrameFeatures, Quantised, in_context, restored
from core.features.names import Names
from core.query.corpus import Corpus, SearchIndex
from core.query.tuning import TUNED, Tuning
from core.query.vectors import Codes, Ids, Numbers, Vectors


class FillableIndex(SearchIndex, Protocol):
    """The caller supplies the real index."""

    def add(self, ids: Ids, codes: Codes, counts: Numbers | None = None) -> None: ...


class _Regions(NamedTuple):
    """Each is `[pictures, regions, ...]`."""

    codes: Codes
    rounded: Quantised
    boxes: NDArray[np.float16]


@dataclass(frozen=True, eq=False)
class Labelled:
    """Row `i` of each array is the picture with id `i + 1`."""

    labels: Labels
    codes: Codes
    bits: int
    new_index: Callable[[int], FillableIndex]
    features: Vectors | None = None
    descriptor: Descriptor | None = None
    tuning: Tuning = TUNED
    regions: _Regions | None = None
    names: Names | None = None

    @classmethod
    def of(
        cls,
        labels: Labels,
        features: Vectors,
        descriptor: Descriptor,
        new_index: Callable[[int], FillableIndex],
    ) -> "Labelled":
        """`features` holds each piece's; as in the service, a query sees only wholes' features."""
        codes = np.packbits(descriptor.binary(features), axis=1, bitorder="little")
        whole = features if descriptor.layout.pieces == 1 else None
        return cls(labels, codes, descriptor.bits, new_index, whole, descriptor)

    def with_regions(self, frames: Sequence[FrameFeatures]) -> "Labelled":
        assert self.descriptor
        bits = (self.descriptor.binary(restored(frame.regions)) for frame in frames)
        codes = np.stack([np.packbits(each, axis=1, bitorder="little") for each in bits])
        rounded, boxes = zip(*((frame.regions, frame.boxes) for frame in frames), strict=True)
        return replace(self, regions=_Regions(codes, np.stack(rounded), np.stack(boxes)))

    @cached_property
    def corpus(self) -> Corpus:
        return self.among(np.arange(1, len(self.codes) + 1))

    def among(self, ids: Ids) -> Corpus:
        """A collection of these pictures alone, which keep their ids."""
        index, regions = self.new_index(self.bits), self.regions
        codes = self.codes[ids - 1, None]
        if regions:
            codes = np.concatenate([codes, regions.codes[ids - 1]], axis=1)
        index.add(ids, codes.reshape(-1, codes.shape[2]), np.full(len(ids), codes.shape[1]))
        count = codes.shape[1] - 1
        return Corpus(index, self.descriptor, self._features, regions=count, names=self.names)

    def _features(self, ids: Ids, vectors: Numbers) -> Vectors | None:
        rows, parts = _rows(self.features, ids), vectors > 0
        if self.regions and rows is not None:
            own = self.regions.rounded[ids[parts] - 1, vectors[parts] - 1]
            rows[parts] = in_context(own, rows[parts])
        return rows

    def box(self, image_id: int, vector: int) -> Vectors:
        box = self.regions.boxes[image_id - 1, vector - 1] if self.regions and vector else None
        return np.array((0, 0, 1, 1) if box is None else box, np.float32)

    def part(self, ids: Ids) -> "Labelled":
        """A collection of these pictures alone, numbered from 1 in this order."""
        regions = self.regions and _Regions._make(each[ids - 1] for each in self.regions)
        labels, codes, features = (
            self.labels[ids - 1],
            self.codes[ids - 1],
            _rows(self.features, ids),
        )
        return replace(self, labels=labels, codes=codes, features=features, regions=regions)

    def members(self, label: int) -> Ids:
        return np.flatnonzero(self.labels == label) + 1


def filter_of(allowed_rows: NDArray[np.bool_]) -> bitarray:
    mask = bitarray("0", endian="little")  # No picture has id 0.
    mask.pack(allowed_rows.tobytes())
    return mask


def _rows(features: Vectors | None, ids: Ids) -> Vectors | None:
    return None if features is None else features[ids - 1]
