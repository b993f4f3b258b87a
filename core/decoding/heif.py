"""What a HEIF or an AVIF says of its picture, beyond what their decoders tell."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image

from core.decoding.boxes import boxes_in
from core.decoding.exif import SIDEWAYS, UPRIGHT


def exif_orientation(image: Image.Image, data: bytes) -> int:
    """The turn that only a HEIF's EXIF asks for. Where the file has its own, EXIF repeats that."""
    orientation = image.info.get("original_orientation")
    if orientation not in UPRIGHT:
        return 1
    with suppress(Exception):
        if any(
            kind == b"imir" or (kind == b"irot" and body[0] & 3) for kind, body in properties(data)
        ):
            return 1
        # A converter may have turned the pixels, and kept the camera's EXIF.
        shot, names = image.getexif().get_ifd(ExifTags.IFD.Exif), ExifTags.Base
        stated = shot.get(names.ExifImageHeight), shot.get(names.ExifImageWidth)
        if orientation in SIDEWAYS and stated == image.size != image.size[::-1]:
            return 1
    return int(orientation)


def properties(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Those of a HEIF's or an AVIF's primary image, then of its first tile if it is a grid.

    Thumbnails, alpha and gain maps have their own.
    """
    meta = dict(_boxes(dict(_boxes(data))[b"meta"][4:]))
    items = [int.from_bytes(meta[b"pitm"][4:])]
    if references := meta.get(b"iref"):
        layout = ">IHI" if references[0] else ">HHH"
        sources = (struct.unpack_from(layout, b) for k, b in _boxes(references[4:]) if k == b"dimg")
        items += [first for item, _, first in sources if item == items[0]]
    boxes = dict(_boxes(meta[b"iprp"]))
    properties, links = list(_boxes(boxes[b"ipco"])), boxes[b"ipma"]
    entry = struct.Struct(">IB" if links[0] else ">HB")
    code, mask = ("H", 0x7FFF) if links[3] & 1 else ("B", 0x7F)
    numbers, at = {}, 8
    while at < len(links):
        item, count = entry.unpack_from(links, at)
        numbers[item] = struct.unpack_from(f">{count}{code}", links, at + entry.size)
        at += entry.size + count * struct.calcsize(code)
    for item in items:
        yield from (properties[(n & mask) - 1] for n in numbers.get(item, ()) if n & mask)


def _boxes(data: memoryview | bytes) -> Iterator[tuple[bytes, memoryview]]:
    for kind, start, end in boxes_in(io.BytesIO(data), 0, len(data)):
        yield kind, memoryview(data)[start:end]
