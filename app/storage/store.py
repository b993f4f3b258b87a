"""Everything durable about a collection: its database and its stored files."""

import secrets
import shutil
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from app import limits
from app.errors import ConflictError, DiskFullError, NotFoundError, ReencodedError
from app.settings import Settings
from app.storage.blobs import (
    Blobs,
    DatabaseBlobs,
    open_blobs,
    original_key,
    thumbnail_key,
)
from app.storage.database import Database, database_url
from app.storage.schema import changes, collection, images, trash
from core.durable import make_folder

_RESERVED_BYTES = 64 * 2**20


class State(NamedTuple):
    uuid: str
    next_id: int
    revision: int
    epoch: str | None
    storage: str | None

    @property
    def unused(self) -> bool:
        return self.next_id == 1


def read_state(connection: Connection) -> State:
    return State(*connection.execute(select(collection)).one())


def require_epoch(connection: Connection, epoch: str) -> None:
    """Codes of two encodings must never mix."""
    if read_state(connection).epoch != epoch:
        raise ReencodedError


def log_change(connection: Connection, changed: range = range(0)) -> None:
    """Tell every process that filters may have changed, and the codes with these ids."""
    advance = collection.update().values(revision=collection.c.revision + 1)
    connection.execute(
        changes.insert().values(
            revision=connection.scalar(advance.returning(collection.c.revision)),
            stamp=secrets.token_hex(8),
            first_id=changed.start,
            stop_id=changed.stop,
        )
    )


def claim_ids(connection: Connection, count: int) -> range:
    """Ids for images that this transaction will insert."""
    advance = collection.update().values(next_id=collection.c.next_id + count)
    stop = connection.execute(advance.returning(collection.c.next_id)).scalar_one()
    if stop > limits.LARGEST_ID:
        raise ConflictError(f"A collection takes at most {limits.LARGEST_ID:,} images in its life.")
    log_change(connection, range(stop - count, stop))
    return range(stop - count, stop)


class Store:
    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        self.settings = settings
        self.database = Database(database_url(settings.database, settings.data))
        try:
            if not create and self.database.format() is None:
                place = settings.data if settings.database is None else "that database"
                raise NotFoundError(
                    f"There is no collection in {place}. `add` or `serve` makes one."
                )
            make_folder(settings.data)
            self.database.migrate()
            self.blobs = self._open_blobs(self._initial_state())
        except BaseException:
            self.database.close()
            raise

    def state(self) -> State:
        with self.database.read() as connection:
            return read_state(connection)

    def require_room(self) -> None:
        """Stop adding just short of a full disk, so that sessions and deletes still fit."""
        if self.database.embedded:
            disk = shutil.disk_usage(self.settings.data)
            if disk.free < min(_RESERVED_BYTES, disk.total // 20):
                raise DiskFullError

    def empty_trash(self) -> None:
        """Remove the stored files of deleted images."""
        with self.database.read() as connection:
            if connection.scalar(select(trash.c.sha256).limit(1)) is None:
                return
        with self.database.write() as connection:
            deleted = connection.scalars(trash.delete().returning(trash.c.sha256)).all()
            self.remove_unused_files(connection, deleted)

    def remove_unused_files(self, writing: Connection, contents: Iterable[str]) -> None:
        """Needs the write lock, under which an upload also makes sure of its files."""
        for sha256 in contents:
            if writing.scalar(select(images.c.id).where(images.c.sha256 == sha256)) is None:
                self.blobs.delete(original_key(sha256))
                self.blobs.delete(thumbnail_key(sha256))

    def close(self) -> None:
        if isinstance(self.blobs, DatabaseBlobs):
            self.blobs.database.close()
        self.database.close()

    def _initial_state(self) -> State:
        with self.database.read() as connection:
            if row := connection.execute(select(collection)).first():
                return State(*row)
        with self.database.write() as connection:
            if connection.execute(select(collection)).first() is None:
                connection.execute(
                    collection.insert().values(uuid=uuid.uuid4().hex, next_id=1, revision=0)
                )
                log_change(connection)
            return read_state(connection)

    def _open_blobs(self, state: State) -> Blobs:
        """The storage that the collection remembers, unless its files have been moved."""
        url = self.settings.storage or state.storage
        blobs = open_blobs(url, state.uuid, self.settings.data, self.database)
        if url != state.storage:
            with self.database.write() as connection:
                any_picture = select(images.c.sha256).where(images.c.sha256.is_not(None)).limit(1)
                sha256 = connection.scalar(any_picture)
                if sha256 and not blobs.exists(thumbnail_key(sha256)):
                    raise ConflictError(
                        f"This collection's files are not in {url}. Leave out --storage, "
                        "or copy the collection there with `likethese move`."
                    )
                next(blobs.keys(), None)  # Never remember a storage that cannot be reached.
                connection.execute(collection.update().values(storage=url))
        return blobs
