"""What a server does for a collection between requests."""

import threading
import time
from collections.abc import Callable

import structlog

from app.codes.current import CurrentCodes
from app.maintenance.archive import remove_abandoned_scratch
from app.search.concepts import Concepts
from app.search.sessions import Sessions
from app.storage.failures import explained

_FOLLOW_SECONDS = 2
_TIDY_SECONDS = 600

log = structlog.get_logger()


class Upkeep:
    def __init__(self, current: CurrentCodes, sessions: Sessions, concepts: Concepts) -> None:
        self._current = current
        self._sessions = sessions
        self._concepts = concepts
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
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
            if time.monotonic() >= next_tidy:
                next_tidy = time.monotonic() + _TIDY_SECONDS
                _attempt(self._save_snapshot)
                _attempt(self._sessions.delete_old_lookups)
            self._stopping.wait(_FOLLOW_SECONDS)

    def _remove_scratch(self) -> None:
        remove_abandoned_scratch(self._current.store.settings.data)

    def _save_snapshot(self) -> None:
        self._current.view().cache.save()


def _attempt(task: Callable[[], object]) -> None:
    """For work that is tried again later, and so must not stop the service."""
    try:
        task()
    except Exception as error:
        reason = explained(error)
        log.warning("upkeep failed", task=task.__name__, reason=str(reason), exc_info=not reason)
