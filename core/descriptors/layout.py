"""Local encodings: split a picture into pieces, describe each, and combine the descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.descriptors.proposals import Box, propose
from core.errors import InputError
from core.features.extractor import Extractor, Features, extract_groups

LAYOUTS = ("whole", "spcat", "splpool", "objpool")
MAX_LEVELS = 4
MAX_WINDOWS = 100


@dataclass(frozen=True)
class Layout:
    """Which pieces a code describes. Piece 0 is always the whole picture."""

    kind: str = "whole"
    levels: int = 1
    """Pyramid layers, the whole picture included: spcat and splpool."""
    windows: int = 0
    """Object proposals: objpool."""

    def __post_init__(self) -> None:
        if self.kind not in LAYOUTS:
            raise InputError(f"unknown encoding {self.kind!r}; use {', '.join(LAYOUTS)}")
        levels = range(2, MAX_LEVELS + 1) if self.kind in ("spcat", "splpool") else range(1, 2)
        windows = range(1, MAX_WINDOWS + 1) if self.kind == "objpool" else range(1)
        if self.levels not in levels or self.windows not in windows:
            raise InputError(
                f"{self.kind} cannot have {self.levels} levels and {self.windows} windows"
            )

    @classmethod
    def of(cls, kind: str, levels: int = 2, windows: int = 25) -> "Layout":
        """The layout for `kind`, taking only the setting that applies to it."""
        if kind == "objpool":
            return cls(kind, windows=windows)
        return cls(kind, levels=1 if kind == "whole" else levels)

    @property
    def pieces(self) -> int:
        return _cells(self.levels) + self.windows

    @property
    def blocks(self) -> tuple[str, ...]:
        """Where each block of the combined code looks, in words."""
        grids = [2**level for level in range(1, self.levels)]
        if self.kind == "spcat":
            places = [
                f"row {row + 1}, column {column + 1} of {grid} x {grid}"
                for grid in grids
                for row, column in np.ndindex(grid, grid)
            ]
        elif self.kind == "objpool":
            places = ["objects"]
        else:
            places = [f"any cell of {grid} x {grid}" for grid in grids]
        return ("whole picture", *places)

    def starts(self, other: "Layout") -> bool:
        """Whether these pieces are the first of `other`'s."""
        return self.levels <= other.levels and self.windows <= other.windows

    def boxes(self, image: Image.Image) -> list[Box]:
        boxes = [
            (column / grid, row / grid, (column + 1) / grid, (row + 1) / grid)
            for grid in (2**level for level in range(self.levels))
            for row, column in np.ndindex(grid, grid)
        ]
        if self.windows:
            boxes += propose(image, self.windows)
        return boxes

    def combine(self, values: NDArray[Any]) -> NDArray[Any]:
        """`[n, pieces, C]` to `[n, blocks * C]`.

        Real values are averaged. Booleans stay booleans: a pyramid layer's bit is set if any
        cell sets it, and the objects' bit if more than half of the windows do.
        """
        binary = values.dtype == np.bool_
        if self.kind == "splpool":
            layers = [values[:, _cells(level) : _cells(level + 1)] for level in range(self.levels)]
            return np.hstack([layer.any(1) if binary else layer.mean(1) for layer in layers])
        if self.kind == "objpool":
            average = values[:, 1:].mean(1)
            return np.hstack([values[:, 0], average > 0.5 if binary else average])
        return values.reshape(len(values), values.shape[1] * values.shape[2])


@dataclass(frozen=True)
class LayoutFeatures:
    """An extractor whose vector is another's for each piece of a layout, concatenated."""

    base: Extractor
    layout: Layout

    @property
    def name(self) -> str:
        return self.base.name

    @property
    def fingerprint(self) -> str:
        return f"{self.base.fingerprint}-regions1-{self.layout.levels}-{self.layout.windows}"

    @property
    def channels(self) -> tuple[int, ...]:
        return self.base.channels * self.layout.pieces

    @property
    def side(self) -> int:
        return self.base.side * (4 if self.layout.windows else 1 << (self.layout.levels - 1))

    def prepare(self, image: Image.Image) -> NDArray[np.generic]:
        return np.stack([self.base.prepare(_crop(image, box)) for box in self.layout.boxes(image)])

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        return extract_groups(self.base, prepared, sum(self.channels))


def over_layout(extractor: Extractor, layout: Layout) -> Extractor:
    return extractor if layout.pieces == 1 else LayoutFeatures(extractor, layout)


def _cells(levels: int) -> int:
    return ((1 << 2 * levels) - 1) // 3


def _crop(image: Image.Image, box: Box) -> Image.Image:
    """Rounds outwards, so that no piece of a tiny picture is empty."""
    left, top = np.floor(np.multiply(box[:2], image.size))
    right, bottom = np.ceil(np.multiply(box[2:], image.size))
    return image.crop((int(left), int(top), int(right), int(bottom)))
