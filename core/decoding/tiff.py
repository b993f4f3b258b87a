"""The TIFFs that Pillow refuses, or would read wrongly without a word."""

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from core.decoding import samples
from core.decoding.exif import UPRIGHT
from core.decoding.limits import check_sample_bytes, check_size
from core.decoding.tiff_samples import (
    BYTE_COMPRESSIONS,
    LOG_LUV,
    is_planar,
    read_samples,
    sample_bits,
)

_TAG = ExifTags.Base
_UNCOMPRESSED = 1
_PREMULTIPLIED, _ALPHA = 1, 2  # Kinds of ExtraSamples.
# By PhotometricInterpretation.
_WHITE_IS_ZERO = 0
_COLOURS = {_WHITE_IS_ZERO: 1, 1: 1, 2: 3, 5: 4, LOG_LUV: 3}
# libtiff hands samples over in this machine's byte order, and Pillow would swap these again.
_NATIVE_LAYOUTS = {"F;32BF": "F;32NF", "I;32BS": "I;32NS", "I;16BS": "I;16NS"}


def misleads_pillow(tags: Image.Exif) -> bool:
    """Of planes, it reads only plain 8-bit colour rightly, and that not always uncompressed."""
    if not is_planar(tags) or tags.get(_TAG.PhotometricInterpretation) not in _COLOURS:
        return False
    return tags.get(_TAG.Compression, _UNCOMPRESSED) in BYTE_COMPRESSIONS and (
        sample_bits(tags) != 8 or tags[_TAG.SamplesPerPixel] != 3 or _TAG.TileWidth in tags
    )


def prepare(image: ImageFile.ImageFile) -> None:
    """Call before loading a page."""
    if image.tile and image.tile[0].codec_name == "libtiff":
        [tile] = image.tile
        assert isinstance(tile.args, tuple)
        layout, *rest = tile.args
        image.tile = [tile._replace(args=(_NATIVE_LAYOUTS.get(layout, layout), *rest))]
    # Loading reads the Exif directories too, and would fail on a broken one.
    tags = image.getexif()
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo, ExifTags.IFD.Interop):
        if directory in tags:
            try:
                tags.get_ifd(directory)
            except Exception:
                del tags[directory]


def sample_bytes(tags: Image.Exif) -> int:
    """The memory that the first page's samples take. Refuses one that is past a limit."""
    width, height = int(tags[_TAG.ImageWidth]), int(tags[_TAG.ImageLength])
    check_size(width, height)
    count = width * height * int(tags.get(_TAG.SamplesPerPixel, 1)) * -(-sample_bits(tags) // 8)
    check_sample_bytes(count)
    return count


def read_first_page(data: bytes, tags: Image.Exif) -> Image.Image:
    """Upright, as Pillow's TIFFs are."""
    photometric = tags[_TAG.PhotometricInterpretation]
    colours = _COLOURS[photometric]
    # Bands after the colours, of which only one that is called alpha is kept.
    extras = np.atleast_1d(tags.get(_TAG.ExtraSamples, _ALPHA))
    bands = read_samples(data, tags)[..., : colours + int(extras[0] in (_PREMULTIPLIED, _ALPHA))]
    white = 255 if photometric == LOG_LUV else samples.tiff_white(tags)
    image = samples.from_samples(bands, colours, white, premultiplied=extras[0] == _PREMULTIPLIED)
    if photometric == _WHITE_IS_ZERO:
        grey, *alpha = image.split()
        image = Image.merge(image.mode, [ImageOps.invert(grey), *alpha])
    turn = UPRIGHT.get(tags.get(_TAG.Orientation, 1))
    return image if turn is None else image.transpose(turn)
