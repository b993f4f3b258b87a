"""Backups, and moves between stores.

A backup is a zip of an embedded collection's folder, whatever database and storage it came from:
`collection.sqlite`, `originals/` and `thumbnails/`. Restoring migrates it like any collection.
"""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from app.maintenance.copying import (
    copy_database,
    copy_files,
    copy_files_while_serving,
    count_images,
    require_empty,
)
from app.settings import Settings
from app.storage.blobs import read_blob
from app.storage.database import FILE_NAME
from app.storage.store import Store
from core.durable import atomic_path, make_folder
from core.errors import InputError

_STORED_FILE = re.compile(r"(originals|thumbnails)/[0-9a-f]{2}/[0-9a-f]{64}(\.jpg)?")


@dataclass
class Copied:
    images: int
    missing_originals: list[str]


@contextmanager
def _scratch(folder: Path) -> Iterator[Settings]:
    # Not the system's temporary folder, which may be small or held in memory.
    with TemporaryDirectory(".partial", ".likethese-", folder) as path:
        yield Settings(Path(path))


def backup(source: Store, file: Path) -> Copied:
    if file.exists() and file.stat().st_size and not _is_backup(file):
        raise InputError(f"{file} exists and is not a backup, so it was not overwritten.")
    make_folder(file.absolute().parent)
    with (
        _scratch(file.parent) as scratch,
        atomic_path(file) as output,
        zipfile.ZipFile(output, "w") as archive,
    ):
        with closing(Store(scratch)) as copy:
            copy_database(source, copy)
            lost = copy_files_while_serving(source, copy, archive.writestr)
            images = count_images(copy)
        archive.write(scratch.data / FILE_NAME, FILE_NAME)
    return Copied(images, lost)


def restore(file: Path, settings: Settings) -> Copied:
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
                    return _fill(target, saved, lambda k: archive.read(k) if k in present else b"")
        except (zipfile.BadZipFile, EOFError) as error:
            raise InputError(f"{file} is damaged, so nothing was restored: {error}") from error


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
    lost = [row.name for row in copy_files(source, read, target.blobs.put)]
    copy_database(source, target)
    return Copied(count_images(target), lost)


def _is_backup(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return FILE_NAME in archive.namelist()
    except zipfile.BadZipFile:
        return False
