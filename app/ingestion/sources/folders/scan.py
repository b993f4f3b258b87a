"""Indexing the files in folders, which stay where they are.

Each step leaves the collection right, so a scan may stop anywhere. Known content is placed first:
only then can a file with new content be told from one that merely took another's name.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from app.codes.copy_finder import PICTURES_AT_ONCE
from app.codes.current import CurrentCodes
from app.ingestion.apply.companions import join
from app.ingestion.apply.turning import turn_pictures
from app.ingestion.group.companions import is_companion
from app.ingestion.group.folder import FolderListings, Place
from app.ingestion.group.sidecars import read_sidecars
from app.ingestion.incoming import UNWANTED, VIDEO, Incoming, Outcome
from app.ingestion.pipeline import Pipeline, Task
from app.ingestion.progress import Tally
from app.ingestion.sources.folders.moves import follow_moved_files, follow_renamed_folders
from app.ingestion.sources.folders.survey import CLIP, DELETED, RAW, Survey, is_own
from app.ingestion.sources.folders.vanished import is_present, now_excluded, unlink
from app.ingestion.sources.folders.videos import VideoQueue
from app.pictures.folder_file import FolderFile
from app.pictures.originals import file_hash
from app.storage import files, pictures, turns
from app.storage.files import path_of, signature
from app.storage.rows import FileRow
from app.storage.store import Store
from core.errors import InputError
from core.exclusions import Exclusions
from core.file_names import is_raw
from core.folders import walk

T = TypeVar("T")


class _Stopped(Exception):
    pass


def _has_changed(incoming: Incoming) -> bool:
    with suppress(OSError):
        return not incoming.file or signature(path_of(incoming).stat()) != incoming.file.signature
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
        self._videos = VideoQueue(self._start_video)
        self._folders = FolderListings()
        self._should_continue: Callable[[], bool] = lambda: True
        self._seen_again: set[Path] = set()  # Videos whose sidecars may have changed while read.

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
        self._folders, self._should_continue = FolderListings(), should_continue
        try:
            with suppress(_Stopped):
                self._scan(self._folders.affected(places), entering)
        finally:
            if not self._watching:
                self.stop_videos()
        self._store.empty_trash()

    def _scan(self, places: list[Place], entering: Callable[[Path], None]) -> None:
        survey = Survey(self._store, self._folders, self.tally, self._watching)
        self.tally.forget([start for _, start in places])
        changed = {each.path: each for each in self._changed(survey, places, entering)}
        raws = [
            each
            for each in changed.values()
            if is_raw(each.name) and self._folders.stills_of(path_of(each))
        ]
        self._place_known(changed, [start for _, start in places])
        if self._watching:
            self._checkpoint()
            self._drop_deleted(places, survey.unseen)
        # A RAW can join its JPEG only once that is indexed.
        new_raws = {each.path: changed.pop(each.path) for each in raws if each.path in changed}
        self._add(self._edits_last(changed.values()))
        for raw in self._checked(raws):
            if self._joins_still(raw):
                self.tally.found -= new_raws.pop(raw.path, None) is not None
        self._add(self._edits_last(new_raws.values()))
        while self._videos and not self._watching:
            self._checkpoint()
            self.advance_videos()
        with self._database.read() as connection:
            due = turns.due_ids(connection)
        for image_id in self._checked(due):
            turn_pictures(self._store, self._current.encoding(), [image_id])

    def advance_videos(self) -> set[Path]:
        """Takes a moment. Returns the paths that have changed since their videos were read."""
        changed = set()
        for task in self._videos.advance():
            outcome, path = task.done.result(), path_of(task.incoming)
            if path in self._seen_again:
                self._seen_again.remove(path)
                changed.add(path)
            if self._watching and _has_changed(task.incoming):
                changed.add(path)
                if outcome.error:  # It is still being copied.
                    self.tally.found -= 1
                    continue
            self._count(task.incoming, outcome)
        if not self._videos:
            self._store.empty_trash()
        return changed

    def stop_videos(self) -> None:
        """The next scan finds them again."""
        self.tally.found -= len(self._videos)
        self._videos.clear()

    def _checkpoint(self) -> None:
        if not self._should_continue():
            raise _Stopped

    def _checked(self, given: Iterable[T]) -> Iterator[T]:
        for each in given:
            self._checkpoint()
            yield each

    def _changed(
        self, survey: Survey, places: list[Place], entering: Callable[[Path], None]
    ) -> Iterator[Incoming]:
        exclude = self._store.settings.exclude
        for root, start in (each for each in places if os.path.lexists(each[1])):
            entries = walk(root, entering, videos=True, exclude=exclude, start=start)
            for incoming in survey.changed(root, start, self._checked(entries)):
                if self._videos.is_started(incoming):
                    self._seen_again.add(path_of(incoming))
                    continue
                self.tally.found += 1 - self._videos.drop(incoming.path)
                if incoming.sha256 and not is_raw(incoming.name):
                    self._videos.put(incoming)  # To see whether it is the clip of a still.
                else:
                    yield incoming

    def _place_known(self, changed: dict[bytes, Incoming], starts: list[Path]) -> None:
        """Leaves in `changed` the files with new bytes."""
        with self._database.read() as connection:
            sizes = pictures.known_sizes(connection, {each.size for each in changed.values()})
        found = [each for each in changed.values() if each.size in sizes]
        self._checkpoint()
        follow_renamed_folders(self._store, found)
        candidates, arrived = [], set()
        with self._database.read() as connection:
            for each in found:
                assert each.file
                if not (row := files.at(connection, each.path)):
                    arrived.add(each.path)
                sha256 = files.known_hash(row, each.file)
                candidates.append(replace(each, wanted="if_known", sha256=sha256))
        left = self._add(candidates)
        # At once, or a video that has only moved would be missing until its turn.
        videos = [changed[path] for path, outcome in left.items() if outcome is VIDEO]
        placed = self._place_videos(videos)
        for each in found:
            if each.path not in left or each.path in placed:
                del changed[each.path]
        self._checkpoint()
        for path, sha256 in follow_moved_files(self._store, starts, arrived).items():
            if path in changed:
                changed[path] = replace(changed[path], moved_from=sha256)

    def _place_videos(self, videos: list[Incoming]) -> set[bytes]:
        """Returns the paths of those whose bytes are known."""
        placed = set()
        for video in videos:
            try:
                with video.open() as file:
                    sha256 = file_hash(file, self._checkpoint)
            except InputError:
                continue  # It is reported when its turn comes.
            if not self._add([replace(video, wanted="if_known", sha256=sha256)]):
                placed.add(video.path)
        return placed

    def _drop_deleted(self, places: list[Place], unseen: list[FileRow]) -> None:
        for root, start in places:
            with self._database.read() as connection:
                rows = files.under(connection, start)
            deleted = list(filter(files.was_deleted, rows))
            if is_present(root):
                self.tally.removed += unlink(self._store, deleted)
        there = (row for row in unseen if os.path.lexists(row.path))
        excluded = now_excluded(self._store, there, {root for root, _ in places})
        self.tally.removed += unlink(self._store, list(excluded))

    def _edits_last(self, new: Iterable[Incoming]) -> Iterator[Incoming]:
        """A picture may first turn up under a new name, with bytes that it had before."""
        edits = []
        for incoming in new:
            if (row := self._row(incoming.path)) and row.image_id:
                edits.append(incoming)
            else:
                yield self._with_raw(incoming)
        yield from edits

    def _with_raw(self, still: Incoming) -> Incoming:
        for raw in self._folders.companions_of(path_of(still)):
            row = self._row(os.fsencode(raw)) if is_raw(raw.name) else None
            if (
                row
                and row.image_id
                and is_companion(raw.name, partial(FolderFile, raw), still.open)
            ):
                return replace(still, raw=row.path)
        return still

    def _joins_still(self, incoming: Incoming) -> bool:
        """For a RAW or a video. If so, it is counted."""
        assert incoming.file
        path, folders = path_of(incoming), self._folders
        for still in folders.stills_of(path):
            row = self._row(os.fsencode(still))
            if row and is_companion(path.name, incoming.open, partial(FolderFile, still)):
                raw = None
                if is_raw(path.name):
                    raw = read_sidecars(folders.sidecars_of(path, is_companion=True))
                if join(self._store, incoming.file, row.path, folders.stills_signature(path), raw):
                    self.tally.skip(RAW if raw else CLIP)
                    return True
        return False

    def _start_video(self, video: Incoming) -> Task | None:
        assert video.file
        if not self._joins_still(video):
            if not files.known_hash(self._row(video.path), video.file):
                video = replace(video, sha256=None)
                return self._pipeline.start_video(self._store, self._current.encoding(), video)
            self.tally.unchanged += 1
        self.tally.found -= 1
        return None

    def _row(self, path: bytes) -> FileRow | None:
        with self._database.read() as connection:
            return files.at(connection, path)

    def _add(self, given: Iterable[Incoming]) -> dict[bytes, Outcome]:
        """Returns those that were wanted only if known, and have to come again."""
        left = {}
        arrived: list[int] = []
        added = self._pipeline.add(self._store, self._current.encoding(), self._checked(given))
        with closing(added):
            for incoming, outcome in added:
                if incoming.wanted == "if_known" and (outcome is VIDEO or outcome is UNWANTED):
                    left[incoming.path] = outcome
                elif outcome is VIDEO:
                    self._videos.put(incoming)
                else:
                    self._count(incoming, outcome)
                    arrived += [outcome.id] if outcome.id else []
                if len(arrived) == PICTURES_AT_ONCE:
                    self._finish(arrived)
                    arrived = []
        self._finish(arrived)
        return left

    def _finish(self, arrived: list[int]) -> None:
        turn_pictures(self._store, self._current.encoding(), arrived)
        self._current.copies.arrived(arrived)

    def _count(self, incoming: Incoming, outcome: Outcome) -> None:
        path, tally = path_of(incoming), self.tally
        if outcome is UNWANTED:
            tally.found -= 1
            tally.skip(DELETED)
        elif outcome.error:
            tally.fail(path, outcome.name, outcome.error)
            self._leave_path(incoming.path)
        else:
            tally.warn(path, outcome.name, outcome.warning)
            if outcome.status == "added":
                tally.added += 1
            elif outcome.is_unchanged:
                tally.found -= 1
                tally.unchanged += 1
            else:
                tally.duplicate += 1

    def _leave_path(self, path: bytes) -> None:
        """A file that is still being written keeps its picture, unless that has moved on."""
        with self._database.read() as connection:
            row = files.at(connection, path)
            others = files.others(connection, row.image_id, path) if row and row.image_id else []
        if row and any(map(files.may_be_unchanged, others)):
            unlink(self._store, [row])
