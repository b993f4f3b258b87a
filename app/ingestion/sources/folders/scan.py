"""Indexing the files in folders, which stay where they are.

Each step leaves the collection right, so a scan may stop anywhere. Known content is placed first:
only then can a file with new content be told from one that merely took another's name.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from app.codes.copy_finder import PICTURES_AT_ONCE
from app.codes.current import CurrentCodes
from app.ingestion import live_photos, raw_pairs
from app.ingestion.apply.turning import turn_pictures
from app.ingestion.group.companions import is_companion
from app.ingestion.group.folder import Neighbours, Place
from app.ingestion.incoming import Incoming, Outcome
from app.ingestion.pipeline import VIDEO, Pipeline
from app.ingestion.progress import Tally
from app.ingestion.raw_pairs import RawPairs
from app.ingestion.sources.folders.moves import follow_moved_files, follow_renamed_folders
from app.ingestion.sources.folders.survey import DELETED, Found, Survey, is_own
from app.ingestion.sources.folders.vanished import is_present, now_excluded, unlink, was_deleted
from app.ingestion.sources.folders.videos import Started, VideoQueue, Waiting
from app.pictures.folder_file import FolderFile
from app.storage import files, merging, pictures, turns
from app.storage.database import AnyRow
from app.storage.files import File, path_of, signature
from app.storage.store import Store
from core.errors import InputError
from core.exclusions import Exclusions
from core.file_names import is_raw
from core.folders import walk

_VIDEO_TURN_SECONDS = 0.25


def _has_changed(file: File) -> bool:
    with suppress(OSError):
        return signature(path_of(file).stat()) != file.signature
    return True


def indexable(store: Store, path: Path) -> Path:
    """The one name under which a file or folder is indexed, however it was typed."""
    resolved = path.resolve()
    Exclusions(resolved, store.settings.exclude)  # A bad pattern is refused at the start.
    if is_own(store, resolved):
        raise InputError(f"{path} is the collection's own folder; choose another, or move --data.")
    with store.database.read() as connection:
        # One that was indexed before may be on an unplugged drive; any other is a slip.
        if not (resolved.exists() or files.count_under(connection, resolved)):
            raise InputError(f"{path} does not exist.")
    return resolved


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
        self._videos = VideoQueue()
        self._neighbours = Neighbours()
        self._outrun: set[Path] = set()  # Videos whose sidecars may change while they are read.

    @property
    def has_videos_left(self) -> bool:
        return bool(self._videos)

    def restart_count(self) -> None:
        self.tally = Tally(found=len(self._videos))

    def sync(
        self,
        places: list[Place],
        should_continue: Callable[[], bool] = lambda: True,
        entering: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """`should_continue` is asked before each file, and `entering` hears of each folder first.

        Watching, videos are left to `advance_videos`, so that later stills need not wait.
        """
        self._neighbours = Neighbours()
        survey = Survey(self._store, self._neighbours, self.tally, self._watching)
        pairs = RawPairs(self._database, self._neighbours)
        places = self._neighbours.affected(places)
        self.tally.forget([start for _, start in places])
        exclude = self._store.settings.exclude
        changed: dict[File | None, Incoming] = {}
        for root, start in places:
            if os.path.lexists(start):
                entries = walk(root, entering, videos=True, exclude=exclude, start=start)
                found = survey.changed(root, start, takewhile(lambda _: should_continue(), entries))
                changed |= {each.file: each for each in self._to_index(found)}
        raws = [file for file in changed if file and pairs.has_still(file)]
        self._place_known(changed, [start for _, start in places], should_continue)
        if self._watching and should_continue():
            self._drop_deleted(places, survey.unseen)
        new_raws = {file: changed.pop(file) for file in raws if file in changed}
        self._add(self._edits_last(changed.values(), pairs), should_continue)
        for file in takewhile(lambda _: should_continue(), raws):
            if pairs.join(file):
                self.tally.found -= new_raws.pop(file, None) is not None
                self.tally.skip(raw_pairs.SKIPPED)
        self._add(self._edits_last(new_raws.values(), pairs), should_continue)
        if not self._watching:
            try:
                while self._videos and should_continue():
                    self.advance_videos()
            finally:
                self.stop_videos()
        with self._database.read() as connection:
            due = turns.due_ids(connection)
        for image_id in takewhile(lambda _: should_continue(), due):
            turn_pictures(self._store, self._current.encoding(), [image_id])
        self._store.empty_trash()

    def advance_videos(self) -> set[Path]:
        """Takes a moment. Returns the paths that have changed since their videos were read."""
        deadline = time.monotonic() + _VIDEO_TURN_SECONDS
        while time.monotonic() < deadline and (waiting := self._videos.next()):
            self._start_video(waiting)
        changed = set()
        for job, before in self._videos.finished(max(0, deadline - time.monotonic())):
            outcome, file = job.done.result(), job.incoming.file
            assert file
            if path_of(file) in self._outrun:
                self._outrun.remove(path_of(file))
                changed.add(path_of(file))
            if self._watching and _has_changed(file):
                changed.add(path_of(file))
                if outcome and outcome.error:  # It is still being copied.
                    self.tally.found -= 1
                    continue
            self._count(job.incoming, before, outcome)
        if not self._videos:
            self._store.empty_trash()
        return changed

    def stop_videos(self) -> None:
        """The next scan finds them again."""
        self.tally.found -= len(self._videos)
        self._videos.clear()

    def _queue_video(self, incoming: Incoming) -> None:
        assert incoming.file
        stills = self._neighbours.stills_of(path_of(incoming.file))
        self._videos.put(incoming.file, Waiting(incoming, stills))

    def _start_video(self, waiting: Waiting) -> None:
        incoming, file = waiting.incoming, waiting.incoming.file
        assert file
        row, mark = self._row(incoming), live_photos.mark_for(waiting.stills)
        if still := next(
            (each for each in waiting.stills if self._is_clip_of(incoming, each)), None
        ):
            self._join_clip(incoming, still, mark)
            self.tally.skip(live_photos.SKIPPED)
        elif row and row.image_id and row.signature == file.signature:
            self.tally.unchanged += 1
        else:
            is_edit = bool(row and row.image_id) and not self._is_held_elsewhere(incoming)
            incoming = replace(incoming, was_only_copy=is_edit)
            job = self._pipeline.start_video(self._store, self._current.encoding(), incoming)
            self._videos.start(file, Started(job, row))
            return
        self.tally.found -= self._videos.drop(file)

    def _join_clip(self, clip: Incoming, still: Path, mark: str) -> None:
        """If it was a picture, that goes missing, and the still gets its labels and verdicts."""
        assert clip.file
        with self._database.write() as writing:
            own, held = clip.overwritten(writing), files.at(writing, os.fsencode(still))
            files.link(writing, clip.file, mark, None)
            if own and held and held.image_id:
                merging.inherit_labels(writing, held.image_id, own)
                merging.inherit_verdicts(writing, held.image_id, own.id)
                files.relabel(writing, [held.image_id])

    def _is_clip_of(self, incoming: Incoming, still: Path) -> bool:
        with self._database.read() as connection:
            is_indexed = files.at(connection, os.fsencode(still))
            own = incoming.overwritten(connection)
        if not is_indexed or (own and own.external_id):
            return False
        return is_companion(incoming.name, incoming.open, partial(FolderFile, still))

    def _to_index(self, found: Iterable[Found]) -> Iterator[Incoming]:
        for incoming, is_indexed in found:
            assert incoming.file
            if self._videos.is_started(incoming.file):
                self._outrun.add(path_of(incoming.file))
                continue
            self.tally.found += 1 - self._videos.drop(incoming.file)
            if is_indexed and not is_raw(incoming.name):
                self._queue_video(incoming)  # To see whether it is the clip of a still.
            else:
                yield incoming

    def _place_known(
        self,
        changed: dict[File | None, Incoming],
        starts: list[Path],
        should_continue: Callable[[], bool],
    ) -> None:
        """Leaves in `changed` the files with new content."""
        with self._database.read() as connection:
            sizes = pictures.known_sizes(connection, {each.size for each in changed.values()})
        maybe_known = [
            replace(each, only_if_known=True) for each in changed.values() if each.size in sizes
        ]
        if should_continue():
            follow_renamed_folders(self._store, maybe_known)
        arrived = {each.file.path for each in maybe_known if each.file and not self._row(each)}
        for file in self._add(maybe_known, should_continue):
            del changed[file]
        if should_continue() and (originals := follow_moved_files(self._store, starts, arrived)):
            for file in filter(None, changed):
                changed[file] = replace(changed[file], may_succeed=originals.get(file.path))

    def _drop_deleted(self, places: list[Place], unseen: list[AnyRow]) -> None:
        for root, start in places:
            with self._database.read() as connection:
                rows = files.under(connection, start)
            deleted = list(filter(was_deleted, rows))
            if is_present(root):
                self.tally.removed += unlink(self._store, deleted)
        there = (row for row in unseen if os.path.lexists(row.path))
        excluded = now_excluded(self._store, there, {root for root, _ in places})
        self.tally.removed += unlink(self._store, list(excluded))

    def _edits_last(self, new: Iterable[Incoming], pairs: RawPairs) -> Iterator[Incoming]:
        """A picture may first turn up under a new name, with a content that it had before."""
        edits = []
        for incoming in new:
            if (row := self._row(incoming)) and row.image_id:
                edits.append(incoming)
            else:
                yield pairs.as_successor(incoming, row)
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

    def _add(
        self, given: Iterable[Incoming], should_continue: Callable[[], bool]
    ) -> list[File | None]:
        """Returns the files that need nothing more."""
        before: dict[File | None, AnyRow | None] = {}

        def noted() -> Iterator[Incoming]:
            for incoming in takewhile(lambda _: should_continue(), given):
                before[incoming.file] = self._row(incoming)
                yield incoming

        done = []
        arrived: list[int] = []
        maybe_moved: list[Incoming] = []
        with closing(self._pipeline.add(self._store, self._current.encoding(), noted())) as added:
            for incoming, outcome in added:
                row = before.pop(incoming.file)
                if outcome is VIDEO:
                    (maybe_moved.append if incoming.only_if_known else self._queue_video)(incoming)
                elif outcome or not incoming.only_if_known:
                    self._count(incoming, row, outcome)
                    done.append(incoming.file)
                    arrived += [outcome.id] if outcome and outcome.id else []
                if len(arrived) == PICTURES_AT_ONCE:
                    self._finish(arrived)
                    arrived = []
        self._finish(arrived)
        return done + [
            each.file
            for each in maybe_moved
            if should_continue() and self._place_known_video(each, should_continue)
        ]

    def _finish(self, arrived: list[int]) -> None:
        turn_pictures(self._store, self._current.encoding(), arrived)
        self._current.copies.arrived(arrived)

    def _place_known_video(self, incoming: Incoming, should_continue: Callable[[], bool]) -> bool:
        """At once, or a video that has only moved would be missing until its turn."""
        row = self._row(incoming)
        job = self._pipeline.start_video(self._store, self._current.encoding(), incoming)
        while wait([job.done], _VIDEO_TURN_SECONDS).not_done:
            if not should_continue():
                job.stop()
                return False
        if (outcome := job.done.result()) is None or outcome is VIDEO:
            return False
        self._count(incoming, row, outcome)
        return True

    def _count(self, incoming: Incoming, before: AnyRow | None, outcome: Outcome | None) -> None:
        assert incoming.file
        path, tally = path_of(incoming.file), self.tally
        if outcome is None:
            tally.found -= 1
            tally.skip(DELETED)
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
