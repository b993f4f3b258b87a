"""The three threads that do the upkeep of all collections, each of which has its turn."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from app.collection.collections import Collections
from app.collection.upkeep import TIDY_SECONDS, GoOn, Upkeep, attempt
from app.errors import UnknownCollectionError
from app.ingestion.pipeline import yield_to_queries
from app.storage.registry import Entry

_FOLLOW_SECONDS = 2
_RETRY_SECONDS = 30
_IDLE_SECONDS = 300  # Between the turns of a collection that nobody asks for.
_TURN_SECONDS = 10  # Long beside the search for what is left to do, with which each turn begins.

Task = Callable[[Upkeep, GoOn], bool]


@dataclass
class _Turn:
    began: float = -math.inf
    not_before: float = -math.inf
    is_unfinished: bool = False


class Rounds:
    def __init__(self, collections: Collections) -> None:
        self._collections = collections
        self._stopping = threading.Event()
        self._entries: list[Entry] = []
        self._threads = [
            threading.Thread(target=self._follow, name="upkeep", daemon=True),
            threading.Thread(target=self._run, args=(Upkeep.fill,), name="regions", daemon=True),
            threading.Thread(target=self._find_copies, name="copies", daemon=True),
        ]

    def start(self) -> None:
        self._list()
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        if running := [thread for thread in self._threads if thread.is_alive()]:
            for thread in running:
                thread.join()
            attempt(self._list)
            for collection in self._collections.open_ones():
                collection.upkeep.save_snapshot()
                collection.store.database.rest()

    def _list(self) -> None:
        self._entries = self._collections.follow()

    def _follow(self) -> None:
        turns: dict[Entry, _Turn] = {}
        next_sweep = -math.inf
        while not self._stopping.is_set():
            attempt(self._list)
            self._round(Upkeep.follow, turns)
            self._collections.default.current.models.return_memory()
            if time.monotonic() >= next_sweep:
                next_sweep = time.monotonic() + TIDY_SECONDS
                attempt(self._collections.stores.abandon_unfinished)
            self._stopping.wait(_FOLLOW_SECONDS)

    def _find_copies(self) -> None:
        yield_to_queries()
        self._run(Upkeep.find_copies)

    def _run(self, task: Task) -> None:
        turns: dict[Entry, _Turn] = {}
        while not self._stopping.is_set():
            if not self._round(task, turns):
                self._stopping.wait(_FOLLOW_SECONDS)

    def _round(self, task: Task, turns: dict[Entry, _Turn]) -> bool:
        """Whether any has more to do."""
        entries = self._entries
        for gone in turns.keys() - entries:
            del turns[gone]
        for entry in entries:
            turn = turns.setdefault(entry, _Turn())
            if not self._stopping.is_set() and self._is_due(entry, turn):
                turn.began, turn.is_unfinished = time.monotonic(), False
                if not attempt(self._take, task, entry, turn, collection=entry.name):
                    turn.not_before = time.monotonic() + _RETRY_SECONDS
        return any(turn.is_unfinished for turn in turns.values())

    def _is_due(self, entry: Entry, turn: _Turn) -> bool:
        now = time.monotonic()
        return now >= turn.not_before and (
            turn.is_unfinished
            or now >= turn.began + _IDLE_SECONDS
            or self._collections.is_in_use(entry, since=turn.began)
        )

    def _take(self, task: Task, entry: Entry, turn: _Turn) -> None:
        ends, is_cut_short = math.inf, False

        def go_on() -> bool:
            nonlocal ends, is_cut_short
            # Counted from the first piece of work, so that each turn gets something done.
            ends = min(ends, time.monotonic() + _TURN_SECONDS)
            is_over = time.monotonic() > ends and len(self._entries) > 1
            is_cut_short |= is_over or self._stopping.is_set()
            return not is_cut_short

        with (
            suppress(UnknownCollectionError),
            self._collections.using(entry, asked=False) as collection,
        ):
            if collection.store.state().epoch and not task(collection.upkeep, go_on):
                turn.not_before = time.monotonic() + _RETRY_SECONDS
            else:
                turn.is_unfinished = is_cut_short
