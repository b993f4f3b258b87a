"""What a server does for a collection between requests. Each task says whether it succeeded."""

import time
from collections.abc import Callable
from functools import wraps

import structlog

from app.codes.current import CurrentCodes
from app.maintenance.archive import remove_abandoned_scratch
from app.maintenance.facts import FactFiller
from app.maintenance.regions import RegionFiller
from app.pictures.listing import Listing
from app.search.concepts import Concepts
from app.search.sessions import Sessions
from app.storage.failures import explained

TIDY_SECONDS = 600

GoOn = Callable[[], bool]

log = structlog.get_logger()


class Upkeep:
    def __init__(
        self, current: CurrentCodes, listing: Listing, sessions: Sessions, concepts: Concepts
    ) -> None:
        self._current = current
        self._listing = listing
        self._sessions = sessions
        self._concepts = concepts
        self._next_tidy: float | None = None
        self._is_warm = False
        self.regions = RegionFiller(current)
        self.facts = FactFiller(current)

    def follow(self, go_on: GoOn) -> bool:
        if self._next_tidy is None:
            # Whatever a killed process left half done.
            self._attempt(self._current.store.empty_trash)
            self._attempt(remove_abandoned_scratch, self._current.store.settings.data)
            self._attempt(self._concepts.save_unfinished)
        # Following other processes now spares the next query the wait.
        self._attempt(self._current.view)
        self._attempt(self._listing.follow, go_on)
        if self._next_tidy is None or time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + TIDY_SECONDS
            self.save_snapshot()
            self._attempt(self._sessions.delete_old_lookups)
        return True

    def fill(self, go_on: GoOn) -> bool:
        self._attempt(self._warm_up)
        return self._attempt(self.facts.fill, go_on) & self._attempt(self.regions.fill, go_on)

    def find_copies(self, go_on: GoOn) -> bool:
        copies = self._current.copies
        return self._attempt(copies.load) and self._attempt(copies.fill, go_on)

    def save_snapshot(self) -> None:
        self._attempt(self._current.save_snapshot)

    def _warm_up(self) -> None:
        """Spare the first query the wait, where no other collection has loaded the model."""
        if not self._is_warm:
            self._is_warm = True
            self._current.encoding().warm_up()

    def _attempt(self, task: Callable[..., object], *arguments: object) -> bool:
        store = self._current.store

        @wraps(task)
        def unless_deleted() -> None:
            try:
                task(*arguments)
            except Exception:
                if not store.was_deleted():
                    raise

        return attempt(unless_deleted, collection=store.settings.collection)


def attempt(task: Callable[..., object], *arguments: object, **logged: str) -> bool:
    """For work that is tried again later, and so must not stop the service."""
    try:
        task(*arguments)
    except Exception as error:
        reason, name = explained(error), task.__qualname__
        log.warning("upkeep failed", task=name, reason=str(reason), exc_info=not reason, **logged)
        return False
    return True
