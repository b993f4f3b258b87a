"""The videos in folders that wait their turn, which comes when no still is waiting."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path
from typing import NamedTuple

from app.ingestion.incoming import Incoming
from app.ingestion.pipeline import Job
from app.storage.database import AnyRow
from app.storage.files import File

_STARTED_AT_ONCE = 8  # Enough to keep the pipeline busy while the caller listens for changes.


class Waiting(NamedTuple):
    incoming: Incoming
    stills: list[Path]  # Of the same name, beside it.


class Started(NamedTuple):
    job: Job
    before: AnyRow | None  # What was known of its path.


class VideoQueue:
    """Holds at most one for each path. Used by one thread."""

    def __init__(self) -> None:
        self._waiting: dict[bytes, Waiting] = {}
        self._started: dict[bytes, Started] = {}

    def __len__(self) -> int:
        return len(self._waiting) + len(self._started)

    def is_started(self, file: File) -> bool:
        started = self._started.get(file.path)
        return started is not None and started.job.incoming.file == file

    def drop(self, file: File) -> bool:
        """Whether there was one at its path."""
        if started := self._started.pop(file.path, None):
            started.job.stop()
        return bool(self._waiting.pop(file.path, None) or started)

    def put(self, file: File, waiting: Waiting) -> None:
        self._waiting[file.path] = waiting

    def next(self) -> Waiting | None:
        """The first, if there is room to start it. It stays until it is dropped or started."""
        has_room = len(self._started) < _STARTED_AT_ONCE
        return next(iter(self._waiting.values()), None) if has_room else None

    def start(self, file: File, started: Started) -> None:
        self._started[file.path] = started
        del self._waiting[file.path]

    def finished(self, seconds: float) -> Iterator[Started]:
        """Waits so long at most for the first. Each leaves once the caller has dealt with it."""
        wait([each.job.done for each in self._started.values()], seconds, FIRST_COMPLETED)
        for path, started in list(self._started.items()):
            if started.job.done.done():
                yield started
                del self._started[path]

    def clear(self) -> None:
        self._waiting.clear()
        for started in self._started.values():
            started.job.is_stopped = True
        while self._started:
            self._started.popitem()[1].job.stop()
