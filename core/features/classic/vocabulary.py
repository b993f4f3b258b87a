"""Visual words, found by k-means on drawn pictures, so that nothing is downloaded or shipped.

Stored codes depend on everything here. `RandomState` is used because NumPy promises never to
change its stream.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.features.classic.local_points import Points

_ROUNDS = 3


def dead_leaves(seed: int) -> Image.Image:
    """Overlapping shapes with power-law sizes, which have the statistics of photographs."""
    random = np.random.RandomState(seed)
    size = 192
    canvas = np.full((size, size, 3), random.randint(256), np.uint8)
    for _ in range(30 + seed % 8 * 30):
        x, y, turn, shape, grey, scale = random.random_sample(6)
        radius = size * 0.03 / (0.07 + scale)
        top, bottom = np.clip([y * size - radius, y * size + radius], 0, size).astype(int)
        left, right = np.clip([x * size - radius, x * size + radius], 0, size).astype(int)
        offset = (
            np.arange(left, right) - x * size + 1j * (np.arange(top, bottom) - y * size)[:, None]
        )
        if shape < 0.25:  # Upright edges are the commonest in photographs.
            inside = np.abs(offset.real if turn < 0.5 else offset.imag) < radius * 4 * shape
        else:
            offset = offset * np.exp(2j * np.pi * turn)
            inside = offset.real**2 + (offset.imag / shape) ** 2 < radius**2
        canvas[top:bottom, left:right][inside] = 200 * grey + 55 * random.random_sample(3)
    grainy = np.clip(canvas + random.normal(0, 12, (size, size, 1)), 0, 255).astype(np.uint8)
    return Image.fromarray(grainy).reduce(2 + seed % 3)


def find_words(pictures: Sequence[Points], count: int) -> NDArray[np.float32]:
    """`[count, d]` centroids, as whole numbers."""
    # Seeding by place, not by row, keeps each word's number if another CPU or release of OpenCV
    # finds one interest point more or fewer.
    seeds = np.random.RandomState(0).random_sample((count, 2))
    words = np.empty((count, pictures[0].vectors.shape[1]), np.float32)
    for word, place in enumerate(seeds):
        points = pictures[word % len(pictures)]
        words[word] = points.vectors[np.square(points.places - place).sum(1).argmin()]
    vectors = np.vstack([points.vectors for points in pictures])
    for _ in range(_ROUNDS):
        nearest = nearest_words(vectors, words)
        sums = words.copy()  # The old centroid counts once, so an unused word stays put.
        np.add.at(sums, nearest, vectors)
        words = np.rint(sums / (np.bincount(nearest, minlength=count) + 1)[:, None], dtype="f4")
    return words


def nearest_words(vectors: NDArray[np.float32], words: NDArray[np.float32]) -> NDArray[np.intp]:
    return np.asarray((vectors @ (2 * words.T) - np.square(words).sum(1)).argmax(1))


def cell_counts(points: Points, words: NDArray[np.float32], grid: int) -> NDArray[np.float32]:
    """`[grid, grid, words]`: the bag of words of each cell."""
    column, row = np.minimum(points.places * grid, grid - 1).astype(np.intp).T
    slots = (row * grid + column) * len(words) + nearest_words(points.vectors, words)
    counts = np.bincount(slots, minlength=grid * grid * len(words))
    return counts.reshape(grid, grid, -1).astype(np.float32)
