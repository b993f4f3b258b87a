"""A zip that is sent as it is made."""

import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self
from zipfile import ZipFile, ZipInfo

from app.storage.blobs import read_chunks

_SENT_AT_ONCE = 2**18


class Entry(NamedTuple):
    """A name that ends in a slash is a folder's."""

    name: str
    chunks: Iterable[bytes] = ()
    size: int = 0
    comment: str = ""

    @classmethod
    def of(cls, name: str, content: bytes) -> "Entry":
        return cls(name, [content], len(content))


def text_file(name: str, lines: list[str]) -> list[Entry]:
    """A text file, if there is anything to say."""
    return [Entry.of(name, "".join(f"{line}\n" for line in lines).encode())] if lines else []


class Spool:
    """An entry that grows while others are sent, on disk since it may be large."""

    def __enter__(self) -> Self:
        self._file, self.size = tempfile.TemporaryFile(), 0
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, content: bytes) -> None:
        self.size += self._file.write(content)

    def chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        return read_chunks(self._file, self.size)


class _Outbox(bytearray):
    """ZipFile never goes back in a file that cannot seek."""

    def write(self, data: bytes) -> int:
        self.extend(data)
        return len(data)

    def flush(self) -> None: ...

    def close(self) -> None: ...

    def taken(self) -> bytes:
        content = bytes(self)
        self.clear()
        return content


def zipped(entries: Iterable[Entry]) -> Iterator[bytes]:
    outbox, now = _Outbox(), time.localtime()[:6]
    with ZipFile(outbox, "w") as archive:
        for entry in entries:
            info = ZipInfo(entry.name, now)
            info.file_size, info.comment = entry.size, entry.comment.encode()
            mode = stat.S_IFDIR | 0o755 if info.is_dir() else stat.S_IFREG | 0o644
            info.external_attr = mode << 16
            with archive.open(info, "w") as file:
                for chunk in entry.chunks:
                    file.write(chunk)
                    if len(outbox) >= _SENT_AT_ONCE:
                        yield outbox.taken()
    yield outbox.taken()
