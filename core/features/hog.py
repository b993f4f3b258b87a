"""Features of a 32 x 32 copy of the picture: histograms of oriented gradients, and bare pixels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.features.extractor import Features
from core.features.gradients import cell_histograms, strongest_gradient

SIDE = 32
_BINS = 12
_FINE, _COARSE = 8, 4


class _SmallPicture:
    side = SIDE
    channels: tuple[int, ...]

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        return np.array(prepared, np.float32).reshape(len(prepared), sum(self.channels))


class PixelFeatures(_SmallPicture):
    """The baseline: pixels less their mean, at unit length."""

    name = "pixels"
    fingerprint = "pixels-1"
    channels = (SIDE * SIDE * 3,)

    def prepare(self, image: Image.Image) -> Features:
        pixels = _shrink(image).ravel()
        return _unit(pixels - pixels.mean())


class HogFeatures(_SmallPicture):
    """Signed gradients: of brightness on an 8 x 8 grid, and of two colour contrasts on 4 x 4."""

    name = "hog"
    fingerprint = "hog-1"
    channels = (_FINE**2 * _BINS, 2 * _COARSE**2 * _BINS)

    def prepare(self, image: Image.Image) -> Features:
        red, green, blue = _shrink(image).transpose(2, 0, 1)
        brightness = _hog((red + green + blue) / 3, _FINE)
        colours = [_hog(plane, _COARSE) for plane in (red - green, (red + green) / 2 - blue)]
        return _unit(np.concatenate([brightness, *colours]))


def _hog(plane: NDArray[np.float32], grid: int) -> Features:
    votes = cell_histograms(*strongest_gradient(plane[..., None]), _BINS, SIDE)
    cells = _pool(votes, _tents(SIDE, grid, 1))
    energy = _pool(np.square(cells).sum(2, keepdims=True), _tents(grid, grid, 2))
    # The square root keeps one strong edge from deciding the distance between two pictures.
    rooted = np.sqrt(cells / np.sqrt(energy + 1)).ravel()
    return np.asarray(rooted - rooted.mean())


def _tents(samples: int, cells: int, reach: float) -> NDArray[np.float32]:
    """`[cells, samples]`: averaging weights that fall to zero `reach` cells from the centre."""
    places = (np.arange(samples) + 0.5) * cells / samples - 0.5
    weights = np.maximum(reach - np.abs(places - np.arange(cells)[:, None]), 0)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _pool(values: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(weights @ np.tensordot(weights, values, 1))


def _shrink(image: Image.Image) -> NDArray[np.float32]:
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC), np.float32)


def _unit(vector: Features) -> Features:
    return np.asarray(vector / max(np.sqrt(np.square(vector).sum()), 1e-6), np.float32)
