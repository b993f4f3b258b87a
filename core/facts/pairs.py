"""Telling a RAW and its JPEG from two pictures that merely share a name."""

from contextlib import suppress
from datetime import timedelta
from typing import BinaryIO

from core.decoding import decode, read_still
from core.decoding.video.scenes import LIKENESS_SIDE, scene_likeness
from core.errors import InputError
from core.facts.embedded import read_embedded

_SAME_MOMENT = timedelta(seconds=1)
_SAME_SCENE = 0.85


def is_one_shot(raw: BinaryIO, still: BinaryIO) -> bool:
    """In doubt they are not, as a double is better than a loss."""
    one, other = read_embedded(raw), read_embedded(still)
    apart = abs(one.taken_at - other.taken_at) if one.taken_at and other.taken_at else timedelta.max
    if one.camera and one.camera == other.camera and apart <= _SAME_MOMENT:
        return True
    with suppress(InputError):
        pictures = (decode(read_still(each), min_side=LIKENESS_SIDE).image for each in (raw, still))
        return scene_likeness(*pictures) >= _SAME_SCENE
    return False
