"""Ingestion as three overlapping stages: decode, run the model, commit.

Every caller feeds the same stages, so pictures of different requests share batches.
"""

import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import select

from app.collection.collection import Collection
from app.collection.encoding import Encoding
from app.collection.pictures import content_hash
from app.errors import DiskFullError, UnavailableError, explained
from app.ingestion.analysis import Analysis, analyse, extract_features
from app.ingestion.commit import Arrival, Source, commit
from app.ingestion.records import Outcome
from app.storage.blobs import original_key, thumbnail_key
from app.storage.schema import images
from core.decoding.limits import MemoryBudget, check_bytes
from core.errors import InputError

_MODEL_BATCH = 8
_COMMIT_BATCH = 64
_LOCAL_DECODERS = min(8, max(2, os.cpu_count() or 1))

Analyser = Callable[[Encoding, bytes], Analysis]


@dataclass
class _Job:
    source: Source
    encoding: Encoding
    done: "Future[Outcome]" = field(default_factory=Future)
    decoding: "Future[Arrival]" = field(init=False)

    @property
    def arrival(self) -> Arrival:
        return self.decoding.result()


def yield_to_queries() -> None:
    """Lower the calling thread's priority, which only Linux can do for one thread."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, 0, max(10, os.getpriority(os.PRIO_PROCESS, 0)))


def _decoded(job: _Job) -> bool:
    """Waits for the decoding. A bad file fails alone; a failing disk fails its whole request."""
    error = job.decoding.exception()
    if isinstance(error, InputError) and not isinstance(error, DiskFullError | UnavailableError):
        job.done.set_result(Outcome(name=job.source.name, status="failed", error=str(error)))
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
            for epoch in {job.encoding.epoch for job in jobs}:
                batch = [job for job in jobs if job.encoding.epoch == epoch]
                try:
                    work(batch)
                except Exception as error:
                    for job in batch:
                        if not job.done.done():
                            job.done.set_exception(error)


class Pipeline:
    def __init__(
        self, collection: Collection, analyser: Analyser = analyse, width: int = _LOCAL_DECODERS
    ) -> None:
        """`analyser` replaces local decoding, and is called from `width` threads at once."""
        self._collection = collection
        self._store = collection.store
        self._analyse = analyser
        self._window = max(3 * _MODEL_BATCH, 2 * width)
        self._memory = MemoryBudget(total=2**29, negligible=2**20)
        self._decoders = ThreadPoolExecutor(width, "decode", yield_to_queries)
        self._model = _Stage("model", _MODEL_BATCH, self._run_model)
        self._writer = _Stage("commit", _COMMIT_BATCH, self._commit)

    def add(self, sources: Iterable[Source]) -> Iterator[Outcome]:
        """An outcome for each source, in order, each once it is durable."""
        encoding = self._collection.encoding()
        encoding.encoder  # noqa: B018 (a collection without a model refuses the whole request)
        pending: deque[Future[Outcome]] = deque()
        try:
            for source in sources:
                job = _Job(source, encoding)
                pending.append(job.done)
                self._submit(job)
                while len(pending) >= self._window or (pending and pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            # An upload's files are closed as soon as we return.
            for done in pending:
                done.exception()

    def close(self) -> None:
        self._decoders.shutdown()
        self._model.close()
        self._writer.close()

    def _submit(self, job: _Job, *, even_if_known: bool = False) -> None:
        job.decoding = self._decoders.submit(self._decode, job, even_if_known)
        # Queued now, not once decoded, so that ids follow the order in which files were given.
        self._model.jobs.put(job)

    def _decode(self, job: _Job, even_if_known: bool) -> Arrival:
        check_bytes(job.source.size)
        with self._memory.reserve(job.source.size):
            return self._arrive(job, even_if_known)

    def _arrive(self, job: _Job, even_if_known: bool) -> Arrival:
        content = job.source.read()
        sha256 = content_hash(content)
        with self._store.database.read() as connection:
            twin = connection.execute(
                select(images.c.uploaded).where(images.c.sha256 == sha256)
            ).first()
        analysis = None
        to_store = {}
        if twin is None or even_if_known:
            analysis = self._analyse(job.encoding, content)
            to_store[thumbnail_key(sha256)] = analysis.thumbnail
        if job.source.file is None and not (twin and twin.uploaded):
            to_store[original_key(sha256)] = content
        try:
            for key, blob in to_store.items():
                self._store.require_room()
                self._store.blobs.put(key, blob)
        except Exception as error:
            self._clean_up(error, [sha256])
            raise
        return Arrival(job.source, sha256, analysis)

    def _run_model(self, jobs: list[_Job]) -> None:
        yield_to_queries()
        jobs = list(filter(_decoded, jobs))
        analyses = [job.arrival.analysis for job in jobs if job.arrival.analysis]
        if analyses:
            extract_features(jobs[0].encoding.encoder, analyses)
        for job in jobs:
            self._writer.jobs.put(job)

    def _commit(self, jobs: list[_Job]) -> None:
        try:
            outcomes = commit(self._store, jobs[0].encoding, [job.arrival for job in jobs])
        except Exception as error:
            self._clean_up(error, [job.arrival.sha256 for job in jobs])
            raise
        for job, outcome in zip(jobs, outcomes, strict=True):
            if outcome:
                job.done.set_result(outcome)
            else:
                self._submit(job, even_if_known=True)

    def _clean_up(self, error: Exception, contents: list[str]) -> None:
        """Give a full disk its space back. `check` finds whatever this cannot remove."""
        if isinstance(explained(error), DiskFullError):
            with suppress(Exception), self._store.database.write() as connection:
                self._store.remove_unused_files(connection, contents)
