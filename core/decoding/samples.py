"""Samples of more than eight bits, whose files seldom say which value is white."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

DEEP_GREY_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")

_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16, 31, 32))
_STRIP_PIXELS = 2**21
_ALL_BUT_BLACK = 1 / 16  # Of white. A photograph, however dark, has something brighter.


def deep_grey(image: Image.Image) -> Image.Image:
    """An image in one of DEEP_GREY_MODES as "L", or as "LA" if it has a transparent value."""
    samples = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    is_unsigned = tags and tags.get(ExifTags.Base.SampleFormat, (1,)) == (1,)
    if image.mode == "I" and is_unsigned:
        samples = samples.view(np.uint32)
    elif image.format == "PPM" and image.mode == "I":
        samples = samples.astype(np.uint16)
    levels = eight_bits(samples, stated_white(image), measured=image.format == "TIFF")
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        np.invert(levels, out=levels)
    grey = Image.fromarray(levels)
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return grey


def stated_white(image: Image.Image) -> int | None:
    """The value of white in samples of up to 16 bits, where the file leaves no doubt."""
    if image.format == "TIFF":
        return tiff_white(image.getexif())
    is_described = image.info.keys() & {"icc_profile", "srgb"}
    return 2**16 - 1 if is_described else None


def tiff_white(tags: Image.Exif) -> int | None:
    bits = int(np.max(tags.get(ExifTags.Base.BitsPerSample, 1)))
    is_described = bits == 16 and ExifTags.Base.InterColorProfile in tags
    return 2**bits - 1 if bits < 16 or is_described else None


def from_samples(
    samples: NDArray[Any], colours: int, white: int | None, *, premultiplied: bool = False
) -> Image.Image:
    """[height, width, bands] as an image of 1, 3 or 4 colours, with alpha if one band is left."""
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[colours]
    levels = eight_bits(samples[..., :colours], white, measured=colours == 1)
    image = Image.frombytes(mode, samples.shape[1::-1], levels.tobytes())
    if samples.shape[2] == colours + 1 and mode != "CMYK":
        image.putalpha(Image.fromarray(eight_bits(samples[..., colours], white)))
        if premultiplied:
            image = Image.frombytes(f"{mode}a", image.size, image.tobytes()).convert(image.mode)
    return image


def eight_bits(
    samples: NDArray[Any], stated: int | None, *, measured: bool = False
) -> NDArray[np.uint8]:
    """`measured` samples may come from an instrument rather than a camera."""
    black, white = map(np.float64, _range(samples, stated, measured))
    levels = np.empty(samples.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // samples.shape[1])
    for top in range(0, len(samples), rows):
        strip = np.nan_to_num(samples[top : top + rows], nan=black).clip(black, white)
        levels[top : top + rows] = (strip - black) * (255 / (white - black)) + 0.5
    return levels


def _range(samples: NDArray[Any], stated: int | None, measured: bool) -> tuple[float, float]:
    """Black and white: the customary range that the samples fill, or else their own range."""
    is_word = samples.dtype.kind == "u" and samples.itemsize <= 2
    if is_word and stated:
        return 0, stated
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
    if is_float and low >= -0.1 and measured * _ALL_BUT_BLACK <= high <= 1.25:
        return 0, 1
    white = next((white for white in _WHITES if white >= high), math.inf)
    if is_word:
        # Sensors leave 8 to 12 bits unscaled in 16-bit words, and highlights then touch their top.
        is_unscaled = high < 2**16 * _ALL_BUT_BLACK and (measured or high >= 0.875 * white)
        if not is_unscaled:
            return 0, np.iinfo(samples.dtype).max
    # Samples that fill a quarter of a customary range are taken to be in it.
    if low >= 0 and high >= white // 4:
        return 0, white
    black = low if low < high else min(low, 0)
    return black, high if high > black else black + 1
