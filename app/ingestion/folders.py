"""Indexing the files in folders, which stay where they are."""

import os
import unicodedata
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import takewhile
from pathlib import Path

from sqlalchemy import select

from app.collection.pictures import content_hash
from app.ingestion.commit import Source
from app.ingestion.pipeline import Pipeline
from app.ingestion.records import Outcome, Progress, Trouble
from app.ingestion.vanished import under
from app.storage.blobs import FolderBlobs
from app.storage.database import AnyRow
from app.storage.schema import files
from app.storage.store import Store
from core.decoding import MAX_BYTES
from core.errors import InputError
from core.folders import Entry, display_name, walk


def _text(path: Path) -> str:
    return unicodedata.normalize("NFC", display_name(path))


def _signature(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES) + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error


def indexable(store: Store, path: Path) -> Path:
    """The one name under which a file or folder is indexed, however it was typed."""
    resolved = path.resolve()
    if _is_own(store, resolved):
        raise InputError(f"{path} is the collection's own folder; choose another, or move --data.")
    with store.database.read() as connection:
        known = connection.scalar(select(files.c.path).where(under(resolved)).limit(1))
    # One that was indexed before may be on an unplugged drive; any other is a slip.
    if not (known or resolved.exists()):
        raise InputError(f"{path} does not exist.")
    return resolved


def _is_own(store: Store, path: Path) -> bool:
    """The collection may lie inside an indexed folder, and must not index its own thumbnails."""
    return isinstance(store.blobs, FolderBlobs) and store.blobs.holds(path)


class FolderIndexer:
    """Adds what is new or changed, and counts what became of every file in `progress`."""

    def __init__(self, store: Store, pipeline: Pipeline, *, restore_deleted: bool) -> None:
        """`restore_deleted`: whether pictures deleted from the collection are added again."""
        self.progress = Progress()
        self._store = store
        self._pipeline = pipeline
        self._restore_deleted = restore_deleted

    def find(
        self, root: Path, start: Path, go_on: Callable[[], bool] = lambda: True
    ) -> list[Source]:
        """The files at or below `start` that need indexing, named by their path from `root`."""
        with self._store.database.read() as connection:
            rows = connection.execute(select(files).where(under(start)))
            known = {row.path: row for row in rows}
            without_image = select(files.c.sha256).where(files.c.image_id.is_(None))
            deleted = set(connection.scalars(without_image))
        found = []
        remounted: dict[str, str] = {}
        for entry in takewhile(lambda _: go_on(), walk(start)):
            row = known.get(os.fsencode(entry.path))
            if source := self._source(root, entry, row, remounted):
                if deleted and not self._restore_deleted and self._stays_deleted(source, deleted):
                    self._skip("deleted from the collection")
                else:
                    found.append(source)
                    self.progress.found += 1
        for old, new in remounted.items():
            # A drive can get another number each time it is plugged in.
            with self._store.database.write() as connection:
                same_drive = files.update().where(under(start), files.c.device == old)
                connection.execute(same_drive.values(device=new))
        return found

    def add(self, sources: Iterable[Source]) -> Generator[Outcome]:
        for outcome in self._pipeline.add(sources):
            if outcome.error:
                self._fail(outcome.name, outcome.error)
            elif outcome.status == "duplicate":
                self.progress.duplicate += 1
            else:
                self.progress.added += 1
                if outcome.warning:
                    self.progress.warnings.append(
                        Trouble(name=outcome.name, reason=outcome.warning)
                    )
            yield outcome

    def _source(
        self, root: Path, entry: Entry, row: AnyRow | None, remounted: dict[str, str]
    ) -> Source | None:
        path = entry.path
        name = _text(Path(path.name) if path == root else path.relative_to(root))
        name = name.replace(os.sep, "/")
        if entry.skipped or _is_own(self._store, path):
            self._skip(entry.skipped or "the collection's own file")
            return None
        try:
            status = path.stat()
        except OSError as error:
            entry = Entry(path, error=f"cannot be read: {error.strerror}")
        if entry.error:
            self.progress.found += 1
            self._fail(name, entry.error)
            return None
        if row and row.signature == _signature(status):
            if row.device != str(status.st_dev):
                remounted[row.device] = str(status.st_dev)
            if row.image_id is not None:
                self.progress.unchanged += 1
                return None
        file = {
            "path": os.fsencode(path),
            "folder": _text(path.parent),
            "name": name,
            "signature": _signature(status),
            "device": str(status.st_dev),
        }
        return Source(name, partial(_read, path), status.st_size, file)

    @staticmethod
    def _stays_deleted(source: Source, deleted: set[str]) -> bool:
        """By content, so that moving a deleted picture's file does not bring it back."""
        try:
            return content_hash(source.read()) in deleted
        except InputError:
            return False

    def _skip(self, reason: str) -> None:
        self.progress.skipped += 1
        counts = self.progress.skipped_because
        self.progress.skipped_because = counts | {reason: counts.get(reason, 0) + 1}

    def _fail(self, name: str, reason: str) -> None:
        self.progress.failed += 1
        self.progress.failures.append(Trouble(name=name, reason=reason))
