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
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from app.settings import Settings
from app.storage import keys, pictures
from app.storage.blobs import read_blob
from app.storage.copying import copy_database, require_empty
from app.storage.database import FILE_NAME, AnyRow
from app.storage.store import Store
from core.durable import atomic_path, make_folder
from core.errors import InputError

_STORED_FILE = re.compile(r"(originals|thumbnails)/[0-9a-f]{2}/[0-9a-f]{64}(\.jpg)?")
_SCRATCH = ".likethese-{}.partial"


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
        with atomic_path(zipped) as partial, zipfile.ZipFile(partial, "w") as archive:
            with closing(Store(scratch)) as copy:
                copy_database(source.database, copy.database)
                lost = _copy_files_while_serving(source, copy, archive.writestr)
                images = _count(copy)
            archive.write(scratch.data / FILE_NAME, FILE_NAME)
        # Built in the scratch folder, so that a kill leaves nothing outside it.
        with atomic_path(file) as partial:
            zipped.replace(partial)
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
                        target, saved, lambda k: archive.read(k) if k in present else b""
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
        return _fill(target, source, lambda key: read_blob(source.blobs, key))


def _fill(target: Store, source: Store, read: Callable[[str], bytes]) -> Copied:
    # Files first: interrupted, the target is still empty, and the command can be run again.
    lost = [row.name for row in _copy_files(source, read, target.blobs.put)]
    copy_database(source.database, target.database)
    return Copied(_count(target), lost)


def _copy_files(
    listed: Store, read: Callable[[str], bytes], write: Callable[[str, bytes], None]
) -> Iterator[AnyRow]:
    """Copy the stored files of the pictures in `listed`; yields those whose upload is lost."""
    rows = pictures.with_files(listed.database)
    for row in tqdm(rows, "Copying files", unit=" images", disable=None):
        content = b""
        for key in pictures.stored_keys(row):
            if content := read(key):
                write(key, content)
        # The original comes last. A thumbnail can be made again.
        if row.uploaded and not content:
            yield row


def _copy_files_while_serving(
    source: Store, copy: Store, write: Callable[[str, bytes], None]
) -> list[str]:
    """For a database just copied. Returns the names of uploads that the source has lost."""
    lost = []
    for row in _copy_files(copy, lambda key: read_blob(source.blobs, key), write):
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
