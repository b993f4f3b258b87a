"""Samples of more than eight bits, whose files seldom say which value is white."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

DEEP_GREY_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")

_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16, 31, 32))
_STRIP_PIXELS = 2**21


def deep_grey(image: Image.Image) -> Image.Image:
    """An image in one of DEEP_GREY_MODES as "L", or as "LA" if it has a transparent value."""
    samples = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    is_unsigned = tags and tags.get(ExifTags.Base.SampleFormat, (1,)) == (1,)
    if image.mode == "I" and is_unsigned:
        samples = samples.view(np.uint32)
    levels = eight_bits(samples)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        np.invert(levels, out=levels)
    grey = Image.fromarray(levels)
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return grey


def from_samples(samples: NDArray[Any], colours: int) -> Image.Image:
    """[height, width, bands] as an image of 1, 3 or 4 colours, with alpha if one band is left."""
    size = samples.shape[1], samples.shape[0]
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[colours]
    image = Image.frombytes(mode, size, eight_bits(samples[..., :colours]).tobytes())
    if samples.shape[2] == colours + 1 and mode != "CMYK":
        image.putalpha(Image.fromarray(eight_bits(samples[..., colours])))
    return image


def eight_bits(samples: NDArray[Any]) -> NDArray[np.uint8]:
    black, white = _range(samples)
    levels = np.empty(samples.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // samples.shape[1])
    for top in range(0, len(samples), rows):
        strip = np.nan_to_num(samples[top : top + rows], nan=black).clip(black, white)
        levels[top : top + rows] = (strip - black) * (255 / (white - black)) + 0.5
    return levels


def _range(samples: NDArray[Any]) -> tuple[np.float64, np.float64]:
    """Black and white: the customary range that the samples fill, or else their own range."""
    is_float = samples.dtype.kind == "f"
    if is_float:
        step = math.isqrt(samples.size // _STRIP_PIXELS) + 1
        sampled = samples[::step, ::step]
        # Maps mark "no data" with NaN or with a value near the largest float.
        sampled = sampled[np.abs(sampled) < np.float32(1e30)]
        low, high = np.percentile(sampled, (0.1, 99.9)) if sampled.size else (0, 0)
    else:
        low, high = samples.min(), samples.max()
    low, high = float(low), float(high)
    if is_float and low >= -0.1 and 0.25 <= high <= 1.25:
        return np.float64(0), np.float64(1)
    white = next((white for white in _WHITES if white >= high), math.inf)
    if low >= 0 and high >= white // 4:
        return np.float64(0), np.float64(white)
    black = low if low < high else min(low, 0)
    return np.float64(black), np.float64(high if high > black else black + 1)
