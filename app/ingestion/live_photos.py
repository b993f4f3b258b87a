"""Whether a video is the clip of a Live Photo, and remembering that it is."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from app.storage.files import signature

SKIPPED = "Live Photo clip"

_MARK = "live:"


def mark_for(stills: Iterable[Path]) -> str:
    """Stored in place of the hash of a clip or a RAW, which is judged again if these change."""
    seen = []
    for still in stills:
        with suppress(OSError):
            seen.append((still.name, signature(still.stat())))
    return _MARK + hashlib.sha256(ascii(seen).encode()).hexdigest()


def is_mark(sha256: str) -> bool:
    return sha256.startswith(_MARK)
