"""Telling a RAW and its JPEG from two pictures that merely share a name."""

from contextlib import suppress
from datetime import timedelta
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from core.decoding import decode, read_still
from core.decoding.video.scenes import correlation
from core.errors import InputError
from core.facts.embedded import read_embedded

_SAME_MOMENT = timedelta(seconds=1)
_SIDE = 16
_SAME_SCENE = 0.85


def is_one_shot(raw: BinaryIO, still: BinaryIO) -> bool:
    """In doubt they are not, as a double is better than a loss."""
    one, other = read_embedded(raw), read_embedded(still)
    apart = abs(one.taken_at - other.taken_at) if one.taken_at and other.taken_at else timedelta.max
    if one.camera and one.camera == other.camera and apart <= _SAME_MOMENT:
        return True
    with suppress(InputError):
        return correlation(_outline(raw), _outline(still)) >= _SAME_SCENE
    return False


def _outline(file: BinaryIO) -> NDArray[np.uint8]:
    image = decode(read_still(file), min_side=4 * _SIDE).image.convert("L")
    return np.asarray(ImageOps.fit(image, (_SIDE, _SIDE), Image.Resampling.BOX))
