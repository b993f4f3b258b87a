"""Indexing the files that a manifest lists, which stay where they are."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from app.codes.current import CurrentCodes
from app.ingestion.apply.labels import merged
from app.ingestion.apply.turning import turn_pictures
from app.ingestion.cluster import cluster_pipeline
from app.ingestion.group.folder import FolderListings
from app.ingestion.group.sidecars import signature_of
from app.ingestion.incoming import VIDEO, Incoming, Labels, Outcome
from app.ingestion.pipeline import Pipeline
from app.ingestion.progress import Progress, Trouble
from app.ingestion.sources.folders.survey import is_own
from app.ingestion.sources.manifests.manifest import BadRow, Manifest, Row
from app.storage import files, pictures, records
from app.storage.database import Connection
from app.storage.files import File
from app.storage.rows import FileRow
from core.errors import InputError
from core.folders import display_name

TROUBLES_KEPT = 10_000

_IDS_AT_ONCE = 512
_FOLDERS_KEPT = 4096

_Count = Literal["added", "updated", "duplicate", "unchanged"]


class ManifestIndexer:
    """For one run. Each row is committed whole, so it may stop anywhere."""

    def __init__(
        self,
        current: CurrentCodes,
        manifest: Manifest,
        on_row: Callable[[], object],
        on_pictures: Callable[[list[int]], None],
    ) -> None:
        """`on_pictures` hears the ids of the good rows, some at a time."""
        self._current = current
        self._store = current.store
        self._manifest = manifest
        self._on_row = on_row
        self._on_pictures = on_pictures
        self._folder = Path(manifest.folder)
        self._resolved = lru_cache(_FOLDERS_KEPT)(Path.resolve)
        self._folders = FolderListings()
        self._progress = Progress(found=manifest.count)
        self._ids: list[int] = []
        self._waiting: list[tuple[int, int | None]] = []  # Each one's line, and its path's picture.

    def run(self) -> Progress:
        self._current.choose_encoding()
        store, encoding = self._store, self._current.encoding()
        encoding.load_model()
        ray, models = store.settings.ray, store.settings.models
        with (
            closing(cluster_pipeline(ray, encoding, models) if ray else Pipeline()) as pipeline,
            closing(pipeline.add(store, encoding, self._changed())) as outcomes,
        ):
            for incoming, outcome in outcomes:
                if outcome is VIDEO:
                    outcome = pipeline.start_video(store, encoding, incoming).done.result()
                self._note(outcome, *self._waiting.pop(0))
        turn_pictures(store, encoding)
        self._pass_on()
        return self._progress

    def _changed(self) -> Iterator[Incoming]:
        first_lines = _first_lines(self._manifest)
        for row in self._manifest:
            self._on_row()
            if isinstance(row, BadRow):
                self._fail(row.line, None, row.reason)
                continue
            try:
                if (first := first_lines(row)) != row.line:
                    raise InputError(f"line {first:,} has the same external_id")
                with self._store.database.read() as connection:
                    incoming, seen = self._incoming(connection, row)
                    same = seen and _unchanged_picture(connection, incoming, seen)
            except InputError as error:
                self._fail(row.line, self._file_name(row), str(error))
                continue
            if same:
                self._count("unchanged", same)
            else:
                self._waiting.append((row.line, seen.image_id if seen else None))
                yield incoming

    def _incoming(self, connection: Connection, row: Row) -> tuple[Incoming, FileRow | None]:
        """With what was last seen at its path."""
        assert row.path
        try:
            status = row.path.stat()
            path = self._as_scanned(connection, row.path)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from error
        if not stat.S_ISREG(status.st_mode) or is_own(self._store, path):
            raise InputError("is not a picture's file")
        root = self._folder if path.is_relative_to(self._folder) else path.parent
        file = File.seen(root, path, status)
        if seen := files.at(connection, file.path):
            file = file._replace(name=seen.name)
        given = Labels(
            row.external_id, row.tags, row.metadata, row.name, from_manifest=True, facts=row.facts
        )
        sha256 = files.known_hash(seen, file)
        return self._folders.incoming(file, status.st_size, labels=given, sha256=sha256), seen

    def _as_scanned(self, connection: Connection, path: Path) -> Path:
        """A scan gives a file its real path, unless only a link in the folder leads to it."""
        real: Path = self._resolved(path.parent) / path.name
        if real == path or files.at(connection, os.fsencode(real)):
            return real
        leads_out = path.is_relative_to(self._folder) and not real.is_relative_to(self._folder)
        return path if leads_out or files.at(connection, os.fsencode(path)) else real

    def _file_name(self, row: Row) -> str:
        assert row.path
        return display_name(row.path).removeprefix(display_name(self._folder) + os.sep)

    def _note(self, outcome: Outcome, line: int, held_before: int | None) -> None:
        if outcome.id is None:
            self._fail(line, outcome.name, outcome.error or "")
            return
        if outcome.warning:
            _keep(self._progress.warnings, line, outcome.name, outcome.warning)
        if outcome.status == "replaced" or outcome.id == held_before:
            self._count("updated", outcome.id)
        else:
            self._count("added" if outcome.status == "added" else "duplicate", outcome.id)

    def _fail(self, line: int, name: str | None, reason: str) -> None:
        self._progress.failed += 1
        _keep(self._progress.failures, line, name, reason)

    def _count(self, what: _Count, image_id: int) -> None:
        setattr(self._progress, what, getattr(self._progress, what) + 1)
        self._ids.append(image_id)
        if len(self._ids) == _IDS_AT_ONCE:
            self._pass_on()

    def _pass_on(self) -> None:
        ids, self._ids = self._ids, []
        self._on_pictures(ids)
        self._store.empty_trash()
        self._current.copies.arrived(ids)


def _keep(troubles: list[Trouble], line: int, name: str | None, reason: str) -> None:
    if len(troubles) < TROUBLES_KEPT:
        troubles.append(
            Trouble(name=f"line {line}" + (f" ({name})" if name else ""), reason=reason)
        )


def _first_lines(manifest: Manifest) -> Callable[[Row], int]:
    """Where each row's external id first stood. Only ids that repeat are held as text."""
    ids = (row.external_id for row in manifest if isinstance(row, Row) and row.external_id)
    hashes = np.fromiter(map(hash, ids), np.int64)
    hashes.sort()
    repeated = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
    lines: dict[str, int] = {}

    def first_line(row: Row) -> int:
        if row.external_id and hash(row.external_id) in repeated:
            return lines.setdefault(row.external_id, row.line)
        return row.line

    return first_line


def _unchanged_picture(connection: Connection, incoming: Incoming, seen: FileRow) -> int | None:
    """The id of the row's picture, if the row would change nothing."""
    if not incoming.sha256 or seen.sidecars != signature_of(incoming.sidecars):
        return None
    if external_id := incoming.labels.external_id:
        picture = records.with_external_id(connection, external_id)
    else:
        picture = pictures.with_id(connection, seen.image_id)
    if picture is None or seen.image_id not in (picture.id, picture.files_of):
        return None
    is_changed = merged(connection, picture, incoming.labels).changes(connection, picture)
    return None if is_changed else picture.id
