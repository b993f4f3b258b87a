"""Which files could belong to one shot, going by their names: a still, its clip and its RAW.

Those of one shot have the same key. A name may have folders before it.
"""

import re

from core.facts.sidecars import TWIN_SUFFIXES
from core.folders import RAW_SUFFIXES

_CLIPS = (".mov", ".mp4")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Apple Photos numbers the clip 3, and the RAW 4.
_IN_PHOTOS = re.compile(rf"(?<={_UUID})_[34](?=\.\w+$)")
# Google Takeout writes the clip of `a.MP.jpg` as `a.MP`, and that of `a.MP(1).jpg` as `a(1).MP`.
_MOTION = re.compile(r"\.m[pv](?=([.~(][^/]*)?$)")
# Downloads from iCloud name the clip after its codec; Pixel phones number a RAW and its JPEG.
_ROLE = re.compile(r"(_hevc|\.raw-\d\d\.(cover|original))$")


def still_key(name: str) -> str | None:
    return _key(name) if name.lower().endswith(TWIN_SUFFIXES) else None


def raw_key(name: str) -> str | None:
    return _key(name) if name.lower().endswith(RAW_SUFFIXES) else None


def clip_key(name: str) -> str | None:
    lower = name.lower()
    if lower.endswith(_CLIPS):
        return _key(name)
    is_motion = _MOTION.search(lower) and not lower.endswith(TWIN_SUFFIXES + RAW_SUFFIXES)
    return _key(f"{name}.mp4") if is_motion else None


def is_named_as_companion(name: str) -> bool:
    """Only a program gives such a name, so the file need not be compared with its still."""
    return bool(_IN_PHOTOS.search(name.lower()) or _MOTION.search(name.lower()))


def _key(name: str) -> str:
    plain = _MOTION.sub("", _IN_PHOTOS.sub("", name.casefold()))
    return _ROLE.sub("", plain.rpartition(".")[0])
