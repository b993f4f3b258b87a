"""Camera RAW files, through LibRaw."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, BinaryIO

import rawpy
from PIL import Image

from core.decoding.boxes import read_at
from core.decoding.formats import HEADER_BYTES, RAW_MEDIA_TYPE, claimed_format, is_raw, open_image
from core.decoding.limits import BUDGET, check_size, read_still
from core.decoding.raster import Raster, read_stored

_BYTES_PER_PIXEL = 24
# LibRaw's flip -> EXIF orientation.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)


@contextmanager
def read_raw(data: bytes, min_side: int | None) -> Iterator[Raster]:
    """The camera's own JPEG preview where it is large enough, or else the developed sensor data."""
    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(data))
        size = raw.sizes.width, raw.sizes.height
        check_size(*size)
        facts: dict[str, Any] = {
            "size": size,
            "media_type": RAW_MEDIA_TYPE,
            "orientation": _ORIENTATIONS[raw.sizes.flip & 7],
        }
        preview = None
        with suppress(rawpy.LibRawError, OSError):
            thumb = raw.extract_thumb()
            # A preview that is no JPEG comes as an array.
            if isinstance(thumb.data, bytes) and _serves(thumb.data, size, min_side):
                preview = thumb.data
        if preview is not None:
            with read_stored(preview, min_side) as stored:
                yield replace(stored, **facts)
            return
        with BUDGET.reserve(math.prod(size) * _BYTES_PER_PIXEL):
            half = min_side is not None and min(size) >= 2 * min_side
            developed = raw.postprocess(use_camera_wb=True, half_size=half, user_flip=0)
            yield Raster(Image.fromarray(developed), **facts)


def raw_orientation(data: bytes) -> int:
    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(data))
        return _ORIENTATIONS[int(raw.sizes.flip) & 7]


def raw_date(file: BinaryIO) -> datetime | None:
    """None for other files. The last resort: rawpy unpacks the sensor data before it will tell."""
    if claimed_format(read_at(file, 0, HEADER_BYTES)) not in ("RAW", "TIFF"):
        return None
    data = read_still(file)
    with suppress(Exception), rawpy.RawPy() as raw:
        if is_raw(data):
            raw.open_buffer(io.BytesIO(data))
            check_size(raw.sizes.width, raw.sizes.height)
            with BUDGET.reserve(raw.sizes.width * raw.sizes.height * _BYTES_PER_PIXEL):
                moment: datetime = raw.other.timestamp
            return moment if moment.timestamp() > 0 else None
    return None


def _serves(preview: bytes, size: tuple[int, int], min_side: int | None) -> bool:
    width, height = open_image(preview).size
    lies_like_the_sensor = (width >= height) == (size[0] >= size[1])
    return lies_like_the_sensor and min(width, height) >= min(min_side or math.inf, *size)
