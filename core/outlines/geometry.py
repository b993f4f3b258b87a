"""Boxes and square grids. A box is left, top, right and bottom, as fractions of the picture."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.ensemble import Array

Bitmap = NDArray[np.bool_]

OUTWARD = np.array([-1, -1, 1, 1], np.float32)


def areas(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def intersections(these: Array, those: Array) -> Array:
    """`[..., n, 4]` and `[..., m, 4]` to the areas `[..., n, m]`."""

    def shared(axis: int) -> Array:
        start = np.maximum(these[..., :, None, axis], those[..., None, :, axis])
        end = np.minimum(these[..., :, None, axis + 2], those[..., None, :, axis + 2])
        return np.asarray(np.maximum(end - start, 0))

    return shared(0) * shared(1)


def overlaps(these: Array, those: Array) -> Array:
    """Likewise, intersection over union."""
    both = intersections(these, those)
    either = areas(these)[..., :, None] + areas(those)[..., None, :] - both
    return np.asarray(both / np.maximum(either, 1e-9))


def shape_inputs(boxes: Array) -> list[Array]:
    """What a network is told of a box itself."""
    left, top, right, bottom = np.moveaxis(boxes, -1, 0)
    return [
        np.sqrt(sizes := areas(boxes)),
        np.log(sizes),
        abs(np.log((right - left) / (bottom - top))),
        abs(left + right - 1),
        abs(top + bottom - 1),
        ((boxes < 0.01) | (boxes > 0.99)).astype(np.float32) @ np.ones(4, np.float32),
    ]


def coverage(boxes: Array, side: int) -> Array:
    """`[boxes, cells]`: the share of each cell of a grid that lies in each box."""
    edges = np.linspace(0, 1, side + 1, dtype=np.float32)
    across, down = (np.diff(edges.clip(boxes[:, [n]], boxes[:, [n + 2]])) * side for n in (0, 1))
    return np.asarray((down[:, :, None] * across[:, None]).reshape(len(boxes), -1))


def bounds(masks: Bitmap) -> Array:
    """`[n, side, side]`, none empty, to their boxes."""
    held, side = np.stack([masks.any(axis=1), masks.any(axis=2)], axis=1), masks.shape[1]
    edges = np.c_[held.argmax(axis=2), side - held[..., ::-1].argmax(axis=2)]
    return np.asarray(edges / side, np.float32)


def square(cells: Array) -> Array:
    return cells.reshape(math.isqrt(len(cells)), -1)


def resized(grid: Array, side: int) -> Array:
    from PIL import Image

    return np.asarray(Image.fromarray(grid).resize((side, side), Image.Resampling.BILINEAR))


@cache
def centres(cells: int) -> Array:
    """x and y of each cell of a grid."""
    side = math.isqrt(cells)
    return np.asarray((np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side, np.float32)


@cache
def nearness(cells: int, deviation: float) -> Array:
    """`[cells, cells]`: a Gaussian of the distance between them."""
    squares = ((centres(cells)[:, None] - centres(cells)) ** 2).sum(axis=2)
    return np.asarray(np.exp(-(squares / (2 * deviation**2)).clip(max=40)), np.float32)


def averaged(weights: Array, values: Array) -> Array:
    """`[..., n, m]` and `[..., m]` to each row's weighted mean; 0 where it has no weight."""
    sums = weights @ np.stack([values, np.ones_like(values)], axis=-1)
    return np.asarray(sums[..., 0] / (sums[..., 1] + 1e-4))


def relative(scores: Array) -> Array:
    """From 0 for a picture's background to 1 for its best part, whatever the query's scale."""
    low = np.sort(scores)[..., [scores.shape[-1] // 5]]
    return np.asarray((scores - low) / (scores.max(axis=-1, keepdims=True) - low + 1e-6))


def stacked(*columns: Any) -> Array:
    """A network's inputs, along a new last axis."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
