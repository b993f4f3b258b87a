"""The formats that are opened, told apart by their content and never by a file's name."""

import io
import warnings
from typing import Literal, NamedTuple

import pillow_heif
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from core.decoding import jxl
from core.decoding.limits import MAX_PIXELS

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
jxl.register()
# Pillow refuses twice this figure, and also checks the frames inside a file against it.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Photoshop's history of a picture can be many megabytes of XMP.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
# Pillow's remarks on odd metadata name no file, and nothing can be done about them.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")


class Format(NamedTuple):
    media_type: str
    peak_bytes_per_pixel: int


# Raster formats alone: Pillow hands others, such as EPS, to outside programs.
FORMATS = {
    "JPEG": Format("image/jpeg", 8),
    "PNG": Format("image/png", 4),
    "WEBP": Format("image/webp", 16),
    "GIF": Format("image/gif", 4),
    "AVIF": Format("image/avif", 12),
    "HEIF": Format("image/heif", 12),
    "JXL": Format("image/jxl", 24),
    "TIFF": Format("image/tiff", 12),
    "BMP": Format("image/bmp", 4),
    "JPEG2000": Format("image/jp2", 24),
    "PSD": Format("image/vnd.adobe.photoshop", 4),
    "PPM": Format("image/x-portable-anymap", 8),
}
RAW_MEDIA_TYPE = "image/x-dcraw"
HEADER_BYTES = 32

_RAW_MAGIC_NUMBERS = (
    (0, b"IIRO"),  # Olympus
    (0, b"IIRS"),
    (0, b"MMOR"),
    (0, b"IIU\0"),  # Panasonic
    (0, b"FUJIFILMCCD-RAW"),
    (0, b"\0MRM"),  # Minolta
    (4, b"ftypcrx "),  # Canon CR3
    (6, b"HEAPCCDR"),  # Canon CRW
    (8, b"CR\2\0"),  # Canon CR2
)
_SENSOR_PHOTOMETRICS = (32803, 34892)

Image.init()


def format_of(image: Image.Image) -> str:
    """A key of FORMATS. An MPO is a JPEG with more views after its end."""
    return "JPEG" if image.format == "MPO" else str(image.format)


def claimed_format(header: bytes) -> str | None:
    """The format whose magic number a file starts with, whether or not the rest is sound."""
    if any(header.startswith(magic, offset) for offset, magic in _RAW_MAGIC_NUMBERS):
        return "RAW"
    for name in FORMATS:
        _, accept = Image.OPEN[name]
        if accept is not None and accept(header[:HEADER_BYTES]):
            return name
    return None


def is_raw(data: bytes) -> bool:
    """Most RAW files are TIFFs whose first page is a tiny preview, which Pillow would open."""
    claimed = claimed_format(data)
    if claimed != "TIFF":
        return claimed == "RAW"
    tags, names = tiff_tags(data), ExifTags.Base
    is_preview = tags.get(names.NewSubfileType) == 1 or names.ImageWidth not in tags
    return (
        names.DNGVersion in tags
        or tags.get(names.PhotometricInterpretation) in _SENSOR_PHOTOMETRICS
        or (is_preview and names.Make in tags and names.SubIFDs in tags)
    )


def tiff_tags(data: bytes) -> Image.Exif:
    """The tags of a TIFF's first page, even where Pillow cannot read its samples."""
    order: Literal["little", "big"] = "little" if data.startswith(b"II") else "big"
    tags = Image.Exif()
    tags.endian = "<" if order == "little" else ">"
    tags.bigtiff = int.from_bytes(data[2:4], order) == 43
    offset = int.from_bytes(data[8:16] if tags.bigtiff else data[4:8], order)
    tags.load_from_fp(io.BytesIO(data), offset)
    return tags


def open_image(data: bytes) -> ImageFile.ImageFile:
    """Reads the header and no pixels."""
    try:
        return Image.open(io.BytesIO(data), formats=list(FORMATS))
    except (UnidentifiedImageError, ValueError, RuntimeError):
        if claimed_format(data) != "AVIF" or b"Exif" not in data:
            raise
        # libavif gives up on a broken Exif item, but passes over an item of unknown type.
        return Image.open(io.BytesIO(data.replace(b"Exif", b"skip", 1)), formats=["AVIF"])
