"""The TIFFs that Pillow refuses, or would read wrongly without a word."""

import io
import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps

from core.decoding import samples
from core.decoding.exif import upright
from core.decoding.limits import check_sample_bytes, check_size

_TAG = ExifTags.Base
_UNCOMPRESSED = 1
# None, LZW, Deflate, PackBits, old Deflate, LZMA and Zstandard. Others state sizes of their own.
_BYTE_COMPRESSIONS = (1, 5, 8, 32773, 32946, 34925, 50000)
_PREMULTIPLIED, _ALPHA = 1, 2  # Kinds of ExtraSamples.
# By PhotometricInterpretation.
_WHITE_IS_ZERO, _LOG_LUV = 0, 32845
_COLOURS = {_WHITE_IS_ZERO: 1, 1: 1, 2: 3, 5: 4, _LOG_LUV: 3}
# libtiff hands samples over in this machine's byte order, and Pillow would swap these again.
_NATIVE_LAYOUTS = {"F;32BF": "F;32NF", "I;32BS": "I;32NS", "I;16BS": "I;16NS"}

# Its remarks on odd tags name no file, and nothing can be done about them.
logging.getLogger("tifffile").disabled = True


def misleads_pillow(tags: Image.Exif) -> bool:
    """Of planes, it reads only plain 8-bit colour rightly, and that not always uncompressed."""
    is_planar = tags.get(_TAG.PlanarConfiguration) == 2 and tags.get(_TAG.SamplesPerPixel, 1) > 1
    if not is_planar or tags.get(_TAG.PhotometricInterpretation) not in _COLOURS:
        return False
    return tags.get(_TAG.Compression, _UNCOMPRESSED) in _BYTE_COMPRESSIONS and (
        _sample_bits(tags) != 8 or tags[_TAG.SamplesPerPixel] != 3 or _TAG.TileWidth in tags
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
    count = width * height * int(tags.get(_TAG.SamplesPerPixel, 1)) * -(-_sample_bits(tags) // 8)
    check_sample_bytes(count)
    return count


def read_first_page(data: bytes, tags: Image.Exif) -> Image.Image:
    """Upright, as Pillow's TIFFs are."""
    photometric = tags[_TAG.PhotometricInterpretation]
    colours = _COLOURS[photometric]
    # Bands after the colours, of which only one that is called alpha is kept.
    extras = np.atleast_1d(tags.get(_TAG.ExtraSamples, _ALPHA))
    bands = _samples(data)[..., : colours + int(extras[0] in (_PREMULTIPLIED, _ALPHA))]
    white = 255 if photometric == _LOG_LUV else samples.tiff_white(tags)
    image = samples.from_samples(bands, colours, white, premultiplied=extras[0] == _PREMULTIPLIED)
    if photometric == _WHITE_IS_ZERO:
        grey, *alpha = image.split()
        image = Image.merge(image.mode, [ImageOps.invert(grey), *alpha])
    orientation = tags.get(_TAG.Orientation, 1)
    if photometric == _LOG_LUV:  # libtiff has made the orientation's flips, but no quarter turn.
        image = upright(image, (orientation - 1) % 4 + 1)
    return upright(image, orientation)


def _sample_bits(tags: Image.Exif) -> int:
    return int(np.max(tags.get(_TAG.BitsPerSample, 1)))


def _samples(data: bytes) -> NDArray[Any]:
    """`[height, width, bands]` of the first page."""
    from imagecodecs import tiff_decode
    from tifffile import TiffFile

    # These formats would have every page read on opening.
    with TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False) as file:
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength)
        padded = np.prod([*page.chunks, *page.chunked], dtype=float)  # Tiles overhang the edges.
        check_sample_bytes(int(padded) * -(-page.bitspersample // 8))
        if page.photometric == _LOG_LUV:
            return np.asarray(tiff_decode(data, asrgb=True))[..., :3]
        if page.compression not in _BYTE_COMPRESSIONS:
            raise ValueError("its compression does not suit its samples")
        # tifffile would leave them black.
        if not page.is_contiguous and np.count_nonzero(page.databytecounts) < np.prod(page.chunked):
            raise ValueError("some of its strips or tiles are missing")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return np.dstack(list(planes)) if len(planes) > 1 else np.asarray(planes[0])
