"""Files and folders that survive a crash whole, and are private to the user."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


def make_folder(folder: Path) -> None:
    """Create a folder and its parents."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(folder.parent)


@contextmanager
def atomic_path(path: Path, *, locked: bool = False, mode: int = 0o600) -> Iterator[Path]:
    """An empty file to write, which becomes `path` only if the block completes.

    A caller that has `locked` other writers out gets one fixed name, so that what a killed process
    left is overwritten and cannot pile up.
    """
    unique = "" if locked else f".{secrets.token_hex(4)}"
    partial = path.with_name(f"{path.name}{unique}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(mode, exist_ok=False)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def made_once(path: Path) -> Iterator[Path | None]:
    """Yields a file to write, which then becomes `path`; or None if `path` is there.

    One process writes while the others wait, and one that is killed leaves no `path` behind.
    """
    if path.exists():
        yield None
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if path.exists():
            yield None
            return
        with atomic_path(path, locked=True, mode=0o666) as partial:
            yield partial


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
