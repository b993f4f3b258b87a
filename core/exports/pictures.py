"""Pictures as any trainer reads them: upright sRGB, JPEG or PNG, with no metadata.

Trainers disagree on whether to follow EXIF's orientation, so a box is right for all of them only
if the pixels themselves are upright.
"""

import io
import re
from typing import NamedTuple

from PIL import Image, ImageCms

from core.decoding.exif import orientation_of
from core.decoding.formats import open_image

_QUALITY = 95
_LONGEST_JPEG_SIDE = 65_500
# Inside a scan, FF 00 is data and FF D0 to D7 are restarts.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_END, _JFIF, _ADOBE, _COMMENT = 0xD9, 0xE0, 0xEE, 0xFE
# Huffman-coded frames, their tables and their scans.
_PIXELS = (0xC0, 0xC1, 0xC2, 0xC4, 0xDA, 0xDB, 0xDD)


class Plain(NamedTuple):
    content: bytes
    suffix: str
    width: int
    height: int


def encoded(image: Image.Image, *, lossless: bool, max_side: int) -> Plain:
    """Of a decoded picture, which this may shrink."""
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    image.info, file = {}, io.BytesIO()
    if lossless or max(image.size) > _LONGEST_JPEG_SIDE:
        image.save(file, "PNG")
        return Plain(file.getvalue(), ".png", *image.size)
    image.save(file, "JPEG", quality=_QUALITY, subsampling=0)
    return Plain(file.getvalue(), ".jpg", *image.size)


def stripped(jpeg: bytes) -> Plain | None:
    """The very same pixels, without decoding them; None if they have to be turned or converted."""
    with open_image(jpeg) as image:
        if image.mode != "RGB" or orientation_of(image) != 1 or not _is_srgb(image):
            return None
    kept, at = [jpeg[:2]], 2
    while marker := _MARKER.search(jpeg, at):
        kind, start = marker[0][1], marker.start()
        kept.append(jpeg[at:start] if kept[-1].startswith(b"\xff\xda") else b"")
        if kind == _END:
            # A phone's depth map or clip comes after it, with a place of its own.
            return Plain(b"".join([*kept, marker[0]]), ".jpg", *image.size)
        at = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4])
        if kind in _PIXELS or (kind in (_JFIF, _ADOBE) and at - start <= 18):
            kept.append(jpeg[start:at])  # The last two say how colour is coded.
        elif not (_JFIF <= kind <= _COMMENT):
            return None
    return None


def _is_srgb(image: Image.Image) -> bool:
    if not (profile := image.info.get("icc_profile")):
        return True
    try:
        return ImageCms.getProfileDescription(io.BytesIO(profile)).startswith("sRGB")
    except ImageCms.PyCMSError:
        return False
