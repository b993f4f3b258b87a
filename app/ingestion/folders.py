"""Indexing the files in folders, which stay where they are.

Each step leaves the collection right, so a scan may stop anywhere. Known content is placed first:
only then can a file with new content be told from one that merely took another's name.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from app.codes.current import CurrentCodes
from app.ingestion.pipeline import Pipeline
from app.ingestion.records import Incoming, Outcome
from app.ingestion.tally import Tally
from app.ingestion.vanished import follow_moves, is_present, unlink, was_deleted
from app.storage import files, pictures
from app.storage.blobs import FolderBlobs
from app.storage.database import AnyRow, in_chunks
from app.storage.files import File, name_in, path_of, signature
from app.storage.store import Store
from core.decoding import MAX_BYTES
from core.errors import InputError
from core.folders import Entry, walk

Place = tuple[Path, Path]  # An indexed folder, and a path at or below it.

_REFRESHED_AT_ONCE = 2000
_EXCLUDED = "deleted from the collection"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES) + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error


def indexable(store: Store, path: Path) -> Path:
    """The one name under which a file or folder is indexed, however it was typed."""
    resolved = path.resolve()
    if is_own(store, resolved):
        raise InputError(f"{path} is the collection's own folder; choose another, or move --data.")
    with store.database.read() as connection:
        # One that was indexed before may be on an unplugged drive; any other is a slip.
        if not (resolved.exists() or files.count_under(connection, resolved)):
            raise InputError(f"{path} does not exist.")
    return resolved


def is_own(store: Store, path: Path) -> bool:
    """The collection may lie inside an indexed folder, and must not index its own thumbnails."""
    return isinstance(store.blobs, FolderBlobs) and store.blobs.holds(path)


class FolderIndexer:
    def __init__(self, current: CurrentCodes, pipeline: Pipeline, *, watching: bool) -> None:
        """Watching, a deleted file makes its picture missing, and a deleted picture stays so.

        Otherwise the user has asked for these very files: nothing goes, and all are added.
        """
        self.tally = Tally()
        self._current = current
        self._store = current.store
        self._database = current.store.database
        self._pipeline = pipeline
        self._watching = watching

    def sync(
        self,
        places: list[Place],
        go_on: Callable[[], bool] = lambda: True,
        entering: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """`go_on` is asked before each file, and `entering` hears of each folder first."""
        self.tally.forget([start for _, start in places])
        changed = {
            incoming.file: incoming
            for root, start in places
            if os.path.lexists(start)
            for incoming in self._changed(
                root, start, takewhile(lambda _: go_on(), walk(start, entering))
            )
        }
        with self._database.read() as connection:
            sizes = pictures.known_sizes(connection, {each.size for each in changed.values()})
        maybe_known = [
            replace(each, only_if_known=True) for each in changed.values() if each.size in sizes
        ]
        for file in self._add(maybe_known, go_on):
            del changed[file]
        if go_on():
            follow_moves(self._store, [start for _, start in places])
            if self._watching:
                self._drop_deleted(places)
        if go_on():
            self._add(self._edits_last(list(changed.values())), go_on)
        self._store.empty_trash()

    def _changed(self, root: Path, start: Path, entries: Iterable[Entry]) -> Iterator[Incoming]:
        """The files that need indexing, named by their path from `root`."""
        with self._database.read() as connection:
            known = {row.path: row for row in files.under(connection, start)}
        outdated = []
        for path, skipped, error in ((each.path, each.skipped, each.error) for each in entries):
            if skipped or is_own(self._store, path):
                self.tally.skip(skipped or "the collection's own file")
                continue
            try:
                status = path.stat()
            except OSError as failure:
                error = f"cannot be read: {failure.strerror}"
            if error:
                self.tally.found += 1
                self.tally.fail(path, name_in(root, path), error)
                continue
            row = known.get(os.fsencode(path))
            if row and files.fits(row, status):
                # A drive can get another number each time it is plugged in.
                if (row.signature, row.device) != (signature(status), str(status.st_dev)):
                    outdated.append((row, status))
                if row.image_id:
                    self.tally.unchanged += 1
                    self.tally.warn(path, row.name, row.warning)
                    continue
                if self._watching:
                    self.tally.skip(_EXCLUDED)
                    continue
            file = File.of(root, path, signature(status), status.st_dev)
            self.tally.found += 1
            read = partial(_read, path)
            yield Incoming(file.name, read, status.st_size, file, unless_excluded=self._watching)
        for chunk in in_chunks(outdated, _REFRESHED_AT_ONCE):
            with self._database.write() as connection:
                files.refresh(connection, chunk)

    def _drop_deleted(self, places: list[Place]) -> None:
        for root, start in places:
            with self._database.read() as connection:
                rows = files.under(connection, start)
            deleted = list(filter(was_deleted, rows))
            if is_present(root):
                self.tally.removed += unlink(self._store, deleted)

    def _edits_last(self, new: list[Incoming]) -> Iterator[Incoming]:
        """A picture may first turn up under a new name, with a content that it had before."""
        edits = []
        for incoming in new:
            if (row := self._row(incoming)) and row.image_id:
                edits.append(incoming)
            else:
                yield incoming
        for incoming in edits:
            yield replace(incoming, was_only_copy=not self._is_held_elsewhere(incoming))

    def _row(self, incoming: Incoming) -> AnyRow | None:
        assert incoming.file
        with self._database.read() as connection:
            return files.at(connection, incoming.file.path)

    def _is_held_elsewhere(self, incoming: Incoming) -> bool:
        if not ((own := self._row(incoming)) and own.image_id):
            return False
        with self._database.read() as connection:
            others = [
                row for row in files.holding(connection, own.image_id) if row.path != own.path
            ]
        return any(map(files.may_be_unchanged, others))

    def _add(self, given: Iterable[Incoming], go_on: Callable[[], bool]) -> list[File | None]:
        """Returns the files that need nothing more."""
        before: dict[File | None, AnyRow | None] = {}

        def noted() -> Iterator[Incoming]:
            for incoming in takewhile(lambda _: go_on(), given):
                before[incoming.file] = self._row(incoming)
                yield incoming

        done = []
        with closing(self._pipeline.add(self._store, self._current.encoding(), noted())) as added:
            for incoming, outcome in added:
                row = before.pop(incoming.file)
                if outcome or not incoming.only_if_known:
                    self._count(incoming, row, outcome)
                    done.append(incoming.file)
        return done

    def _count(self, incoming: Incoming, before: AnyRow | None, outcome: Outcome | None) -> None:
        assert incoming.file
        path, tally = path_of(incoming.file), self.tally
        if outcome is None:
            tally.found -= 1
            tally.skip(_EXCLUDED)
        elif outcome.error:
            tally.fail(path, outcome.name, outcome.error)
            # A file that is still being written keeps its picture, unless that has moved on.
            if before and self._is_held_elsewhere(incoming):
                unlink(self._store, [before])
        else:
            tally.warn(path, outcome.name, outcome.warning)
            if outcome.status == "added":
                tally.added += 1
            elif before and before.image_id == outcome.id:
                tally.found -= 1
                tally.unchanged += 1
            else:
                tally.duplicate += 1
