"""Everything durable about a collection: its database and its stored files."""

import os
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from app.errors import ConflictError, DiskFullError, NotFoundError
from app.settings import Settings
from app.storage import copies, registry
from app.storage.blobs import Blobs, open_blobs, original_key, thumbnail_key
from app.storage.changes import State, note_change, read_state
from app.storage.contents import needed_keys
from app.storage.database import Connection, Database, database_url
from app.storage.pictures import PRESENT
from app.storage.schema import collection, images, trash
from core.durable import make_folder

_RESERVED_BYTES = 64 * 2**20
_BALLAST_BYTES = 2**20
_REMOVED_AT_ONCE = 8  # Under the write lock, and each may be two calls to object storage.


class Store:
    def __init__(
        self, settings: Settings, *, create: bool = True, within: "tuple[Store, str] | None" = None
    ) -> None:
        """The default collection's; or, `within` that and by its uuid, a named one's."""
        self.settings = settings
        if within:
            default, identity = within
            self.database: Database = default.database.of_collection(identity, settings.data)
        else:
            default, identity = self, uuid.uuid4().hex
            self.database = Database(database_url(settings.database, settings.data))
        self._within = within
        self._shared_folder: Path = default.settings.data
        try:
            self.drop_ballast_if_full()
            if not create and self.database.format() is None:
                place = settings.data if settings.database is None else "that database"
                raise NotFoundError(
                    f"There is no collection in {place}. `add` or `serve` makes one."
                )
            make_folder(settings.data)
            self.database.migrate()
            self.blobs = self._open_blobs(self._initial_state(identity))
        except BaseException:
            self.database.close()
            raise

    def state(self) -> State:
        with self.database.read() as connection:
            return read_state(connection)

    def was_deleted(self) -> bool:
        if self._within is None:
            return False
        default, identity = self._within
        with default.database.read() as connection:
            entry = registry.with_name(connection, self.settings.collection)
        return entry is None or entry.uuid != identity

    def require_room(self) -> None:
        """Stop adding just short of a full disk, so that sessions and deletes still fit."""
        if self.database.embedded:
            disk = shutil.disk_usage(self.settings.data)
            if disk.free < min(_RESERVED_BYTES, disk.total // 20):
                raise DiskFullError

    def keep_ballast(self) -> None:
        """Other programs can fill the disk too, and even a deletion needs some room at first."""
        if self.database.embedded and self._free_bytes() > 4 * _BALLAST_BYTES:
            with suppress(OSError), self._ballast.open("xb") as file:
                file.write(os.urandom(_BALLAST_BYTES))  # A disk may compress zeros.

    def drop_ballast_if_full(self) -> None:
        with suppress(OSError):
            if self._free_bytes() < _BALLAST_BYTES // 4:
                self._ballast.unlink()

    def empty_trash(self) -> None:
        """Remove the stored files of deleted, edited and missing pictures."""
        waiting = select(trash.c.sha256).limit(_REMOVED_AT_ONCE)
        while True:
            with self.database.read() as connection:
                contents = connection.scalars(waiting).all()
            if not contents:
                return
            with self.database.write() as connection:
                connection.execute(trash.delete().where(trash.c.sha256.in_(contents)))
                self.remove_unused_files(connection, contents)
                for sha256 in contents:
                    copies.keep_one_compared(connection, sha256)

    def remove_unused_files(self, writing: Connection, contents: Iterable[str]) -> None:
        """Needs the write lock, under which an upload also makes sure of its files."""
        for sha256 in contents:
            needed = needed_keys(writing, sha256)
            for key in (original_key(sha256), thumbnail_key(sha256)):
                if key not in needed:
                    self.blobs.delete(key)

    def close(self) -> None:
        self.database.close()

    @property
    def _ballast(self) -> Path:
        return self._shared_folder / "ballast"

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._shared_folder).free

    def _initial_state(self, identity: str) -> State:
        with self.database.read() as connection:
            if row := connection.execute(select(collection)).first():
                return State(*row)
        with self.database.write() as connection:
            if connection.execute(select(collection)).first() is None:
                connection.execute(collection.insert().values(uuid=identity, next_id=1, revision=0))
                note_change(connection, "labels")
            return read_state(connection)

    def _open_blobs(self, state: State) -> Blobs:
        """The storage that the collection remembers, unless its files have been moved."""
        url = self.settings.storage or state.storage
        blobs = open_blobs(url, state.uuid, self.settings.data, self._shared_folder, self.database)
        if url != state.storage:
            with self.database.write() as connection:
                any_picture = select(images.c.sha256).where(images.c.sha256.is_not(None), PRESENT)
                sha256 = connection.scalar(any_picture.limit(1))
                if sha256 and not blobs.exists(thumbnail_key(sha256)):
                    raise ConflictError(
                        f"This collection's files are not in {url}. Leave out --storage, "
                        "or copy the collection there with `likethese move`."
                    )
                next(blobs.keys(), None)  # Never remember a storage that cannot be reached.
                connection.execute(collection.update().values(storage=url))
        return blobs
