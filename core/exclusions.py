"""What is passed over for where it lies: by the user's patterns, or as a program's own."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from core.errors import InputError

# Of Photos, iPhoto and Aperture, and the folders in them that hold the originals.
_LIBRARIES = re.compile(r".*\.(photos|(migrated)?(photo|ap))library", re.IGNORECASE)
_ORIGINALS = ("originals", "masters")

# The bins, snapshots, thumbnails and resource forks of systems and network drives.
SYSTEM_FOLDERS = (
    *("@eaDir", "@__*", "@Recycle", "@Recycle.bin", "@Recently-Snapshot", "@Transcode", "@Syno*"),
    *("@thumbnail", "@thumbnails", "@sharebin", "@sharesnap", "@tmp", "@database", "@appstore"),
    *("@cloudstation", "@docker", "#recycle", "#snapshot", "#SynoVersion", "~snapshot", "trashbox"),
    *("$RECYCLE.BIN", "RECYCLE.BIN", "Recycle Bin", "RECYCLER", "Network Recycle Bin*"),
    *("Network Trash Folder", "Temporary Items", "TheVolumeSettingsFolder", "resource.frk"),
    *("TheFindByContentFolder", "System Volume Information", "lost+found", "__MACOSX", "*.lrdata"),
)
_SYSTEM_FOLDERS = re.compile("|".join(map(fnmatch.translate, SYSTEM_FOLDERS)), re.IGNORECASE)

_DERIVATIVE = "not an original of its photo library"
_SYSTEM = "thumbnail or system folder"


def kept_for_itself(parts: Sequence[str]) -> str | None:
    """Why a file is some program's own, and no picture of the user's. For the parts of its path."""
    if any(map(_SYSTEM_FOLDERS.fullmatch, parts[:-1])):
        return f"in a {_SYSTEM}"
    return _DERIVATIVE if _is_derivative(parts) else None


def _is_derivative(parts: Sequence[str]) -> bool:
    return any(
        _LIBRARIES.fullmatch(folder) and name.lower() not in _ORIGINALS
        for folder, name in pairwise(parts)
    )


class Exclusions:
    """`patterns` are written as in .gitignore, relative to `root`. A bad one raises InputError."""

    def __init__(self, root: Path, patterns: Sequence[str] = ()) -> None:
        self._depth = len(root.parts)
        self._real_root = Path(os.path.realpath(root)).parts
        self._rules = _compile(tuple(patterns))

    def reason(self, path: Path) -> str | None:
        """Why `path` is passed over, given that the folders between the root and it are not."""
        names = path.parts[self._depth :]
        if not names and not _is_folder(path):
            return None
        if names and _SYSTEM_FOLDERS.fullmatch(names[-1]):
            return _SYSTEM
        if _is_derivative(self._real_root + names):
            return _DERIVATIVE
        if not (names and self._rules):
            return None
        relative = _composed("/".join(names)) + "/" * _is_folder(path)
        verdicts = (excludes for rule, excludes in reversed(self._rules) if rule.search(relative))
        return "excluded" if next(verdicts, False) else None


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (never raises)


@lru_cache(maxsize=8)
def _compile(patterns: tuple[str, ...]) -> list[tuple[re.Pattern[str], bool]]:
    """Each pattern, matching a path itself and not what lies in it, and whether it excludes."""
    try:
        # "a/**" is what lies in a, but pathspec would match a itself, and so undo "!a/keep.jpg".
        lines = [re.sub(r"/\*\*(/?)$", r"/**/*\1", _composed(pattern)) for pattern in patterns]
        parsed = [GitIgnoreSpecPattern(line) for line in lines]
    except (ValueError, re.error) as error:
        raise InputError(f"--exclude: {error}") from error
    return [(re.compile(f"{p.regex.pattern}$"), bool(p.include)) for p in parsed if p.regex]


def _composed(text: str) -> str:
    """macOS stores an accent apart from its letter; a keyboard types the two as one."""
    return unicodedata.normalize("NFC", text)
