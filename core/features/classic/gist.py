"""Colour GIST (Oliva and Torralba): Gabor energy of a 32 x 32 picture on a 4 x 4 grid."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

SIDE = 32
ORIENTATIONS = (8, 8, 4)
GRID = 4
LENGTH = 3 * sum(ORIENTATIONS) * GRID * GRID
_BORDER = 4


def gist(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """`[32, 32, 3]` in 0 to 255, to `[colours, filters, 4, 4]`."""
    blur, gabors = _filters()
    border = (_BORDER, _BORDER)
    planes = np.pad(np.log1p(pixels).transpose(2, 0, 1), ((0, 0), border, border), "symmetric")
    detail = planes - fft.ifft2(fft.fft2(planes) * blur).real
    contrast = np.sqrt(np.abs(fft.ifft2(fft.fft2(detail.mean(0) ** 2) * blur)))
    responses = fft.ifft2(fft.fft2(detail / (0.2 + contrast))[:, None] * gabors)
    energy = np.abs(responses[..., _BORDER:-_BORDER, _BORDER:-_BORDER])
    cell_means = np.repeat(np.eye(GRID, dtype=np.float32), SIDE // GRID, axis=1) * GRID / SIDE
    return np.asarray(cell_means @ energy @ cell_means.T, np.float32)


@cache
def _filters() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Transfer functions: the blur that whitening removes, and the Gabor bank."""
    frequencies = np.fft.fftfreq(SIDE + 2 * _BORDER)
    plane = frequencies + 1j * frequencies[:, None]
    radius = np.abs(plane)
    gabors = []
    for scale, count in enumerate(ORIENTATIONS):
        for angle in np.arange(count) * np.pi / count:
            radial = 3.5 * (radius / (0.3 / 1.85**scale) - 1) ** 2
            angular = np.pi * count**2 / 32 * np.angle(plane * np.exp(1j * angle)) ** 2
            gabors.append(np.exp(-radial - angular))
    blur = 0.5 ** ((radius * len(frequencies) / 4) ** 2)
    return blur.astype(np.float32), np.array(gabors, np.float32)
