"""Reading and replacing a sidecar in the user's folders."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from core.durable import atomic_path
from core.errors import InputError
from core.facts.metadata_blocks import MOST_BYTES

_PARTIAL = re.compile(r".*\.xmp\.[0-9a-f]{8}\.partial", re.IGNORECASE | re.DOTALL)
_DESCRIPTORS = Path("/proc/self/fd")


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
    with _alone_in(path.parent), _replacing(path) as partial:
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


def remove_partial(folder: Path, names: Iterable[str]) -> None:
    """What a killed run left."""
    for name in filter(_PARTIAL.fullmatch, names):
        with suppress(OSError), _alone_in(folder):
            (folder / name).unlink()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two runs take turns, where the file system can lock a folder."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """On Linux the file has no name until it is whole, so that a kill leaves nothing."""
    descriptor = None
    if sys.platform == "linux" and _DESCRIPTORS.is_dir():
        with suppress(OSError):  # Network shares and FAT have no such files.
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o600)
    if descriptor is None:
        with atomic_path(path) as partial:
            yield partial
        return
    with ExitStack() as held:
        held.callback(os.close, descriptor)
        folder = os.open(path.parent, os.O_RDONLY)
        held.callback(os.close, folder)
        yield (nameless := _DESCRIPTORS / str(descriptor))
        os.fsync(descriptor)
        try:
            os.link(nameless, path.name, dst_dir_fd=folder)
        except FileExistsError:
            # Only a file with a name can take another's place.
            partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
            os.link(nameless, partial.name, dst_dir_fd=folder)
            held.callback(partial.unlink, missing_ok=True)
            partial.replace(path)
        os.fsync(folder)
