"""A server's share of reading the facts of pictures that were indexed without them."""

import math
import time
from collections.abc import Callable

from app.codes.current import CurrentCodes
from app.ingestion.apply.turning import turn_pictures
from app.ingestion.late_facts import read_late
from app.storage import facts

_LEAST_REST_SECONDS = 10
_REST_BETWEEN_TRIES = 20  # While a drive is unplugged: so many times a try's length.
_MOST_REST_SECONDS = 900


class FactFiller:
    def __init__(self, current: CurrentCodes) -> None:
        self._current = current
        self._next_try = -math.inf
        self.waiting = 0

    def fill(self, go_on: Callable[[], bool]) -> None:
        """Once none is waiting, it costs nothing."""
        if (started := time.monotonic()) < self._next_try:
            return
        with self._current.store.database.read() as connection:
            ids = facts.unread_ids(connection)
        self.waiting = len(ids)
        for count in read_late(self._current, ids, go_on):
            self.waiting -= count
        self.waiting += turn_pictures(self._current.store, self._current.encoding(), go_on=go_on)
        now = time.monotonic()
        rest = max(_LEAST_REST_SECONDS, _REST_BETWEEN_TRIES * (now - started))
        self._next_try = now + min(rest, _MOST_REST_SECONDS) if self.waiting else math.inf
