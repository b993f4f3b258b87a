"""Reads a TIFF's samples as they are, whatever their type and layout.

Pillow's libtiff has every compression, but Pillow takes only some kinds of samples from it. So
libtiff is shown the same strips or tiles under a directory that calls them plain grey, and the
bytes that it unpacks are interpreted here.
"""

import io
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, TiffImagePlugin

from core.decoding.limits import check_sample_bytes

_TAG = ExifTags.Base
# None, LZW, Deflate, PackBits, old Deflate, LZMA and Zstandard: those that know only bytes.
BYTE_COMPRESSIONS = (1, 5, 8, 32773, 32946, 34925, 50000)
LOG_LUV = 32845
_HORIZONTAL, _FLOATING_POINT = 2, 3  # Predictors.
_KINDS = {1: "u", 2: "i", 3: "f", 4: "u"}  # By SampleFormat.
_LONG = 4

# Asked for 8 bits, libtiff turns LogLuv into RGB.
TiffImagePlugin.OPEN_INFO[b"II", LOG_LUV, (1,), 1, (8, 8, 8), ()] = ("RGB", "RGB")


def is_planar(tags: Image.Exif) -> bool:
    """Whether each band is stored after the other, instead of pixel by pixel."""
    return tags.get(_TAG.PlanarConfiguration) == 2 and tags.get(_TAG.SamplesPerPixel, 1) > 1


def sample_bits(tags: Image.Exif) -> int:
    return int(np.max(tags.get(_TAG.BitsPerSample, 1)))


def read_samples(data: bytes, tags: Image.Exif) -> NDArray[Any]:
    """`[height, width, bands]` of the page that has these tags."""
    width, height = tags[_TAG.ImageWidth], tags[_TAG.ImageLength]
    tiled = _TAG.TileWidth in tags
    places = (
        (_TAG.TileOffsets, _TAG.TileByteCounts)
        if tiled
        else (_TAG.StripOffsets, _TAG.StripByteCounts)
    )
    kept = (_TAG.ImageLength, _TAG.Compression, _TAG.FillOrder, _TAG.RowsPerStrip, _TAG.TileLength)
    directory: dict[int, Any] = {tag: tags[tag] for tag in (*kept, *places) if tag in tags}
    if tags.get(_TAG.PhotometricInterpretation) == LOG_LUV:
        own = (_TAG.ImageWidth, _TAG.TileWidth, _TAG.PhotometricInterpretation)
        directory |= {tag: tags[tag] for tag in own if tag in tags}
        return _unpack(data, directory | {_TAG.SamplesPerPixel: 3, _TAG.BitsPerSample: 8})
    if tags.get(_TAG.Compression, 1) not in BYTE_COMPRESSIONS:
        raise ValueError("its compression does not suit its samples")

    bands = tags.get(_TAG.SamplesPerPixel, 1)
    planes = bands if is_planar(tags) else 1
    tile_width = tags.get(_TAG.TileWidth, width)
    tile_shape = (tile_width, bands // planes)
    tile_bytes = -(-tile_width * tile_shape[1] * sample_bits(tags) // 8)
    across = -(-width // tile_width)
    check_sample_bytes(planes * across * tile_bytes * max(height, tags.get(_TAG.TileLength, 0)))
    # The widest grey that fits, since Pillow's limit is on pixels.
    word = math.gcd(tile_bytes, 4)
    directory |= {
        _TAG.ImageWidth: across * tile_bytes // word,
        _TAG.BitsPerSample: 8 * word,
        _TAG.PhotometricInterpretation: 1,
    }
    if tiled:
        directory[_TAG.TileWidth] = tile_bytes // word
    found = []
    for plane in range(planes):
        directory |= {tag: np.reshape(tags[tag], (planes, -1))[plane] for tag in places}
        rows = _unpack(data, directory).view(np.uint8).reshape(-1, tile_bytes)
        found.append(_interpret(rows, tile_shape, tags).reshape(height, -1, tile_shape[1]))
    return (np.dstack(found) if planes > 1 else found[0])[:, :width]


def _interpret(rows: NDArray[np.uint8], shape: tuple[int, int], tags: Image.Exif) -> NDArray[Any]:
    """Each row of a tile's or a strip's bytes as `[pixels, bands]`."""
    bits, count = sample_bits(tags), shape[0] * shape[1]
    if bits % 8:
        values = np.empty((len(rows), count), np.uint16)
        worths = 1 << np.arange(bits, dtype=np.uint16)[::-1]
        for row, packed in zip(values, rows, strict=True):
            row[:] = np.unpackbits(packed, count=count * bits).reshape(count, bits) @ worths
        return values.reshape(-1, *shape)
    size, kind = bits // 8, _KINDS[int(np.max(tags.get(_TAG.SampleFormat, 1)))]
    predictor = tags.get(_TAG.Predictor) if tags.get(_TAG.Compression, 1) != 1 else None
    if predictor == _FLOATING_POINT:
        # Differences of bytes, with each sample's most significant byte in the row's first part.
        parts = rows.reshape(len(rows), -1, shape[1]).cumsum(1, np.uint8).reshape(-1, size, count)
        return parts.transpose(0, 2, 1).copy().view(f">{kind}{size}").reshape(-1, *shape)
    if predictor == _HORIZONTAL:
        differences = rows.view(f"{tags.endian}u{size}").reshape(-1, *shape)
        return differences.cumsum(1, f"u{size}").view(f"{kind}{size}")
    return rows.view(f"{tags.endian}{kind}{size}").reshape(-1, *shape)


def _unpack(data: bytes, directory: Mapping[int, Any]) -> NDArray[Any]:
    """The pixels of the file, with `directory` in place of its own."""
    entries, lists = b"", b""
    for tag, given in sorted(directory.items()):
        values = np.array(given, "<u4")
        value = values.item() if values.size == 1 else len(data) + len(lists)
        entries += struct.pack("<HHII", tag, _LONG, values.size, value)
        lists += values.tobytes()
    start = struct.pack("<2sHI", b"II", 42, len(data) + len(lists))
    count = struct.pack("<H", len(directory))
    file = b"".join((start, memoryview(data)[len(start) :], lists, count, entries, bytes(4)))
    with Image.open(io.BytesIO(file), formats=["TIFF"]) as image:
        return np.asarray(image)
