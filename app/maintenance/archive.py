"""Backups, and moves between stores.

A backup is a zip of an embedded data folder, whatever database and storage it came from:
`collection.sqlite`, `originals/` and `thumbnails/`, and the same in `collections/UUID/` for each
named collection. Restoring migrates it like any data folder.
"""

import re
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from tqdm import tqdm

from app.maintenance.transfer import Copied, Finish, copy_collections
from app.settings import COLLECTIONS_FOLDER, Settings
from app.storage import attachments, contents, facts, keys, pictures
from app.storage.blobs import original_key
from app.storage.changes import read_state
from app.storage.copying import copy_database
from app.storage.database import FILE_NAME
from app.storage.registry import DEFAULT, Entry
from app.storage.rows import AttachmentRow, PictureRow
from app.storage.store import Store
from app.storage.stores import Stores
from core.durable import atomic_path, make_folder
from core.errors import InputError

_FOLDER = f"({COLLECTIONS_FOLDER}/[0-9a-f]{{32}}/)?"
_DATABASE = re.compile(_FOLDER + re.escape(FILE_NAME))
_STORED_FILE = re.compile(_FOLDER + r"(originals|thumbnails)/[0-9a-f]{2}/[0-9a-f]{64}(\.jpg)?")
_SCRATCH = ".likethese-{}.partial"

_Read = Callable[[str], IO[bytes] | None]
_Write = Callable[[str, IO[bytes]], None]


def remove_abandoned_scratch(folder: Path) -> None:
    """What a killed backup or restore left. One that is running holds its lock."""
    for scratch in folder.glob(_SCRATCH.format("*")):
        with suppress(Timeout, OSError):
            with FileLock(scratch / "lock", timeout=0):
                pass
            shutil.rmtree(scratch)


@contextmanager
def _scratch(folder: Path) -> Iterator[Settings]:
    # Not the system's temporary folder, which may be small or held in memory.
    remove_abandoned_scratch(folder)
    scratch = folder / _SCRATCH.format(secrets.token_hex(4))
    try:
        make_folder(scratch)
        with FileLock(scratch / "lock"):
            yield Settings(scratch)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def backup(source: Store, file: Path, only: str | None = None) -> Copied:
    if file.exists() and file.stat().st_size and not _is_backup(file):
        raise InputError(f"{file} exists and is not a backup, so it was not overwritten.")
    stores = Stores(source)
    chosen = {stores.require(only): only} if only else None
    with _scratch(file.absolute().parent) as scratch:
        zipped = scratch.data / "backup.zip"
        with atomic_path(zipped) as growing, zipfile.ZipFile(growing, "w") as archive:

            def save(old: Store, new: Store, with_keys: bool, finish: Finish) -> list[str]:
                copy_database(old.database, new.database, with_keys, finish)
                write = partial(_add_entry, archive, _prefix(new, scratch))
                return _copy_files_while_serving(old, new, _Copier(old.blobs.open, write))

            with closing(Store(scratch)) as copy:
                copied = copy_collections(stores, Stores(copy), chosen, save)
            for database in scratch.data.rglob(FILE_NAME):
                archive.write(database, database.relative_to(scratch.data))
        # Built in the scratch folder, so that a kill leaves nothing outside it.
        with atomic_path(file) as finished:
            zipped.replace(finished)
    return copied


def restore(
    file: Path, settings: Settings, only: str | None = None, *, keep_keys: bool = False
) -> Copied:
    """A backup cannot know which of its keys were revoked later, so by default none works."""
    if not _is_backup(file):
        raise InputError(f"{file} is not a likethese backup, or has been cut short.")
    with closing(Store(settings)) as target, _scratch(settings.data) as scratch:
        try:
            with zipfile.ZipFile(file) as archive:
                for name in filter(_DATABASE.fullmatch, archive.namelist()):
                    archive.extract(name, scratch.data)
                present = set(filter(_STORED_FILE.fullmatch, archive.namelist()))

                def load(old: Store, new: Store, with_keys: bool, finish: Finish) -> list[str]:
                    def read(key: str) -> IO[bytes] | None:
                        return archive.open(prefix + key) if prefix + key in present else None

                    prefix = _prefix(old, scratch)
                    return _fill(old, new, read, with_keys, finish)

                with closing(Store(scratch, create=False)) as saved:
                    chosen = _chosen(Stores(saved), only)
                    with saved.database.write() as connection:
                        suspended = 0 if keep_keys or chosen else keys.suspend_all(connection)
                    copied = copy_collections(Stores(saved), Stores(target), chosen, load)
        except (zipfile.BadZipFile, EOFError) as error:
            raise InputError(f"{file} is damaged, so nothing was restored: {error}") from error
    copied.suspended_keys = suspended
    return copied


