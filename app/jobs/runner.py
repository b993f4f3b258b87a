"""A thread on which a server's collections take turns at one kind of background work."""

import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from app.errors import UnknownCollectionError
from app.jobs.attempts import attempt
from app.priority import is_quiet
from app.storage.registry import Entry

_TURN_SECONDS = 5
_REST_SECONDS = 2  # When no collection has anything left to do.
_RETRY_SECONDS = 30
_IDLE_SECONDS = 300  # Between the turns of a collection that nobody asks for.
_MOST_YIELDED_SECONDS = 1

Steps = Generator[None, None, None]
"""Work that yields wherever it may be left. It ends when nothing is left to do."""


@dataclass
class _Turn:
    began: float = -math.inf
    not_before: float = -math.inf
    is_unfinished: bool = False


class Runner:
    def __init__(
        self,
        name: str,
        entries: Callable[[], list[Entry]],
        was_used: Callable[[Entry, float], bool],
        work: Callable[[Entry], Steps],
    ) -> None:
        """`entries` is asked before each pass, and `was_used` with the time of the last turn."""
        self._entries, self._was_used, self._work = entries, was_used, work
        self._turns: dict[Entry, _Turn] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Waits for the step in progress."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            attempt(self._list)
            for entry, turn in self._turns.items():
                if self._is_due(entry, turn) and not self._stopping.is_set():
                    turn.began, turn.is_unfinished = time.monotonic(), False
                    if not attempt(partial(self._take, entry, turn), collection=entry.name):
                        turn.not_before = time.monotonic() + _RETRY_SECONDS
            if not any(turn.is_unfinished for turn in self._turns.values()):
                self._stopping.wait(_REST_SECONDS)

    def _list(self) -> None:
        self._turns = {entry: self._turns.get(entry) or _Turn() for entry in self._entries()}

    def _is_due(self, entry: Entry, turn: _Turn) -> bool:
        now = time.monotonic()
        return now >= turn.not_before and (
            turn.is_unfinished
            or now >= turn.began + _IDLE_SECONDS
            or self._was_used(entry, turn.began)
        )

    def _take(self, entry: Entry, turn: _Turn) -> None:
        """At least one step, so that every turn gets something done."""
        step_began = turn.began
        with suppress(UnknownCollectionError), closing(self._work(entry)) as steps:
            for _ in steps:
                if not is_quiet():
                    # No longer than the step took, so that endless queries cannot stop the work.
                    self._stopping.wait(min(time.monotonic() - step_began, _MOST_YIELDED_SECONDS))
                step_began = time.monotonic()
                if self._stopping.is_set() or step_began >= turn.began + _TURN_SECONDS:
                    turn.is_unfinished = True
                    return
