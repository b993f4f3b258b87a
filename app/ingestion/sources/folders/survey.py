"""Comparing what lies in folders with what was last seen there."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from app.ingestion.group.folder import COMPANION, FolderListings
from app.ingestion.group.sidecars import signature_of, update_sidecars
from app.ingestion.incoming import Incoming, SidecarFile
from app.ingestion.progress import Tally
from app.storage import files
from app.storage.blobs import FolderBlobs
from app.storage.database import in_chunks
from app.storage.files import File, name_in, path_of, signature
from app.storage.rows import FileRow
from app.storage.store import Store
from core.file_names import is_raw
from core.folders import Entry

DELETED = "deleted from the collection"
RAW = "RAW beside its JPEG"
CLIP = "Live Photo clip"

_REFRESHED_AT_ONCE = 2000
_SIDECARS_AT_ONCE = 200


def is_own(store: Store, path: Path) -> bool:
    """The collection may lie inside an indexed folder, and must not index its own thumbnails."""
    return isinstance(store.blobs, FolderBlobs) and store.blobs.holds(path)


class Survey:
    """For one scan. It reads changed sidecars itself, as those need no model."""

    def __init__(self, store: Store, folders: FolderListings, tally: Tally, watching: bool) -> None:
        self.unseen: list[FileRow] = []
        """The rows that no entry came to."""
        self._store = store
        self._folders = folders
        self._tally = tally
        self._watching = watching
        self._redescribed: list[tuple[FileRow, list[SidecarFile]]] = []

    def changed(self, root: Path, start: Path, entries: Iterable[Entry]) -> Iterator[Incoming]:
        """The files that need indexing, named by their path from `root`.

        One that comes with its hash is unchanged, but may be the clip or the RAW of a still.
        """
        with self._store.database.read() as connection:
            known = {row.path: row for row in files.under(connection, start)}
        outdated = []
        for path, status in self._readable(root, entries):
            row = known.pop(os.fsencode(path), None)
            sha256 = None
            if row and files.fits(row, status):
                sha256 = row.sha256 if row.image_id else None
                # A drive can get another number each time it is plugged in.
                now = signature(status), str(status.st_dev), files.inode(status)
                if (row.signature, row.device, row.inode) != now:
                    outdated.append((row, status))
                if self._needs_nothing(path, row):
                    continue
            yield self._folders.incoming(
                File.seen(root, path, status),
                status.st_size,
                sha256=sha256,
                wanted="unless_deleted" if self._watching else "always",
            )
        for chunk in in_chunks(outdated, _REFRESHED_AT_ONCE):
            with self._store.database.write() as connection:
                files.refresh(connection, chunk)
        self._read_sidecars()
        self.unseen += known.values()

    def _readable(
        self, root: Path, entries: Iterable[Entry]
    ) -> Iterator[tuple[Path, os.stat_result]]:
        """The others are counted."""
        for path, skipped, error in ((each.path, each.skipped, each.error) for each in entries):
            if skipped or is_own(self._store, path):
                self._tally.skip(skipped or "the collection's own file")
                continue
            try:
                status = path.stat()
            except OSError as failure:
                error = f"cannot be read: {failure.strerror}"
            if error:
                self._tally.found += 1
                self._tally.fail(path, name_in(root, path), error)
            else:
                yield path, status

    def _needs_nothing(self, path: Path, row: FileRow) -> bool:
        """For a file that has not changed. If so, it is counted."""
        stills = self._folders.stills_of(path)
        is_updated = bool(row.image_id or row.companion_of) and self._check_sidecars(path, row)
        if row.image_id:
            self._tally.unchanged += not (stills or is_updated)
            return not stills
        if not row.sha256.startswith(COMPANION):
            reason = DELETED if self._watching else None
        elif row.sha256 != self._folders.stills_signature(path):
            reason = None
        elif is_raw(path.name):
            reason = RAW if row.companion_of or self._watching else None
        else:
            reason = CLIP
        if reason and not is_updated:
            self._tally.skip(reason)
        return reason is not None

    def _check_sidecars(self, path: Path, row: FileRow) -> bool:
        """Whether they have changed."""
        sidecars = self._folders.sidecars_of(path, is_companion=bool(row.companion_of))
        if row.sidecars == signature_of(sidecars):
            self._tally.warn(path, row.name, row.warning, row.sidecar_warning)
            return False
        self._redescribed.append((row, sidecars))
        if len(self._redescribed) == _SIDECARS_AT_ONCE:
            self._read_sidecars()
        return True

    def _read_sidecars(self) -> None:
        waiting, self._redescribed = self._redescribed, []
        warnings = update_sidecars(self._store, [(row.path, sidecars) for row, sidecars in waiting])
        for (row, _), warning in zip(waiting, warnings, strict=True):
            self._tally.warn(path_of(row), row.name, row.warning, warning)
        self._tally.updated += len(waiting)