def move(source: Store, target: Store, only: str | None = None) -> Copied:
    """The source is left whole. Each collection takes no writes while it is copied."""

    def copy(old: Store, new: Store, with_keys: bool, finish: Finish) -> list[str]:
        with old.database.write():
            return _fill(old, new, old.blobs.open, with_keys, finish)

    if source.state().uuid == target.state().uuid:
        raise InputError("The destination is the collection itself.")
    stores = Stores(source)
    chosen = {stores.require(only): only} if only else None
    return copy_collections(stores, Stores(target), chosen, copy)


def _chosen(saved: Stores, only: str | None) -> dict[Entry, str] | None:
    """The collections to take from a backup, with their new names. None for all, and the keys."""
    entries = saved.entries()
    with saved.default.database.read() as connection:
        if entries[1:] and not (read_state(connection).epoch or keys.listing(connection)):
            entries.remove(DEFAULT)  # It is there only to list the others.
    if only is None:
        return None if DEFAULT in entries else {entry: entry.name for entry in entries}
    for entry in entries:
        if entry.name == only or len(entries) == 1:
            return {entry: only}
    held = ", ".join(entry.name for entry in entries)
    raise InputError(f"The backup has no collection named {only!r}. It holds {held}.")


def _prefix(store: Store, scratch: Settings) -> str:
    return "".join(f"{part}/" for part in store.settings.data.relative_to(scratch.data).parts)


def _fill(old: Store, new: Store, read: _Read, with_keys: bool, finish: Finish) -> list[str]:
    # Files first: interrupted, the target is still empty, and the command can be run again.
    copy = _Copier(read, new.blobs.put)
    lost = [row.name for row in copy.pictures(old)] + [row.name for row in copy.attachments(old)]
    copy_database(old.database, new.database, with_keys, finish)
    return lost


class _Copier:
    """Copies stored files, each once however many pictures have it."""

    def __init__(self, read: _Read, write: _Write) -> None:
        self._read = read
        self._write = write
        self._done: set[str] = set()

    def pictures(self, store: Store) -> Iterator[PictureRow]:
        """Yields those whose upload is lost."""
        rows = pictures.with_files(store.database)
        return filterfalse(self.picture, tqdm(rows, "Copying files", unit=" images", disable=None))

    def picture(self, row: PictureRow) -> bool:
        copied = [self._file(key) for key in pictures.stored_keys(row)]
        # The original comes last. A thumbnail can be made again.
        return not row.uploaded or copied[-1]

    def attachments(self, store: Store) -> Iterator[AttachmentRow]:
        """Yields those that are lost."""
        rows = attachments.every(store.database)
        return (row for row in rows if not self._file(original_key(row.sha256)))

    def _file(self, key: str) -> bool:
        """False if it is not there or is empty."""
        if key not in self._done and (file := self._read(key)):
            with file:
                if file.read(1):
                    file.seek(0)
                    self._write(key, file)
                    self._done.add(key)
        return key in self._done


def _add_entry(archive: zipfile.ZipFile, prefix: str, key: str, file: IO[bytes]) -> None:
    with archive.open(prefix + key, "w", force_zip64=True) as entry:
        shutil.copyfileobj(file, entry, 2**20)


def _copy_files_while_serving(source: Store, copy: Store, copier: _Copier) -> list[str]:
    """For a database just copied. Returns the names of uploads that the source has lost."""
    lost = [
        row.name for row in list(copier.pictures(copy)) if not _catch_up(source, copy, copier, row)
    ]
    for row in copier.attachments(copy):
        with source.database.read() as reading, copy.database.write() as writing:
            if row in attachments.of(reading, row.image_id):
                lost.append(row.name)
            else:
                attachments.remove(writing, row)
    return lost


def _catch_up(source: Store, copy: Store, copier: _Copier, row: PictureRow) -> bool:
    """For a picture whose upload is not there. True if it was deleted or replaced meanwhile."""
    with source.database.frozen() as reading, copy.database.write() as writing:
        now, epoch = pictures.with_id(reading, row.id), read_state(writing).epoch
        if now is None:
            pictures.delete(writing, [row.id])
            return True
        if now.sha256 == row.sha256 or not now.uploaded or epoch != read_state(reading).epoch:
            return False
        assert epoch
        pictures.update(writing, row.id, external_id=row.external_id or now.external_id)
        contents.replace(writing, epoch, row.id, contents.read(reading, epoch, now))
        facts.refresh(writing, [row.id])
    return copier.picture(now) or _catch_up(source, copy, copier, now)


def _is_backup(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return FILE_NAME in archive.namelist()
    except zipfile.BadZipFile:
        return False
