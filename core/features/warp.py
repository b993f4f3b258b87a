"""Turns and shifts a picture. Pillow can only fill what that uncovers with one colour."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.compiled import compiled


def move(image: Image.Image, degrees: float, shift: tuple[float, float]) -> Image.Image:
    """Fills the uncovered corners by reflection: black would add edges that no photo has."""
    return Image.fromarray(_moved(np.asarray(image), math.radians(degrees), *map(float, shift)))


@compiled
def _moved(
    pixels: NDArray[np.uint8], angle: float, across: float, down: float
) -> NDArray[np.uint8]:
    height, width, _ = pixels.shape
    cosine, sine = math.cos(angle), math.sin(angle)
    result = np.empty_like(pixels)
    for row in range(height):
        for column in range(width):
            x, y = column - across - (width - 1) / 2, row - down - (height - 1) / 2
            columns, x_shares = _taps(cosine * x - sine * y + (width - 1) / 2, width)
            rows, y_shares = _taps(sine * x + cosine * y + (height - 1) / 2, height)
            for colour in range(3):
                total = 0.5
                for i in range(4):
                    for j in range(4):
                        total += y_shares[i] * x_shares[j] * pixels[rows[i], columns[j], colour]
                result[row, column, colour] = min(max(total, 0), 255)
    return result


@compiled
def _taps(place: float, size: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The four nearest pixels and their shares: Keys' cubic kernel, with a = -0.75."""
    n = math.floor(place)
    t, u = place - n, 1 - (place - n)
    near, far = (1.25 * t - 2.25) * t * t + 1, (1.25 * u - 2.25) * u * u + 1
    taps = _reflect(n - 1, size), _reflect(n, size), _reflect(n + 1, size), _reflect(n + 2, size)
    return taps, (-0.75 * t * u * u, near, far, -0.75 * u * t * t)


@compiled
def _reflect(place: int, size: int) -> int:
    if 0 <= place < size:
        return place
    place %= 2 * size
    return min(place, 2 * size - 1 - place)
