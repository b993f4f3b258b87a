"""The keywords inside an original, which a sidecar hides unless it repeats them."""

from contextlib import suppress
from typing import BinaryIO

from core.errors import InputError
from core.exports.keywords import Lists
from core.exports.packet import Packet
from core.facts.blocks import find_blocks
from core.facts.embedded import read_embedded


def embedded_keywords(file: BinaryIO) -> Lists:
    """XMP's hierarchies as they are written, and as flat keywords all that any record holds."""
    lightroom, digikam = None, None
    for content in filter(None, find_blocks(file).xmp):
        with suppress(InputError):
            found = Lists.of(Packet(content))
            lightroom, digikam = lightroom or found.lightroom, digikam or found.digikam
    return Lists(list(read_embedded(file).keywords), lightroom, digikam)
