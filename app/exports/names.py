"""Users' text as the names of files."""

import re
from pathlib import PurePosixPath

from core.folders import SUFFIXES

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')
_LONGEST_BYTES = 180


def component(text: str) -> str:
    """Harmless as one part of a path. It may come out empty."""
    return _UNSAFE.sub("_", text).encode()[-_LONGEST_BYTES:].decode(errors="ignore").strip(" .")


def parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.replace("\\", "/").lstrip("/")).parts or ("",)


def file_name(name: str, media_type: str) -> str:
    """A picture's name as one harmless path component, ending in what the file really is."""
    safe, fitting = component(parts(name)[-1]), SUFFIXES[media_type]
    return safe if safe.lower().endswith(fitting) else f"{safe or 'picture'}{fitting[0]}"
