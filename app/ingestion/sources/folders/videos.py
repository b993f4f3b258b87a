"""The videos in folders that wait their turn, which comes when no still is waiting."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait

from app.ingestion.incoming import Incoming
from app.ingestion.pipeline import Task

_STARTED_AT_ONCE = 8  # Enough to keep the pipeline busy while the caller listens for changes.
_TURN_SECONDS = 0.25


class VideoQueue:
    """Holds at most one for each path. Used by one thread."""

    def __init__(self, start: Callable[[Incoming], Task | None]) -> None:
        """`start` gives None for a video that turns out to need no reading."""
        self._start = start
        self._waiting: dict[bytes, Incoming] = {}
        self._started: dict[bytes, Task] = {}

    def __len__(self) -> int:
        return len(self._waiting) + len(self._started)

    def is_started(self, incoming: Incoming) -> bool:
        task = self._started.get(incoming.path)
        return task is not None and task.incoming.file == incoming.file

    def put(self, incoming: Incoming) -> None:
        self._waiting[incoming.path] = incoming

    def drop(self, path: bytes) -> bool:
        """Whether there was one."""
        if task := self._started.pop(path, None):
            task.stop()
        return bool(self._waiting.pop(path, None) or task)

    def advance(self) -> Iterator[Task]:
        """Takes a moment. Each that is done leaves once the caller has dealt with it."""
        deadline = time.monotonic() + _TURN_SECONDS
        while (
            self._waiting and len(self._started) < _STARTED_AT_ONCE and time.monotonic() < deadline
        ):
            path, incoming = next(iter(self._waiting.items()))
            if task := self._start(incoming):
                self._started[path] = task
            del self._waiting[path]
        seconds = max(0, deadline - time.monotonic())
        wait([each.done for each in self._started.values()], seconds, FIRST_COMPLETED)
        for path, task in list(self._started.items()):
            if task.done.done():
                yield task
                del self._started[path]

    def clear(self) -> None:
        self._waiting.clear()
        for task in self._started.values():
            task.is_stopped = True
        while self._started:
            self._started.popitem()[1].stop()
