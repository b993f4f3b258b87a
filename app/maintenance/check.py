"""Finding and repairing drift between the database, the stored files and the index."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from tqdm import tqdm

from app.collection.collection import Collection
from app.collection.encoding import THUMBNAIL_SIDE, Encoding
from app.collection.pictures import Pictures, content_hash, picture_rows, stored_keys
from app.collection.replica import read_codes, snapshot_path
from app.errors import UnavailableError
from app.storage.blobs import original_key, read_blob, thumbnail_key
from app.storage.database import AnyRow
from app.storage.schema import features, images
from app.storage.store import log_change
from core.decoding import decode
from core.durable import atomic_path, make_folder
from core.errors import InputError

UNLISTED = "unlisted"


@dataclass
class Problem:
    what: str
    repaired: bool
    advice: str | None = None


@dataclass
class Report:
    images: int = 0
    unreachable: int = 0  # In folders that are missing or have changed; nothing is lost yet.
    problems: list[Problem] = field(default_factory=list)


class Finding(NamedTuple):
    what: str
    mend: Callable[[], None]


class Checker:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._store = collection.store
        self._database = collection.database
        self._blobs = collection.store.blobs
        self._pictures = Pictures(collection.store)
        self._report = Report()

    def run(self, *, repair: bool) -> Report:
        self._require_sound_database()
        if repair:
            self._store.empty_trash()
        for what, mend in self._findings():
            problem = Problem(what, repaired=False)
            if repair:
                try:
                    mend()
                    problem.repaired = True
                except InputError as error:
                    problem.advice = str(error)
            self._report.problems.append(problem)
        return self._report

    def _findings(self) -> Iterator[Finding]:
        # Listed first, so that a file stored while we look is not taken for a stray.
        strays = set(self._blobs.keys())
        if self._store.state().epoch is not None:
            encoding = self._collection.encoding()
            for row in tqdm(picture_rows(self._database), "Checking", unit=" images", disable=None):
                strays.difference_update(stored_keys(row))
                found = [*self._check_files(row), *self._check_code(row, encoding)]
                # An image that was deleted while we looked is no problem.
                if found and self._exists(row):
                    yield from found
            yield from self._check_index()
        for key in sorted(filter(self._is_stray, strays)):
            yield Finding(f"{key} belongs to no image", partial(self._remove_stray, key))

    def _require_sound_database(self) -> None:
        if self._database.embedded:
            with self._database.read() as connection:
                verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
            if verdict != "ok":
                raise UnavailableError(f"The database is damaged; restore a backup. {verdict}")

    def _exists(self, row: AnyRow) -> bool:
        with self._database.read() as connection:
            return connection.scalar(select(images.c.id).where(images.c.id == row.id)) is not None

    def _check_files(self, row: AnyRow) -> Iterator[Finding]:
        image = f"image {row.id} ({row.name})"
        if not row.uploaded:
            self._report.unreachable += self._pictures.from_folders(row) is None
        elif content_hash(read_blob(self._blobs, original_key(row.sha256))) != row.sha256:
            yield Finding(
                f"the original of {image} is missing or damaged", partial(self._mend_original, row)
            )
        try:
            sound = not decode(read_blob(self._blobs, thumbnail_key(row.sha256))).warning
        except InputError:
            sound = False
        if not sound:
            yield Finding(
                f"the thumbnail of {image} is missing or damaged",
                partial(self._mend_thumbnail, row),
            )

    def _check_code(self, row: AnyRow, encoding: Encoding) -> Iterator[Finding]:
        with self._database.read() as connection:
            encoding.require_current(connection)
            vector = connection.scalar(
                select(features.c.vector).where(features.c.image_id == row.id)
            )
        try:
            code = encoding.encoder.codes(encoding.unpack_vectors([vector or b""]))[0].tobytes()
        except ValueError:
            code = b""
        if code != row.code:
            what = f"the code of image {row.id} ({row.name}) does not follow from its features"
            yield Finding(what, partial(self._mend_code, row, encoding))

    def _check_index(self) -> Iterator[Finding]:
        # Writers wait, so that the database and the index stand still together.
        with self._database.write() as connection:
            view = self._collection.view()
            wrong = 0
            for ids, codes in read_codes(connection, view.index.bits):
                self._report.images += len(ids)
                right = view.index.contains(ids) & np.all(view.index.codes(ids) == codes, axis=1)
                wrong += int((~right).sum())
        if wrong or len(view.index) != self._report.images:
            yield Finding("the index's snapshot disagrees with the database", self._mend_index)
        elif (
            view.replica.saved_revision is None
            and snapshot_path(self._store.settings.data).exists()
        ):
            yield Finding("the index's snapshot is stale or damaged", view.replica.save)

    def _mend_index(self) -> None:
        with self._database.write() as connection:
            # Makes running servers read everything again too.
            log_change(connection, range(1, self._store.state().next_id))
        self._collection.view().replica.save()

    def _mend_original(self, row: AnyRow) -> None:
        key = original_key(row.sha256)
        self._set_aside(key)
        chunks = self._pictures.from_folders(row)
        if chunks is None:
            raise InputError("Upload the picture again, or delete the image.")
        self._blobs.put(key, b"".join(chunks))

    def _mend_thumbnail(self, row: AnyRow) -> None:
        self._blobs.put(thumbnail_key(row.sha256), self._pictures.render(row.id, THUMBNAIL_SIDE))

    def _mend_code(self, row: AnyRow, encoding: Encoding) -> None:
        picture = decode(self._pictures.original(row.id).read(), min_side=encoding.min_side)
        code, vector = encoding.encode(picture.image)
        with self._database.write() as connection:
            encoding.require_current(connection)
            this = images.update().where(images.c.id == row.id)
            if connection.execute(this.values(code=code)).rowcount:
                connection.execute(features.delete().where(features.c.image_id == row.id))
                connection.execute(features.insert().values(image_id=row.id, vector=vector))
                log_change(connection, range(row.id, row.id + 1))

    def _remove_stray(self, key: str) -> None:
        # Under the write lock, where an upload in progress makes sure of its files.
        with self._database.write():
            if self._is_stray(key):
                self._set_aside(key)

    def _is_stray(self, key: str) -> bool:
        owner = select(images).where(images.c.sha256 == PurePosixPath(key).stem)
        with self._database.read() as connection:
            row = connection.execute(owner).first()
        return (row is None or key not in stored_keys(row)) and self._blobs.exists(key)

    def _set_aside(self, key: str) -> None:
        """An original may be someone's only copy, so it is moved and never destroyed."""
        is_original = key.startswith("originals/") and not key.endswith(".partial")
        if is_original and (content := read_blob(self._blobs, key)):
            folder = self._store.settings.data / UNLISTED
            make_folder(folder)
            with atomic_path(folder / PurePosixPath(key).name) as partial:
                partial.write_bytes(content)
        self._blobs.delete(key)
