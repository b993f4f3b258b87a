"""The bytes behind an image: its original, wherever that lies, and smaller copies."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from app.collection.encoding import THUMBNAIL_SIDE
from app.collection.images import image_row
from app.errors import NotFoundError
from app.storage.blobs import original_key, read_blob, read_chunks, thumbnail_key
from app.storage.database import AnyRow, Database
from app.storage.schema import files, images
from app.storage.store import Store
from core.decoding import decode, thumbnail

PREVIEW_SIDE = 1600
_ROWS_AT_ONCE = 1000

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


def picture_rows(database: Database) -> Iterator[AnyRow]:
    """Every image that has a picture, without holding a connection between them."""
    listing = select(images).order_by(images.c.sha256).limit(_ROWS_AT_ONCE)
    after = ""
    while True:
        with database.read() as connection:
            rows = connection.execute(listing.where(images.c.sha256 > after)).all()
        if not rows:
            return
        yield from rows
        after = rows[-1].sha256


def stored_keys(row: AnyRow) -> list[str]:
    """The stored files that an image should have."""
    return [thumbnail_key(row.sha256), *([original_key(row.sha256)] if row.uploaded else [])]


class Pictures:
    def __init__(self, store: Store) -> None:
        self._store = store

    def original(self, image_id: int) -> Original:
        row = self._picture_row(image_id)
        chunks = self._store.blobs.stream(original_key(row.sha256)) if row.uploaded else None
        chunks = chunks or self.from_folders(row)
        if chunks is None:
            raise NotFoundError(
                f"The original of image {image_id} ({row.name}) is missing or has changed. "
                "Is its drive plugged in?"
            )
        return Original(row.name, row.media_type, row.size, chunks)

    def thumbnail(self, image_id: int) -> bytes:
        stored = read_blob(self._store.blobs, thumbnail_key(self._picture_row(image_id).sha256))
        return stored or self.render(image_id, THUMBNAIL_SIDE)

    def preview(self, image_id: int) -> bytes:
        with suppress(NotFoundError):
            return self.render(image_id, PREVIEW_SIDE)
        return self.thumbnail(image_id)

    def render(self, image_id: int, side: int) -> bytes:
        with whole_files:
            return thumbnail(decode(self.original(image_id).read(), min_side=side).image, side)

    def from_folders(self, row: AnyRow) -> Iterator[bytes] | None:
        with self._store.database.read() as connection:
            paths = connection.scalars(select(files.c.path).where(files.c.image_id == row.id)).all()
        for path in (Path(os.fsdecode(path)) for path in paths):
            with suppress(OSError), ExitStack() as opened:
                # Whatever else now lies at that path is not ours to hand out.
                if path.is_file() and path.stat().st_size == row.size:
                    file = opened.enter_context(path.open("rb"))
                    if hashlib.file_digest(file, "sha256").hexdigest() == row.sha256:
                        file.seek(0)
                        opened.pop_all()
                        return read_chunks(file)
        return None

    def _picture_row(self, image_id: int) -> AnyRow:
        with self._store.database.read() as connection:
            row = image_row(connection, image_id)
        if row.sha256 is None:
            raise NotFoundError(f"Image {image_id} is an imported code and has no picture.")
        return row
