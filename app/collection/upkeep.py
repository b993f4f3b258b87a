"""What a server does between requests: the jobs, and the upkeep of what it holds in memory."""

import math
import time
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary, WeakSet

from app.collection.collection import Collection
from app.collection.collections import Collections
from app.jobs.attempts import attempt
from app.jobs.runner import Runner, Steps
from app.maintenance.archive import remove_abandoned_scratch
from app.priority import is_quiet
from app.storage.registry import Entry

_TIDY_SECONDS = 600


class Upkeep:
    """On two threads, as the upkeep is brief and must not wait behind a job's batch."""

    def __init__(self, collections: Collections) -> None:
        self._collections = collections
        self._entries: list[Entry] = []
        self._next_sweep = -math.inf
        self._tidied_at: WeakKeyDictionary[Collection, float] = WeakKeyDictionary()
        self._warmed: WeakSet[Collection] = WeakSet()
        self._runners: list[Runner] = []

    def start(self) -> None:
        self._entries = self._collections.follow()
        in_use = self._collections.is_in_use
        self._runners = [
            Runner("upkeep", self._follow_server, in_use, partial(self._on, self._follow)),
            Runner("jobs", lambda: self._entries, in_use, partial(self._on, self._do_jobs)),
        ]
        for runner in self._runners:
            runner.start()

    def close(self) -> None:
        for runner in self._runners:
            runner.close()
        if self._runners:
            attempt(self._collections.follow)
            for collection in self._collections.open_ones():
                attempt(collection.current.save_snapshot, collection.store)
                collection.store.database.rest()

    def _on(self, work: Callable[[Collection], Steps], entry: Entry) -> Steps:
        with self._collections.using(entry, asked=False) as collection:
            if collection.store.state().epoch:
                yield from work(collection)

    def _follow_server(self) -> list[Entry]:
        self._entries = self._collections.follow()
        self._collections.default.current.models.return_memory()
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _TIDY_SECONDS
            attempt(self._collections.stores.abandon_unfinished)
        return self._entries

    def _follow(self, collection: Collection) -> Steps:
        store, current = collection.store, collection.current
        if collection not in self._tidied_at:
            # Whatever a killed process left half done.
            attempt(store.empty_trash, store)
            attempt(partial(remove_abandoned_scratch, store.settings.data), store)
            attempt(collection.concepts.save_unfinished, store)
        # Following other processes now spares the next query the wait.
        attempt(current.view, store)
        if time.monotonic() >= self._tidied_at.get(collection, -math.inf) + _TIDY_SECONDS:
            self._tidied_at[collection] = time.monotonic()
            attempt(current.save_snapshot, store)
            attempt(collection.sessions.delete_old_lookups, store)
        for _ in current.tables.follow(store.state()):
            if not is_quiet():
                return
            yield

    def _do_jobs(self, collection: Collection) -> Steps:
        # These spare the next query and the next upload the wait.
        if collection not in self._warmed:
            self._warmed.add(collection)
            attempt(collection.current.encoding().warm_up, collection.store)
        attempt(collection.current.copies.load, collection.store)
        yield from collection.jobs.work()
