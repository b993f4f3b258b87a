"""Whether a video is the clip of a Live Photo, and remembering that it is."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from app.ingestion.group.companions import is_named_as_companion
from app.ingestion.incoming import Incoming, Opener
from app.storage.files import signature
from core.decoding.video import is_live_clip
from core.errors import InputError

SKIPPED = "Live Photo clip"

_MARK = "live:"


def are_one_photo(video: Incoming, open_still: Opener) -> bool:
    with suppress(InputError), video.open() as clip, open_still() as still:
        return is_live_clip(clip, still, is_named_as_companion(video.name))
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
