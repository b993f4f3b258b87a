"""Reading a file in the user's folders, which anything may change meanwhile."""

import io
import os
from pathlib import Path

from app.errors import NotFoundError
from app.storage.files import signature


class FolderFile(io.BufferedReader):
    """Every byte that `read` gives is of the file as it was when opened; else NotFoundError."""

    def __init__(self, path: Path) -> None:
        try:
            super().__init__(io.FileIO(path))
            self.signature = signature(os.fstat(self.fileno()))
        except OSError as error:
            raise _unreadable(error) from error

    def read(self, size: int | None = -1) -> bytes:
        try:
            data = super().read(size)
            now = signature(os.fstat(self.fileno()))
        except OSError as error:
            raise _unreadable(error) from error
        if now != self.signature:
            raise NotFoundError("changed while it was being read")
        return data


def _unreadable(error: OSError) -> NotFoundError:
    return NotFoundError(f"cannot be read: {error.strerror}")
