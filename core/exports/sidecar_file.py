"""Reading and replacing a sidecar in the user's folders."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from core.durable import atomic_path
from core.errors import InputError
from core.facts.blocks import MOST_BYTES


def read(path: Path) -> bytes | None:
    """None if nothing is there."""
    if not os.path.lexists(path):
        return None
    if not path.is_file():
        raise InputError("not a regular file")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"larger than {MOST_BYTES // 2**20} MiB")
    return path.read_bytes()


def require_writable(path: Path) -> None:
    path = path.resolve()
    if any(folder.suffix.lower() == ".photoslibrary" for folder in path.parents):
        raise InputError("inside a Photos library, which only Photos may change")
    if not os.access(path.parent, os.W_OK):
        raise InputError("its folder is read-only")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError("read-only")


def write(path: Path, content: bytes, before: bytes | None, original: Path) -> None:
    """All or nothing, and only over `before`. A new sidecar is as private as its original."""
    path = path.resolve()  # A link stays a link.
    status = (original if before is None else path).stat()
    with atomic_path(path) as partial:
        partial.write_bytes(content)
        if hasattr(os, "chown"):
            for owner in ((-1, status.st_gid), (status.st_uid, -1)):
                with suppress(OSError):  # Each as far as this user and this file system allow.
                    os.chown(partial, *owner)
        with suppress(PermissionError):  # FAT has no permissions.
            if before is None:
                partial.chmod(status.st_mode & 0o666 | 0o600)
            else:
                shutil.copystat(path, partial)  # With extended attributes, and so access lists.
        os.utime(partial)  # By which other programs notice the change.
        if read(path) != before:
            raise InputError("another program changed it meanwhile")
