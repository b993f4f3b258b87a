"""Backups, and moves between stores.

A backup is a zip of an embedded collection's folder, whatever database and storage it came from:
`collection.sqlite`, `originals/` and `thumbnails/`. Restoring migrates it like any collection.
"""

import re
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from tqdm import tqdm

from app.settings import Settings
from app.storage import keys, pictures
from app.storage.copying import copy_database, require_empty
from app.storage.database import FILE_NAME, AnyRow
from app.storage.store import Store
from core.durable import atomic_path, make_folder
from core.errors import InputError

_STORED_FILE = re.compile(r"(originals|thumbnails)/[0-9a-f]{2}/[0-9a-f]{64}(\.jpg)?")
_SCRATCH = ".likethese-{}.partial"

_Read = Callable[[str], IO[bytes] | None]
_Write = Callable[[str, IO[bytes]], None]


@dataclass
class Copied:
    images: int
    missing_originals: list[str]
    suspended_keys: int = 0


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


def backup(source: Store, file: Path) -> Copied:
    if file.exists() and file.stat().st_size and not _is_backup(file):
        raise InputError(f"{file} exists and is not a backup, so it was not overwritten.")
    with _scratch(file.absolute().parent) as scratch:
        zipped = scratch.data / "backup.zip"
        with atomic_path(zipped) as growing, zipfile.ZipFile(growing, "w") as archive:
            with closing(Store(scratch)) as copy:
                copy_database(source.database, copy.database)
                lost = _copy_files_while_serving(source, copy, partial(_add_entry, archive))
                images = _count(copy)
            archive.write(scratch.data / FILE_NAME, FILE_NAME)
        # Built in the scratch folder, so that a kill leaves nothing outside it.
        with atomic_path(file) as finished:
            zipped.replace(finished)
    return Copied(images, lost)


def restore(file: Path, settings: Settings, *, keep_keys: bool = False) -> Copied:
    """A backup cannot know which of its keys were revoked later, so by default none works."""
    if not _is_backup(file):
        raise InputError(f"{file} is not a likethese backup, or has been cut short.")
    with closing(Store(settings)) as target, _scratch(settings.data) as scratch:
        with target.database.read() as connection:
            require_empty(connection)
        try:
            with zipfile.ZipFile(file) as archive:
                archive.extract(FILE_NAME, scratch.data)
                present = set(filter(_STORED_FILE.fullmatch, archive.namelist()))
                with closing(Store(scratch, create=False)) as saved:
                    with saved.database.write() as connection:
                        suspended = 0 if keep_keys else keys.suspend_all(connection)
                    copied = _fill(
                        target, saved, lambda k: archive.open(k) if k in present else None
                    )
        except (zipfile.BadZipFile, EOFError) as error:
            raise InputError(f"{file} is damaged, so nothing was restored: {error}") from error
    copied.suspended_keys = suspended
    return copied


def move(source: Store, target: Store) -> Copied:
    """The source is left whole, and takes no writes meanwhile."""
    with target.database.read() as connection:
        require_empty(connection)
    if source.state().uuid == target.state().uuid:
        raise InputError("The destination is the collection itself.")
    with source.database.write():
        return _fill(target, source, source.blobs.open)


def _fill(target: Store, source: Store, read: _Read) -> Copied:
    # Files first: interrupted, the target is still empty, and the command can be run again.
    lost = [row.name for row in _copy_files(source, read, target.blobs.put)]
    copy_database(source.database, target.database)
    return Copied(_count(target), lost)


def _copy_files(listed: Store, read: _Read, write: _Write) -> Iterator[AnyRow]:
    """Copy the stored files of the pictures in `listed`; yields those whose upload is lost."""
    rows = pictures.with_files(listed.database)
    for row in tqdm(rows, "Copying files", unit=" images", disable=None):
        is_copied = False
        for key in pictures.stored_keys(row):
            is_copied = _copy_file(key, read, write)
        # The original comes last. A thumbnail can be made again.
        if row.uploaded and not is_copied:
            yield row


def _copy_file(key: str, read: _Read, write: _Write) -> bool:
    """False if it is not there or is empty."""
    if file := read(key):
        with file:
            if file.read(1):
                file.seek(0)
                write(key, file)
                return True
    return False


def _add_entry(archive: zipfile.ZipFile, key: str, file: IO[bytes]) -> None:
    with archive.open(key, "w", force_zip64=True) as entry:
        shutil.copyfileobj(file, entry, 2**20)


def _copy_files_while_serving(source: Store, copy: Store, write: _Write) -> list[str]:
    """For a database just copied. Returns the names of uploads that the source has lost."""
    lost = []
    for row in _copy_files(copy, source.blobs.open, write):
        with source.database.read() as connection:
            deleted_since = pictures.with_id(connection, row.id) is None
        if deleted_since:
            with copy.database.write() as connection:
                pictures.delete(connection, [row.id])
        else:
            lost.append(row.name)
    return lost


def _count(store: Store) -> int:
    with store.database.read() as connection:
        return pictures.count_present(connection)


def _is_backup(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return FILE_NAME in archive.namelist()
    except zipfile.BadZipFile:
        return False
