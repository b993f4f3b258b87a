"""Ingestion as three overlapping stages: decode, run the model, commit.

Every caller feeds the same stages, so pictures of different requests share batches.
"""

import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import joblib

from app.codes.encoding import Encoding
from app.errors import DiskFullError, UnavailableError
from app.ingestion.analysis import Analysis, analyse, extract_features
from app.ingestion.commit import AGAIN, Arrival, commit
from app.ingestion.records import Incoming, Outcome
from app.pictures.originals import content_hash
from app.storage import pictures
from app.storage.blobs import original_key, thumbnail_key
from app.storage.failures import explained
from app.storage.store import Store
from core.decoding.limits import MemoryBudget, check_bytes
from core.errors import InputError

_MODEL_BATCH = 8
_COMMIT_BATCH = 32
_MOST_DECODERS = 8

Analyser = Callable[[Encoding, bytes], Analysis]


@dataclass
class _Job:
    incoming: Incoming
    store: Store
    encoding: Encoding
    done: "Future[Outcome | None]" = field(default_factory=Future)
    decoding: "Future[Arrival]" = field(init=False)

    @property
    def arrival(self) -> Arrival:
        return self.decoding.result()

    @property
    def destination(self) -> tuple[Store, str]:
        return self.store, self.encoding.epoch


def yield_to_queries() -> None:
    """Lower the calling thread's priority, which only Linux can do for one thread."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, 0, max(10, os.getpriority(os.PRIO_PROCESS, 0)))


def _decoded(job: _Job) -> bool:
    """Waits for the decoding. A bad file fails alone; a failing disk fails its whole request."""
    error = job.decoding.exception()
    if isinstance(error, InputError) and not isinstance(error, DiskFullError | UnavailableError):
        job.done.set_result(Outcome(name=job.incoming.name, status="failed", error=str(error)))
    elif error:
        job.done.set_exception(error)
    return error is None


class _Stage:
    """A thread that takes whatever jobs are waiting, up to a batch, and works on them."""

    def __init__(self, name: str, batch: int, work: Callable[[list[_Job]], None]) -> None:
        self.jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=self._run, args=(batch, work), name=name, daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self.jobs.put(None)
        self._thread.join()

    def _run(self, size: int, work: Callable[[list[_Job]], None]) -> None:
        taken: list[_Job | None] = []
        while None not in taken:
            taken = [self.jobs.get()]
            while len(taken) < size and not self.jobs.empty():
                taken.append(self.jobs.get())
            jobs = [job for job in taken if job]
            for destination in {job.destination for job in jobs}:
                batch = [job for job in jobs if job.destination == destination]
                try:
                    work(batch)
                except Exception as error:
                    for job in batch:
                        if not job.done.done():
                            job.done.set_exception(error)


class Pipeline:
    def __init__(self, analyser: Analyser = analyse, width: int | None = None) -> None:
        """`analyser` replaces local decoding, and is called from `width` threads at once."""
        width = width or min(_MOST_DECODERS, max(2, joblib.cpu_count()))
        self._analyse = analyser
        self._window = max(3 * _MODEL_BATCH, 2 * width)
        self._memory = MemoryBudget(total=2**29, negligible=2**20)
        self._decoders = ThreadPoolExecutor(width, "decode", yield_to_queries)
        self._model = _Stage("model", _MODEL_BATCH, self._run_model)
        self._writer = _Stage("commit", _COMMIT_BATCH, self._commit)

    def add(
        self, store: Store, encoding: Encoding, given: Iterable[Incoming]
    ) -> Generator[tuple[Incoming, Outcome | None]]:
        """Each one, in order, once it is durable, with no outcome if it was passed over."""
        encoding.encoder  # noqa: B018 (a collection without a model refuses the whole request)
        pending: deque[_Job] = deque()
        try:
            for incoming in given:
                pending.append(_Job(incoming, store, encoding))
                self._submit(pending[-1])
                while len(pending) >= self._window or (pending and pending[0].done.done()):
                    yield pending[0].incoming, pending.popleft().done.result()
            while pending:
                yield pending[0].incoming, pending.popleft().done.result()
        finally:
            # An upload's files are closed as soon as we return.
            for job in pending:
                job.done.exception()

    def close(self) -> None:
        self._decoders.shutdown()
        self._model.close()
        self._writer.close()

    def _submit(self, job: _Job, *, even_if_known: bool = False) -> None:
        job.decoding = self._decoders.submit(self._decode, job, even_if_known)
        # Queued now, not once decoded, so that ids follow the order in which files were given.
        self._model.jobs.put(job)

    def _decode(self, job: _Job, even_if_known: bool) -> Arrival:
        check_bytes(job.incoming.size)
        with self._memory.reserve(job.incoming.size):
            return self._arrive(job, even_if_known)

    def _arrive(self, job: _Job, even_if_known: bool) -> Arrival:
        incoming, store = job.incoming, job.store
        content = incoming.read()
        sha256 = content_hash(content)
        with store.database.read() as connection:
            twin = pictures.with_content(connection, sha256)
            unwanted = twin is None and incoming.is_passed_over(connection, sha256)
        analysis = None
        to_store = {}
        if even_if_known or (twin.missing_since if twin else not unwanted):
            analysis = self._analyse(job.encoding, content)
            to_store[thumbnail_key(sha256)] = analysis.thumbnail
            if twin and twin.code and not even_if_known:
                analysis.prepared = None  # A missing picture needs only its thumbnail back.
        if incoming.file is None and not (twin and twin.uploaded):
            to_store[original_key(sha256)] = content
        try:
            for key, blob in to_store.items():
                store.require_room()
                store.blobs.put(key, blob)
        except Exception as error:
            _clean_up(store, error, [sha256])
            raise
        return Arrival(incoming, sha256, analysis)

    def _run_model(self, jobs: list[_Job]) -> None:
        yield_to_queries()
        jobs = list(filter(_decoded, jobs))
        analyses = [job.arrival.analysis for job in jobs if job.arrival.analysis]
        if analyses:
            extract_features(jobs[0].encoding.encoder, analyses)
        for job in jobs:
            self._writer.jobs.put(job)

    def _commit(self, jobs: list[_Job]) -> None:
        store = jobs[0].store
        try:
            outcomes = commit(store, jobs[0].encoding, [job.arrival for job in jobs])
        except Exception as error:
            _clean_up(store, error, [job.arrival.sha256 for job in jobs])
            raise
        for job, outcome in zip(jobs, outcomes, strict=True):
            if outcome is AGAIN:
                self._submit(job, even_if_known=True)
            else:
                job.done.set_result(outcome)


def _clean_up(store: Store, error: Exception, contents: list[str]) -> None:
    """Give a full disk its space back. `check` finds whatever this cannot remove."""
    if isinstance(explained(error), DiskFullError):
        with suppress(Exception), store.database.write() as connection:
            store.remove_unused_files(connection, contents)
