"""The TIFFs that Pillow refuses, or would read wrongly without a word."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageFile

from core.decoding import samples
from core.decoding.exif import UPRIGHT
from core.decoding.limits import check_sample_bytes, check_size

_TAG = ExifTags.Base
_UNCOMPRESSED = 1
# By PhotometricInterpretation.
_COLOURS = {1: 1, 2: 3, 5: 4}
# libtiff hands samples over in this machine's byte order, and Pillow would swap these again.
_NATIVE_LAYOUTS = {"F;32BF": "F;32NF", "I;32BS": "I;32NS", "I;16BS": "I;16NS"}


def is_planar(tags: Image.Exif) -> bool:
    """Whether each band is stored after the other, instead of pixel by pixel."""
    return tags.get(_TAG.PlanarConfiguration) == 2 and tags.get(_TAG.SamplesPerPixel, 1) > 1


def misleads_pillow(tags: Image.Exif) -> bool:
    """It takes uncompressed planes for 8-bit ones, whatever they are."""
    return is_planar(tags) and _is_uncompressed(tags) and _bits(tags) > 8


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
    count = width * height * int(tags.get(_TAG.SamplesPerPixel, 1)) * -(-_bits(tags) // 8)
    check_sample_bytes(count)
    return count


def read_first_page(data: bytes, tags: Image.Exif) -> Image.Image:
    """Upright, as Pillow's TIFFs are."""
    if not _is_uncompressed(tags):
        if is_planar(tags):
            raise ValueError("OpenCV would scramble the planes")
        return samples.with_all_bits(data)
    # tifffile knows every layout, but puts no bound on what it decompresses.
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        if page.compression != _UNCOMPRESSED or page.nbytes > len(data):
            raise ValueError("the file is shorter than its samples")
        bands = np.atleast_3d(page.asarray())
    if is_planar(tags):
        bands = np.moveaxis(bands, 0, -1)
    image = samples.from_samples(bands, _COLOURS[tags[_TAG.PhotometricInterpretation]])
    turn = UPRIGHT.get(tags.get(_TAG.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _is_uncompressed(tags: Image.Exif) -> bool:
    return bool(tags.get(_TAG.Compression, _UNCOMPRESSED) == _UNCOMPRESSED)


def _bits(tags: Image.Exif) -> int:
    return int(np.max(tags.get(_TAG.BitsPerSample, 1)))
