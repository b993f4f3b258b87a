"""The running service: its parts, their start and stop, and the upkeep between."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import structlog

from app.collection.collection import Collection
from app.collection.images import Images
from app.collection.pictures import Pictures
from app.errors import explained
from app.ingestion.pipeline import Pipeline
from app.ingestion.watcher import Watcher
from app.keys import Keys
from app.search.concepts import Concepts
from app.search.question import Given, Options, Question, ask
from app.search.searcher import Searcher
from app.search.sessions import Sessions
from core import query
from index import local

_UPKEEP_SECONDS = 2
_SNAPSHOT_SECONDS = 600

log = structlog.get_logger()


class Service:
    def __init__(self, collection: Collection, folders: list[Path]) -> None:
        self.collection = collection
        self.keys = Keys(collection.database)
        self.images = Images(collection.store)
        self.pictures = Pictures(collection.store)
        self.searcher = Searcher(collection)
        self.sessions = Sessions(collection, self.searcher)
        self.concepts = Concepts(collection, self.searcher)
        self.pipeline = Pipeline(collection)
        self.watcher = Watcher(collection.store, self.pipeline, folders)
        self.ready = threading.Event()
        self._stopping = threading.Event()
        self._upkeep = threading.Thread(target=self._keep_up, name="upkeep", daemon=True)

    def ask(self, given: Given, options: Options) -> Question:
        return ask(self.collection.encoding(), self.pictures, given, options)

    def start(self) -> None:
        """Load the index, the kernel and the models; then begin the background work."""
        started = time.perf_counter()
        self.collection.settle_encoding()
        with ThreadPoolExecutor(1, "load") as loader:
            view = loader.submit(self.collection.view)
            query.warm_up()
            local.warm_up()
            self.collection.encoding().warm_up()
        images = len(view.result().index)
        self._upkeep.start()
        self.watcher.start()
        self.ready.set()
        log.info("ready", images=images, seconds=round(time.perf_counter() - started, 2))

    def close(self) -> None:
        self._stopping.set()
        self.watcher.close()
        self.pipeline.close()
        if self.ready.is_set():
            self._upkeep.join()
            _attempt(self._save_snapshot)

    def _keep_up(self) -> None:
        # Whatever a killed process left half done.
        _attempt(self.collection.store.empty_trash)
        _attempt(self.concepts.retrain_outdated)
        next_snapshot = 0.0
        while not self._stopping.is_set():
            # Following other processes now spares the next query the wait.
            _attempt(self.collection.view)
            if time.monotonic() >= next_snapshot:
                next_snapshot = time.monotonic() + _SNAPSHOT_SECONDS
                _attempt(self._save_snapshot)
            self._stopping.wait(_UPKEEP_SECONDS)

    def _save_snapshot(self) -> None:
        self.collection.view().replica.save()


def _attempt(task: Callable[[], object]) -> None:
    """For work that is tried again later, and so must not stop the service."""
    try:
        task()
    except Exception as error:
        reason = explained(error)
        log.warning("upkeep failed", task=task.__name__, reason=str(reason), exc_info=not reason)
