"""Histograms of gradient directions over a grid of cells."""

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]


def strongest_gradient(pixels: NDArray[np.float32]) -> tuple[Plane, Plane]:
    """Magnitude and angle, in turns, of the colour that changes fastest at each pixel."""
    down, across = np.gradient(pixels, axis=(0, 1))
    strongest = (down * down + across * across).argmax(2)[..., None]
    down, across = (np.take_along_axis(part, strongest, 2)[..., 0] for part in (down, across))
    return np.hypot(down, across), np.arctan2(down, across) / np.float32(2 * np.pi)


def cell_histograms(magnitude: Plane, turns: Plane, bins: int, grid: int) -> NDArray[np.float32]:
    """`[grid, grid, bins]` for a square picture; each pixel is shared between its nearest bins."""
    position = turns * bins
    lower = np.floor(position)
    upper_share = magnitude * (position - lower)
    cell = np.arange(len(magnitude)) * grid // len(magnitude)
    first_bin = (cell[:, None] * grid + cell) * bins
    histograms = np.zeros(grid * grid * bins)
    for step, share in enumerate((magnitude - upper_share, upper_share)):
        slots = first_bin + (lower.astype(np.intp) + step) % bins
        histograms += np.bincount(slots.ravel(), share.ravel(), len(histograms))
    return histograms.reshape(grid, grid, bins).astype(np.float32)
