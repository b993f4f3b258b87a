"""Descriptors of single points of a grey picture: self-similarity and SIFT.

Both hold whole numbers up to 255, so float32 sums over them are exact in any order.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.compiled import compiled
from core.extras import require

_PATCH = 5
_REACH = 15
_RINGS = (2.5, 5.0, 9.0, _REACH + 0.5)
_SECTORS = 10
_BINS = (len(_RINGS) - 1) * _SECTORS
_NOISE = _PATCH * _PATCH * 36.0
"""The squared difference that sensor and JPEG noise alone leave between two patches."""


class Points(NamedTuple):
    places: NDArray[np.float32]
    """`[n, 2]`: x and y as fractions of the picture."""
    vectors: NDArray[np.float32]


def sift(grey: NDArray[np.uint8]) -> Points:
    """128 values at each of the strongest difference-of-Gaussians interest points."""
    detector = require("cv2", "classic").SIFT.create(nfeatures=160, contrastThreshold=0.02)
    keypoints, vectors = detector.detectAndCompute(grey, None)
    places = np.array([point.pt for point in keypoints], np.float32).reshape(-1, 2)
    places /= len(grey)
    return Points(places, np.asarray(vectors if keypoints else np.empty((0, 128)), np.float32))


def self_similarity(grey: NDArray[np.uint8]) -> Points:
    """Shechtman and Irani's descriptor every 5 pixels: 3 rings of 10 sectors."""
    count = len(grey) // _PATCH
    padded = np.pad(grey, _REACH + 1, "symmetric").astype(np.float32)
    least = _least_differences(padded, _bin_of_offset(), count)
    # The last bin is the patch's close neighbourhood, which shows how much it varies by itself.
    similarity = np.exp(-least[:, :_BINS] / np.maximum(least[:, _BINS:], _NOISE))
    vectors = np.rint(255 * similarity / np.maximum(similarity.max(1, keepdims=True), 1e-30))
    places = (np.indices((count, count))[::-1].reshape(2, -1).T + 0.5) / count
    return Points(places.astype(np.float32), vectors)


@cache
def _bin_of_offset() -> NDArray[np.int32]:
    """`[31, 32]`: each offset's log-polar bin; `_BINS` next to the centre, -1 if unused."""
    down, across = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 2]
    radius = np.hypot(down, across)
    ring = np.digitize(radius, _RINGS) - 1
    # The small turn keeps the axes clear of the sectors' borders.
    sector = np.floor(np.arctan2(down, across) / (2 * np.pi) * _SECTORS + 0.01) % _SECTORS
    bins = np.where((ring >= 0) & (radius < _RINGS[-1]), ring * _SECTORS + sector, -1)
    return np.where(radius == 1, _BINS, bins).astype(np.int32)


@compiled
def _least_differences(
    padded: NDArray[np.float32], bins: NDArray[np.int32], count: int
) -> NDArray[np.float32]:
    """Per patch, the least squared difference in each bin, then the greatest next to it."""
    result = np.full((count * count, _BINS + 1), 1e30, np.float32)
    result[:, _BINS] = 0
    sums = np.empty(bins.shape[1], np.float32)
    for point in range(count * count):
        top, left = point // count * _PATCH, point % count * _PATCH
        for down in range(bins.shape[0]):
            sums[:] = 0
            for y in range(_PATCH):
                centre = padded[top + _REACH + 1 + y, left + _REACH + 1 :]
                row = padded[top + 1 + down + y, left + 1 :]
                for across in range(len(sums)):
                    total = sums[across]
                    for x in range(_PATCH):
                        total += (row[across + x] - centre[x]) ** 2
                    sums[across] = total
            for across in range(len(sums)):
                slot = bins[down, across]
                if slot == _BINS:
                    result[point, slot] = max(result[point, slot], sums[across])
                elif slot >= 0:
                    result[point, slot] = min(result[point, slot], sums[across])
    return result
