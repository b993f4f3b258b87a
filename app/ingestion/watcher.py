"""Keeping the collection in step with the folders given to `serve`."""

import threading
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import structlog
import watchfiles

from app.errors import explained
from app.ingestion.folders import FolderIndexer
from app.ingestion.pipeline import Pipeline, yield_to_queries
from app.ingestion.records import Progress
from app.ingestion.vanished import find_vanished, forget_vanished, is_present, retire_superseded
from app.storage.store import Store
from core.folders import display_name, skip_reason

_POLL_SECONDS = 1
_RETRY_SECONDS = 10
_RESCAN_SECONDS = 900  # Network drives send no events.
_TROUBLES_SHOWN = 100

log = structlog.get_logger()

Place = tuple[Path, Path]  # A watched folder, and a path at or below it.


class Watcher:
    def __init__(self, store: Store, pipeline: Pipeline, roots: list[Path]) -> None:
        self._store = store
        self._roots = roots
        self._indexer = FolderIndexer(store, pipeline, restore_deleted=False)
        self._indexer.progress.active = bool(roots)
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
        """The counts of the latest full scan and the changes since, with the last troubles."""
        live = self._indexer.progress
        recent = {name: getattr(live, name)[-_TROUBLES_SHOWN:] for name in ("failures", "warnings")}
        return live.model_copy(update=recent)

    def _going(self, *_: object) -> bool:
        return not self._stopping.is_set()

    def _run(self) -> None:
        yield_to_queries()
        while self._going():
            try:
                self._watch()
            except Exception as error:
                reason = explained(error)
                log.error("indexing stopped; will retry", reason=str(reason), exc_info=not reason)
                self._stopping.wait(_RETRY_SECONDS)

    def _drives(self) -> list[tuple[int, int] | None]:
        """Changes when a folder goes, comes back or is mounted over, which ends its events."""
        found = [root.stat() if root.is_dir() else None for root in self._roots]
        return [status and (status.st_dev, status.st_ino) for status in found]

    def _watch(self) -> None:
        drives = self._drives()
        present = [root for root, drive in zip(self._roots, drives, strict=True) if drive]
        for root in set(self._roots).difference(present):
            log.warning("folder is missing; its pictures are kept", folder=display_name(root))
        next_scan = 0.0
        were_present = None
        # The first round of events comes once the watch is set, so the scan can miss nothing.
        with closing(self._events(present)) as events:
            for changed in takewhile(lambda _: self._drives() == drives, events):
                are_present = [is_present(root) for root in present]
                if time.monotonic() >= next_scan or are_present != were_present:
                    self._indexer.progress = Progress()
                    self._sync([(root, root) for root in present])
                    next_scan, were_present = time.monotonic() + _RESCAN_SECONDS, are_present
                elif places := _places(present, changed):
                    self._sync(places)

    def _events(self, roots: list[Path]) -> Generator[set[Path]]:
        """What changed, about once a second, until the watcher is closed."""
        try:
            if roots:
                for changes in watchfiles.watch(
                    *roots,
                    watch_filter=None,
                    step=300,  # Long enough to see both halves of a move or a save.
                    debounce=3000,
                    rust_timeout=_POLL_SECONDS * 1000,
                    yield_on_timeout=True,
                    stop_event=self._stopping,
                    ignore_permission_denied=True,
                ):
                    yield {Path(path) for _, path in changes}
        except (OSError, RuntimeError) as error:
            # The system is out of watches, or an event named a file that is not UTF-8.
            log.warning("no events from the folders; scanning instead", reason=str(error))
            yield set(roots)
            self._stopping.wait(_RETRY_SECONDS)
            return
        while self._going():
            yield set()
            self._stopping.wait(_POLL_SECONDS)

    def _sync(self, places: list[Place]) -> None:
        progress = self._indexer.progress
        progress.active = True
        try:
            # Before the walk, so that the walk sees where each of these may have moved to.
            vanished = [(root, find_vanished(self._store, start)) for root, start in places]
            sources = [
                source
                for root, start in places
                if start.exists()
                for source in self._indexer.find(root, start, self._going)
            ]
            for outcome in self._indexer.add(takewhile(self._going, sources)):
                if outcome.error:
                    log.warning("file failed", name=outcome.name, reason=outcome.error)
            # Only now: a file that moved has been found again, and keeps its id and tags.
            if self._going():
                retire_superseded(self._store)
                progress.removed += sum(forget_vanished(self._store, *each) for each in vanished)
                counts = progress.model_dump(exclude={"active", "failures", "warnings"})
                log.info("folders are in step", **counts)
        finally:
            progress.active = False


def _places(roots: list[Path], changed: Iterable[Path]) -> list[Place]:
    paths = set(changed)
    return [
        (root, path)
        for path in sorted(paths)
        for root in roots
        if path.is_relative_to(root)
        and paths.isdisjoint(path.parents)
        and not skip_reason(path, root)
    ]
