"""A file's pixels as they are stored: not yet upright, in sRGB or opaque."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from core.decoding import colour_spaces, colour_tags, exif, frames, heif, jpeg, png, samples, tiff
from core.decoding.formats import FORMATS, claimed_format, format_of, open_image, tiff_tags
from core.decoding.limits import BUDGET, check_size

# The picture that is handed back, and its copies on the way to sRGB.
_RESULT_BYTES_PER_PIXEL = 12
# 16-bit samples, and their copies on the way to 8 bits.
_DEEP_BYTES_PER_PIXEL = 12


@dataclass(frozen=True)
class Raster:
    pixels: Image.Image
    size: tuple[int, int]  # in the file, where `pixels` may be smaller
    media_type: str
    orientation: int = 1
    profile: object = None
    warning: str | None = None


@contextmanager
def read_stored(data: bytes, min_side: int | None) -> Iterator[Raster]:
    """Holds the picture's share of the memory budget until the block ends."""
    image = _open(data)
    if image is None:
        with _read_odd_tiff(data) as stored:
            yield stored
        return
    check_size(*image.size)
    count, warning = frames.count_frames(image, data)
    largest = frames.largest_frame(image, count)
    check_size(*largest)
    space = colour_tags.colour_space(image, data)
    memory = _memory(image, largest, count, min_side)
    with BUDGET.reserve(memory + (2 * _DEEP_BYTES_PER_PIXEL * math.prod(largest) if space else 0)):
        frame = 0
        if count > 1:
            frame, trouble = frames.choose_frame(image, count)
            warning = warning or trouble
            image = open_image(data)
            image.seek(frame)
        try:
            yield _load(image, data, space, min_side, warning)
        finally:
            image.close()


def has_plain_colour(data: bytes) -> bool:
    """Whether its header shows it to have 8 bits, in sRGB or with an ICC profile."""
    image = _open(data)
    if image is None or image.format == "TIFF" or colour_tags.colour_space(image, data):
        return False
    return not (_is_sixteen_bit_colour(image) or image.mode in samples.DEEP_GREY_MODES)


def _load(
    image: ImageFile.ImageFile,
    data: bytes,
    space: colour_spaces.ColourSpace | None,
    min_side: int | None,
    warning: str | None,
) -> Raster:
    kind, size = format_of(image), image.size
    if kind == "JPEG":
        pixels, warning = jpeg.load_jpeg(image, data, min_side)
    elif space:
        pixels = colour_spaces.srgb_image(colour_tags.read_samples(image, data), space, min_side)
    else:
        pixels = _eight_bit_pixels(image, data)
        size = image.size
    if kind == "PNG":
        warning = warning or png.damage(data)
    return Raster(
        pixels,
        size,
        FORMATS[kind].media_type,
        heif.exif_orientation(image, data) if kind == "HEIF" else exif.orientation_of(image),
        None if space else image.info.get("icc_profile"),
        warning,
    )


def _eight_bit_pixels(image: ImageFile.ImageFile, data: bytes) -> Image.Image:
    sixteen_bits = _is_sixteen_bit_colour(image)
    if image.format == "TIFF":
        tiff.prepare(image)
    image.load()
    if image.mode in samples.DEEP_GREY_MODES:
        return samples.deep_grey(image)
    if sixteen_bits and image.tell() == 0 and _needs_low_bits(image):
        if image.format == "PNG":
            return samples.from_samples(png.all_bits(image, data), 3, samples.stated_white(image))
        return tiff.read_first_page(data, tiff_tags(data))
    return image


def _is_sixteen_bit_colour(image: ImageFile.ImageFile) -> bool:
    return image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile)


def _needs_low_bits(image: Image.Image) -> bool:
    """True of 8- to 12-bit samples in 16-bit words, and of a transparent 16-bit colour."""
    counts = image.histogram()
    dark = not any(any(counts[band * 256 + 16 : (band + 1) * 256]) for band in range(3))
    return image.format in ("PNG", "TIFF") and (dark or "transparency" in image.info)


@contextmanager
def _read_odd_tiff(data: bytes) -> Iterator[Raster]:
    tags = tiff_tags(data)
    with BUDGET.reserve(3 * tiff.sample_bytes(tags)):
        pixels = tiff.read_first_page(data, tags)
        profile = tags.get(ExifTags.Base.InterColorProfile)
        yield Raster(pixels, pixels.size, FORMATS["TIFF"].media_type, profile=profile)


def _open(data: bytes) -> ImageFile.ImageFile | None:
    """None for a TIFF that Pillow cannot be trusted with."""
    if claimed_format(data) != "TIFF":
        return open_image(data)
    with suppress(UnidentifiedImageError):
        return None if tiff.misleads_pillow(tiff_tags(data)) else open_image(data)
    return None


def _memory(
    image: ImageFile.ImageFile, size: tuple[int, int], frame_count: int, min_side: int | None
) -> int:
    """The most bytes that the decode holds at once, estimated from the header."""
    pixels = math.prod(size)
    factor = max(1, min(size) // min_side) if min_side else 1
    per_pixel: float = FORMATS[format_of(image)].peak_bytes_per_pixel
    if format_of(image) == "JPEG":
        per_pixel /= jpeg.scale(size, min_side) ** 2
        if image.info.get("progressive"):
            # libjpeg keeps every 16-bit coefficient until the last scan, whatever the scale.
            per_pixel += 2 * len(image.getbands())
    elif _is_sixteen_bit_colour(image) or image.mode in samples.DEEP_GREY_MODES:
        per_pixel += _DEEP_BYTES_PER_PIXEL
    if frame_count > 1:
        per_pixel += 12
    return int(pixels * (per_pixel + _RESULT_BYTES_PER_PIXEL / factor**2))
