"""JPEG pixels, at a reduced size where that will do, and with word of any damage.

libjpeg notices a hole or a cut in the data, fills in grey and warns. Pillow drops the warning;
simplejpeg, a binding to the same library, raises it. So simplejpeg goes first, and Pillow takes
what it refuses.
"""

import re

import simplejpeg
from PIL import Image, ImageFile

from core.decoding.formats import open_image

_END_MARKER = b"\xff\xd9"
# Stray bytes before a header's marker harm nothing, nor does the padding of some cameras.
_DAMAGE = re.compile(
    r"[Pp]remature end|bad \w+ code|instead of RST|\d{3} extraneous bytes before marker 0xd[0-79]"
)


def scale(size: tuple[int, int], min_side: int | None) -> int:
    """By how much libjpeg can shrink the picture as it decodes."""
    return next(by for by in (8, 4, 2, 1) if by == 1 or (min_side and min(size) >= by * min_side))


def load_jpeg(
    image: ImageFile.ImageFile, data: bytes, min_side: int | None
) -> tuple[Image.Image, str | None]:
    by = scale(image.size, min_side)
    warning = None
    try:
        samples = simplejpeg.decode_jpeg(
            data,
            colorspace={"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}[image.mode],
            min_width=-(-image.width // by),
            min_height=-(-image.height // by),
            strict=True,
        )
    except ValueError as complaint:
        if _DAMAGE.search(str(complaint)):
            warning = "the file is cut short or damaged, so part of the picture may be wrong"
    else:
        # Adobe's CMYK, the only kind in use, is stored inverted.
        layout = "CMYK;I" if image.mode == "CMYK" else image.mode
        return Image.frombytes(image.mode, samples.shape[1::-1], samples, "raw", layout), None
    # An end marker makes libjpeg hand over what it has. Pillow's switch for that is global.
    image = open_image(data + _END_MARKER)
    image.draft(None, (image.width // by, image.height // by))
    image.load()
    return image, warning
