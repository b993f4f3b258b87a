"""The bytes behind a picture: its original, wherever that lies, and smaller copies."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from app.codes.encoding import THUMBNAIL_SIDE
from app.errors import NotFoundError
from app.storage import files, pictures
from app.storage.blobs import original_key, read_blob, read_chunks, thumbnail_key
from app.storage.database import AnyRow
from app.storage.store import Store
from core.decoding import decode, thumbnail

PREVIEW_SIDE = 1600

# Requests that hold a whole original in memory take turns.
whole_files = threading.BoundedSemaphore(4)


class Original(NamedTuple):
    name: str
    media_type: str
    size: int
    chunks: Iterator[bytes]

    def read(self) -> bytes:
        return b"".join(self.chunks)


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Originals:
    def __init__(self, store: Store) -> None:
        self._store = store

    def row(self, image_id: int) -> AnyRow:
        """What the other methods take."""
        with self._store.database.read() as connection:
            row = pictures.present(connection, image_id)
        if row.sha256 is None:
            raise NotFoundError(f"Image {image_id} is an imported code and has no picture.")
        return row

    def original(self, row: AnyRow) -> Original:
        chunks = self._store.blobs.stream(original_key(row.sha256)) if row.uploaded else None
        chunks = chunks or self.from_folders(row)
        if chunks is None:
            raise NotFoundError(
                f"The original of image {row.id} ({row.name}) is missing or has changed. "
                "Is its drive plugged in?"
            )
        return Original(row.name, row.media_type, row.size, chunks)

    def thumbnail(self, row: AnyRow) -> bytes:
        stored = read_blob(self._store.blobs, thumbnail_key(row.sha256))
        return stored or self.render(row, THUMBNAIL_SIDE)

    def preview(self, row: AnyRow) -> bytes:
        with suppress(NotFoundError):
            return self.render(row, PREVIEW_SIDE)
        return self.thumbnail(row)

    def render(self, row: AnyRow, side: int) -> bytes:
        with whole_files:
            return thumbnail(decode(self.original(row).read(), min_side=side).image, side)

    def from_folders(self, row: AnyRow) -> Iterator[bytes] | None:
        for path in self._likely_paths(row):
            with suppress(OSError), ExitStack() as opened:
                file = opened.enter_context(path.open("rb"))
                # Whatever else now lies at that path is not ours to hand out.
                if hashlib.file_digest(file, "sha256").hexdigest() == row.sha256:
                    file.seek(0)
                    opened.pop_all()
                    return read_chunks(file)
        return None

    def unavailable(self, ids: Sequence[int]) -> list[int]:
        """Those whose original cannot be reached, as far as can be told without reading it."""
        reachable = set()
        for image_id in ids:
            with suppress(NotFoundError):
                if self.is_available(self.row(image_id)):
                    reachable.add(image_id)
        return [image_id for image_id in ids if image_id not in reachable]

    def is_available(self, row: AnyRow) -> bool:
        is_stored = row.uploaded and self._store.blobs.exists(original_key(row.sha256))
        return is_stored or any(self._likely_paths(row))

    def _likely_paths(self, row: AnyRow) -> Iterator[Path]:
        with self._store.database.read() as connection:
            held = files.holding(connection, row.id)
        for path in (Path(os.fsdecode(file.path)) for file in held):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size == row.size:
                    yield path
