"""What a server does for a collection between requests."""

import threading
import time
from collections.abc import Callable

import structlog

from app.codes.current import CurrentCodes
from app.ingestion.pipeline import yield_to_queries
from app.maintenance.archive import remove_abandoned_scratch
from app.maintenance.facts import FactFiller
from app.maintenance.regions import RegionFiller
from app.pictures.listing import Listing
from app.search.concepts import Concepts
from app.search.sessions import Sessions
from app.storage.failures import explained

_FOLLOW_SECONDS = 2
_RETRY_SECONDS = 30
_TIDY_SECONDS = 600

log = structlog.get_logger()


class Upkeep:
    def __init__(
        self, current: CurrentCodes, listing: Listing, sessions: Sessions, concepts: Concepts
    ) -> None:
        self._current = current
        self._listing = listing
        self._sessions = sessions
        self._concepts = concepts
        self._stopping = threading.Event()
        self.regions = RegionFiller(current)
        self.facts = FactFiller(current)
        self._threads = [
            threading.Thread(target=self._run, name="upkeep", daemon=True),
            threading.Thread(target=self._run_regions, name="regions", daemon=True),
            threading.Thread(target=self._run_copies, name="copies", daemon=True),
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        if running := [thread for thread in self._threads if thread.is_alive()]:
            for thread in running:
                thread.join()
            _attempt(self._save_snapshot)

    def _run(self) -> None:
        # Whatever a killed process left half done.
        _attempt(self._current.store.empty_trash)
        _attempt(self._remove_scratch)
        _attempt(self._concepts.save_unfinished)
        next_tidy = 0.0
        while not self._stopping.is_set():
            # Following other processes now spares the next query the wait.
            _attempt(self._current.view)
            _attempt(self._listing.follow)
            if time.monotonic() >= next_tidy:
                next_tidy = time.monotonic() + _TIDY_SECONDS
                _attempt(self._save_snapshot)
                _attempt(self._sessions.delete_old_lookups)
            self._stopping.wait(_FOLLOW_SECONDS)

    def _run_regions(self) -> None:
        self._repeat(self._fill_regions)

    def _run_copies(self) -> None:
        yield_to_queries()
        self._repeat(self._find_copies)

    def _repeat(self, task: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            succeeded = _attempt(task)
            self._stopping.wait(_FOLLOW_SECONDS if succeeded else _RETRY_SECONDS)

    def _fill_regions(self) -> None:
        self.facts.fill(lambda: not self._stopping.is_set())
        self.regions.fill(lambda: not self._stopping.is_set())

    def _find_copies(self) -> None:
        self._current.copies.load()
        self._current.copies.fill(lambda: not self._stopping.is_set())

    def _remove_scratch(self) -> None:
        remove_abandoned_scratch(self._current.store.settings.data)

    def _save_snapshot(self) -> None:
        self._current.view().cache.save()


def _attempt(task: Callable[[], object]) -> bool:
    """For work that is tried again later, and so must not stop the service."""
    try:
        task()
    except Exception as error:
        reason = explained(error)
        log.warning("upkeep failed", task=task.__name__, reason=str(reason), exc_info=not reason)
        return False
    return True
