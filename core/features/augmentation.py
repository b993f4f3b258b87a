"""More examples from one picture: mirrored, turned and shifted copies."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from core.errors import InputError
from core.features.extractor import Extractor, Features, extract_groups

KINDS = ("flip", "rotate", "shift")
MAX_DEGREES = 30
MAX_SHIFT = 1 / 8


def parse_kinds(text: str) -> tuple[str, ...]:
    """Reads a list such as `flip,rotate`."""
    kinds = set(text.lower().replace(",", " ").split())
    if unknown := kinds.difference(KINDS):
        raise InputError(f"unknown augmentation {min(unknown)!r}; use {', '.join(KINDS)}")
    return tuple(kind for kind in KINDS if kind in kinds)


def augment(image: Image.Image, kinds: Sequence[str] = KINDS) -> list[Image.Image]:
    """One copy for each kind. The pixels seed the choices, so a picture's copies never change."""
    return [_copy(image, kind) for kind in kinds]


@dataclass(frozen=True)
class AugmentedFeatures:
    """An extractor whose vector is another's for the picture and then for each copy."""

    base: Extractor
    kinds: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.base.name

    @property
    def fingerprint(self) -> str:
        return "-".join((self.base.fingerprint, "copies1", *self.kinds))

    @property
    def channels(self) -> tuple[int, ...]:
        return self.base.channels * (1 + len(self.kinds))

    @property
    def side(self) -> int:
        return self.base.side

    def prepare(self, image: Image.Image) -> NDArray[np.generic]:
        return np.stack([self.base.prepare(copy) for copy in (image, *augment(image, self.kinds))])

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        return extract_groups(self.base, prepared, sum(self.channels))


def _copy(image: Image.Image, kind: str) -> Image.Image:
    if kind == "flip":
        return ImageOps.mirror(image)
    random = np.random.default_rng([zlib.crc32(image.tobytes()), KINDS.index(kind)])
    if random.random() < 0.5:
        image = ImageOps.mirror(image)
    if kind == "rotate":
        return move(image, random.uniform(-MAX_DEGREES, MAX_DEGREES), (0, 0))
    across, down = random.uniform(-MAX_SHIFT, MAX_SHIFT, 2) * image.size
    return move(image, 0, (across, down))


def move(image: Image.Image, degrees: float, shift: tuple[float, float]) -> Image.Image:
    """Fills the uncovered corners by reflection: black would add edges that no photo has."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turn, centre = np.array([[cosine, -sine], [sine, cosine]]), np.divide(image.size, 2)
    x, y = (abs(turn) @ (centre + np.abs(shift)) - centre + 3).clip(0).astype(int)
    padded = Image.fromarray(np.pad(np.asarray(image), ((y, y), (x, x), (0, 0)), "symmetric"))
    matrix = np.column_stack([turn, centre + np.array([x, y]) - turn @ (centre + shift)])
    coefficients = matrix.ravel().tolist()
    return padded.transform(
        image.size, Image.Transform.AFFINE, coefficients, Image.Resampling.BICUBIC
    )
