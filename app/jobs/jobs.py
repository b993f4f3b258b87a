"""The jobs of one collection: which is next, and how far each has come."""

import math
import time
from collections.abc import Callable, Collection, Iterator

from pydantic import BaseModel, Field

from app.codes.current import CurrentCodes
from app.jobs.attempts import attempt
from app.jobs.backlog import Backlog
from app.jobs.colour import Colour
from app.jobs.copies import Copies
from app.jobs.facts import Facts
from app.jobs.job import Job
from app.jobs.outlines import Outlines
from app.jobs.regions import Regions
from app.jobs.turning import Turning
from core.features.progress import downloaded_share

JOBS: list[type[Job]] = [Turning, Outlines, Facts, Copies, Colour, Regions]
"""By priority: a job runs only while no picture waits for one before it."""

_PAUSE_SECONDS = 30


class JobProgress(BaseModel):
    kind: str
    waiting: int = Field(description="Pictures that lack it, less those that cannot be done now.")
    done: int = Field(description="Pictures that need no more of it.")


class JobList(BaseModel):
    items: list[JobProgress]
    download: float | None = Field(description="The share done of a model's download, if any.")


class Jobs:
    def __init__(self, current: CurrentCodes, is_indexing: Callable[[], bool]) -> None:
        self.backlogs = {job.kind: Backlog(job(current)) for job in JOBS}
        self._current = current
        self._is_indexing = is_indexing
        self._paused_until: dict[str, float] = {}

    def progress(self) -> JobList:
        for backlog in self.backlogs.values():
            backlog.follow()
        items = list(map(self._progress, self.backlogs.values()))
        return JobList(items=items, download=downloaded_share())

    def count_waiting(self, kind: str) -> int:
        self.backlogs[kind].follow()
        return len(self.backlogs[kind].waiting)

    def count_set_aside(self, kind: str, ids: Collection[int]) -> int:
        return self.backlogs[kind].count_set_aside(ids)

    def work(self) -> Iterator[None]:
        """For a server: a batch at each step, until none is left. A job that fails is paused."""
        while (backlog := self._next()) is not None:
            self._attempt(backlog, backlog.do_batch)
            yield

    def finish(self, *kinds: str) -> Iterator[JobProgress]:
        """For a command: do these jobs in this order, and say how far they are after each batch."""
        for backlog in map(self.backlogs.__getitem__, kinds):
            backlog.forget()
            while self.count_waiting(backlog.job.kind):
                backlog.do_batch()
                yield self._progress(backlog)

    def _next(self) -> Backlog | None:
        ready = [
            backlog
            for kind, backlog in self.backlogs.items()
            if time.monotonic() >= self._paused_until.get(kind, -math.inf)
            and self._attempt(backlog, backlog.follow)
            and self._attempt(backlog, backlog.retry)
            and len(backlog.waiting)
            and not (backlog.job.waits_for_indexing and self._is_indexing())
        ]
        return ready[0] if ready else None

    def _attempt(self, backlog: Backlog, step: Callable[[], None]) -> bool:
        if not (succeeded := attempt(step, self._current.store, job=backlog.job.kind)):
            self._paused_until[backlog.job.kind] = time.monotonic() + _PAUSE_SECONDS
        return succeeded

    def _progress(self, backlog: Backlog) -> JobProgress:
        job = backlog.job
        total = job.total() if job.applies(self._current.encoding()) else 0
        done = max(0, total - len(backlog))
        return JobProgress(kind=job.kind, waiting=len(backlog.waiting), done=done)
