"""Keeping the collection in step with the folders given to `serve`."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import structlog

from app.codes.current import CurrentCodes
from app.ingestion.group.folder import Place
from app.ingestion.pipeline import Pipeline
from app.ingestion.progress import Progress
from app.ingestion.sources.folders.events import Events, listen
from app.ingestion.sources.folders.scan import FolderIndexer
from app.ingestion.sources.folders.survey import is_own
from app.ingestion.sources.folders.vanished import is_present
from app.priority import yield_to_queries
from app.storage import files
from app.storage.failures import explained
from core.file_names import is_sidecar
from core.folders import display_name, skip_reason

_RETRY_SECONDS = 10
_RESCAN_SECONDS = 900  # Network drives send no events, and do not say so.
_REST_BETWEEN_SCANS = 20  # Where events are known to be lacking: so many times a scan's length.
_TROUBLES_SHOWN = 100

log = structlog.get_logger()


class Watcher:
    def __init__(self, current: CurrentCodes, pipeline: Pipeline, roots: list[Path]) -> None:
        self._store = current.store
        self._roots = roots
        self._indexer = FolderIndexer(current, pipeline, watching=True)
        self._active = bool(roots)
        self._missing: list[Path] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

    def start(self) -> None:
        if self._roots:
            self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def progress(self) -> Progress:
        """The counts of the latest full scan and the changes since, with the troubles that last."""
        # Read first: counts taken before a scan ended must not be reported as its last.
        active = self._active or self._indexer.has_videos_left
        progress = self._indexer.tally.progress(_TROUBLES_SHOWN)
        progress.active, progress.missing_folders = active, list(map(display_name, self._missing))
        return progress

    def _going(self) -> bool:
        return not self._stopping.is_set()

    def _run(self) -> None:
        yield_to_queries()
        while self._going():
            try:
                try:
                    self._watch()
                finally:
                    self._indexer.stop_videos()
            except Exception as error:
                reason = explained(error)
                log.error("indexing stopped; will retry", reason=str(reason), exc_info=not reason)
                self._stopping.wait(_RETRY_SECONDS)

    def _drives(self) -> list[tuple[int, int, bool] | None]:
        """Changes when a folder goes, is emptied, comes back or is mounted over."""
        found = [(root, root.stat() if root.is_dir() else None) for root in self._roots]
        return [stat and (stat.st_dev, stat.st_ino, is_present(root)) for root, stat in found]

    def _is_missing(self, root: Path) -> bool:
        """An empty folder is missing only if it used to hold pictures."""
        with self._store.database.read() as connection:
            return not (
                is_present(root) or (root.is_dir() and not files.count_under(connection, root))
            )

    def _watch(self) -> None:
        drives = self._drives()
        present = [root for root, drive in zip(self._roots, drives, strict=True) if drive]
        self._missing = list(filter(self._is_missing, self._roots))
        for root in self._missing:
            log.warning("folder is missing; its pictures are kept", folder=display_name(root))
        scanned_at, scan_seconds, reported_gap = -float("inf"), 0.0, None
        with closing(listen(present)) as events:
            changed: set[Path] = set()
            while self._going() and self._drives() == drives:
                rest = max(_RETRY_SECONDS, _REST_BETWEEN_SCANS * scan_seconds)
                rest = min(rest, _RESCAN_SECONDS) if events.gap else _RESCAN_SECONDS
                if (started := time.monotonic()) >= scanned_at + rest:
                    self._active = True
                    self._indexer.restart_count()
                    self._sync([(root, root) for root in present], events)
                    scanned_at = time.monotonic()
                    scan_seconds = scanned_at - started
                elif places := self._places(present, changed):
                    self._sync(places, events)
                if events.gap != reported_gap:
                    reported_gap = events.gap
                    log.warning("some changes are found only by scanning", reason=events.gap)
                changed = self._advance_videos() | events.changes()

    def _sync(self, places: list[Place], events: Events) -> None:
        with self._working():
            self._indexer.sync(places, self._going, events.watch)

    def _advance_videos(self) -> set[Path]:
        if not self._indexer.has_videos_left:
            return set()
        with self._working():
            return self._indexer.advance_videos()

    @contextmanager
    def _working(self) -> Iterator[None]:
        tally = self._indexer.tally
        failed_before = set(tally.failures)
        self._active = True
        try:
            yield
        finally:
            self._active = False
        for path in tally.failures.keys() - failed_before:
            log.warning("file failed", **tally.failures[path].model_dump())
        if self._going() and not self._indexer.has_videos_left:
            counts = tally.progress(0).model_dump(exclude_defaults=True)
            log.info("folders are in step", **counts)

    def _places(self, roots: list[Path], changed: Iterable[Path]) -> list[Place]:
        paths = set(changed)
        return [
            (root, path)
            for path in sorted(paths)
            for root in roots
            if path.is_relative_to(root)
            and paths.isdisjoint(path.parents)
            and not is_own(self._store, path)
            and not self._is_skipped(path, root)
        ]

    def _is_skipped(self, path: Path, root: Path) -> bool:
        if is_sidecar(path.name) and path != root:
            path = path.parent  # Its picture decides.
        return bool(skip_reason(path, root, videos=True, exclude=self._store.settings.exclude))
