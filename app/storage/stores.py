"""Making, finding and deleting the stores of named collections.

A collection is made without a name and gets it last, and a deletion takes the name first. So no
process sees half of one, and whatever a kill leaves has a row by which `sweep` finds it.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import structlog
from sqlalchemy import ColumnElement, exc, select

from app.errors import ConflictError, DiskFullError, NotFoundError, UnknownCollectionError
from app.settings import COLLECTIONS_FOLDER, Settings, is_collection_name
from app.storage import registry
from app.storage.blobs import erase_blobs
from app.storage.changes import read_state
from app.storage.failures import explained
from app.storage.registry import DEFAULT, Entry
from app.storage.rows import DeletedCollectionRow
from app.storage.schema import collection, now
from app.storage.server_schema import collections
from app.storage.store import Store

# Longer than a restore or a move takes.
_MAKING_LASTS = timedelta(days=7)
# A process that had the collection open may write more files, and other machines hold snapshots.
_SWEPT_FOR = timedelta(days=1)
_NAMELESS = collections.c.name.is_(None)
_DELETED = select(collections).where(collections.c.deleted_at.is_not(None))

log = structlog.get_logger()


class Stores:
    def __init__(self, default: Store) -> None:
        self.default = default
        self._database = default.database

    def entries(self) -> list[Entry]:
        """The default collection first."""
        with self._database.read() as connection:
            return registry.entries(connection)

    def find(self, name: str) -> Entry | None:
        if name == DEFAULT.name:
            return DEFAULT
        with self._database.read() as connection:
            return registry.with_name(connection, name) if is_collection_name(name) else None

    def require(self, name: str) -> Entry:
        if entry := self.find(name):
            return entry
        raise UnknownCollectionError(name)

    def was_deleted(self, entry: Entry) -> bool:
        return self.find(entry.name) != entry

    def open(self, entry: Entry, choice: Settings | None = None, *, create: bool = False) -> Store:
        """A named one. Only `choice` can ask for features, a descriptor or regions."""
        own = self.default.settings
        settings = replace(
            choice or own.without_encoding(),
            collection=entry.name,
            data=self._folder(entry.uuid),
            storage=self.default.state().storage if create else own.storage,
        )
        try:
            return Store(settings, create=create, within=(self.default, entry.uuid))
        except NotFoundError as error:
            if self.was_deleted(entry):
                raise UnknownCollectionError(entry.name) from error
            raise ConflictError(
                f"The database of the collection {entry.name!r} is gone. Delete the collection, "
                "and restore it from a backup."
            ) from error

    @contextmanager
    def opened(self, entry: Entry) -> Iterator[Store]:
        if entry == DEFAULT:
            yield self.default
        else:
            with closing(self.open(entry)) as store:
                yield store

    @contextmanager
    def reserved(self, name: str) -> Iterator[Entry]:
        """A place to make a collection in. It is erased unless the block publishes it."""
        entry = Entry(name, uuid.uuid4().hex)
        self.default.require_room()
        with self._database.write() as connection:
            registry.require_free(connection, name)
            row = {"uuid": entry.uuid, "storage": read_state(connection).storage}
            connection.execute(collections.insert().values(**row, created_at=now()))
        try:
            yield entry
        finally:
            if self._mark_deleted(collections.c.uuid == entry.uuid, _NAMELESS):
                self.sweep(entry.uuid)

    def publish(self, entry: Entry) -> None:
        with self._database.write() as connection:
            registry.publish(connection, entry)

    def delete(self, entry: Entry) -> None:
        if entry == DEFAULT:
            raise ConflictError("The default collection cannot be deleted.")
        storage = None
        # A damaged collection can be deleted too.
        with (
            suppress(exc.SQLAlchemyError),
            closing(self._database.of_collection(entry.uuid, self._folder(entry.uuid))) as database,
            database.read() as connection,
        ):
            storage = connection.scalar(select(collection.c.storage))  # In any format.
        this, remembered = collections.c.uuid == entry.uuid, {"storage": storage} if storage else {}
        try:
            self._mark_deleted(this, **remembered)
        except (DiskFullError, exc.OperationalError) as error:
            if not (self._database.embedded and isinstance(explained(error), DiskFullError)):
                raise
            # Its own files make the room. A kill here leaves a name, which can be deleted again.
            shutil.rmtree(self._folder(entry.uuid), ignore_errors=True)
            self._mark_deleted(this, **remembered)
        self.sweep(entry.uuid)

    def abandon_unfinished(self, older_than: timedelta = _MAKING_LASTS) -> None:
        begun = collections.c.created_at <= now() - older_than
        unfinished = _NAMELESS & begun & collections.c.deleted_at.is_(None)
        with self._database.read() as connection:
            found = connection.execute(select(collections).where(unfinished)).first()
        if found:
            self._mark_deleted(unfinished)
        self.sweep()

    def sweep(self, only: str | None = None) -> None:
        """Erase what deleted collections left. What cannot be erased now is tried again later."""
        with self._database.read() as connection:
            rows = [row for row in connection.execute(_DELETED) if only in (None, row.uuid)]
        for row in rows:
            try:
                self._erase(row)
            except Exception as error:
                reason = explained(error) or error
                log.warning("a deleted collection will be erased later", reason=str(reason))

    def _mark_deleted(self, *which: ColumnElement[bool], **columns: str) -> int:
        deletion = collections.update().where(*which).values(name=None, deleted_at=now(), **columns)
        with self._database.write() as connection:
            return connection.execute(deletion).rowcount

    def _erase(self, row: DeletedCollectionRow) -> None:
        folder = self._folder(row.uuid)
        self._database.of_collection(row.uuid, folder).drop()
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        if row.storage:
            erase_blobs(row.storage, row.uuid)
        if row.deleted_at < now() - _SWEPT_FOR:
            with self._database.write() as connection:
                connection.execute(collections.delete().where(collections.c.uuid == row.uuid))

    def _folder(self, uuid: str) -> Path:
        return self.default.settings.data / COLLECTIONS_FOLDER / uuid
