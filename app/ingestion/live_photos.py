"""Which files could be the two halves of a Live Photo, going by their names."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from app.ingestion.records import Opener
from app.storage.files import signature
from core.decoding.video import is_live_clip
from core.errors import InputError
from core.facts.sidecars import TWIN_SUFFIXES

SKIPPED = "Live Photo clip"

_CLIPS = (".mov", ".mp4")
_MARK = "live:"


def still_key(name: str) -> str | None:
    """A still and its clip have the same key."""
    stem, suffix = os.path.splitext(name.casefold())  # noqa: PTH122 (keeps the folder as given)
    return stem if suffix in TWIN_SUFFIXES else None


def clip_key(name: str) -> str | None:
    stem, suffix = os.path.splitext(name.casefold())  # noqa: PTH122
    # Downloads from iCloud name the clip after its codec.
    return stem.removesuffix("_hevc") if suffix in _CLIPS else None


def are_one_photo(open_clip: Opener, open_still: Opener) -> bool:
    with suppress(InputError), open_clip() as clip, open_still() as still:
        return is_live_clip(clip, still)
    return False


def mark_for(stills: Iterable[Path]) -> str:
    """Stored in place of the hash of a clip or a RAW, which is judged again if these change."""
    seen = []
    for still in stills:
        with suppress(OSError):
            seen.append((still.name, signature(still.stat())))
    return _MARK + hashlib.sha256(ascii(seen).encode()).hexdigest()


def is_mark(sha256: str) -> bool:
    return sha256.startswith(_MARK)
