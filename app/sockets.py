"""Unix sockets in the data folder, through which commands reach the servers that run on it.

Only the folder's owner can connect, so there is no secret to keep, send or leave behind. Each
server has its own socket, and that of a dead one refuses.
"""

import hashlib
import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from app.settings import Settings

_FOLDER = "sockets"


def _prefix(settings: Settings) -> str:
    """One data folder can go with several databases."""
    return hashlib.sha256(os.fsencode(settings.database or "")).hexdigest()[:12]


def of_servers(settings: Settings) -> list[Path]:
    with suppress(OSError):
        return sorted((settings.data / _FOLDER).glob(f"{_prefix(settings)}-*"))
    return []


@contextmanager
def address(path: Path) -> Iterator[str]:
    """An address holds only about a hundred bytes. Linux has a short name for any open folder."""
    if sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


@contextmanager
def listening(settings: Settings) -> Iterator[socket.socket]:
    """Raises OSError where the system or the folder cannot have one."""
    if sys.platform == "win32":
        raise OSError("Python has no Unix sockets on Windows")
    for other in of_servers(settings):
        _remove_if_dead(other)
    path = settings.data / _FOLDER / f"{_prefix(settings)}-{secrets.token_hex(4)}"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(stack.enter_context(address(path)))
        stack.callback(path.unlink, missing_ok=True)
        path.chmod(0o600)  # Nobody can connect before `listen`.
        listener.listen()
        yield listener


def _remove_if_dead(path: Path) -> None:
    with suppress(OSError), address(path) as short, socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(short)
        except ConnectionRefusedError:
            path.unlink()
