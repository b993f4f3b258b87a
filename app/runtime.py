"""What belongs to the process, whatever it serves: models, threads and keys."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import structlog

from app.codes.models import Models
from app.collection.collection import Collection
from app.ingestion.pipeline import Pipeline
from app.keys import Keys
from app.settings import Settings
from app.storage.store import Store
from core.query import engine
from index import local

log = structlog.get_logger()


class Runtime:
    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        self._opened = ExitStack()
        store = self._opened.enter_context(closing(Store(settings, create=create)))
        pipeline = self._opened.enter_context(closing(Pipeline()))
        self.keys = Keys(store.database)
        self.collection = Collection(store, Models(settings.models), pipeline)
        self._opened.callback(self.collection.close)
        self.ready = threading.Event()

    def start(self, folders: list[Path]) -> None:
        """Load the index, the kernel and the models; then begin the background work."""
        started, current = time.perf_counter(), self.collection.current
        current.choose_encoding()
        with ThreadPoolExecutor(1, "load") as loader:
            view = loader.submit(current.view)
            engine.warm_up()
            local.warm_up()
            current.encoding().warm_up()
        images = view.result().size
        self.collection.start(folders)
        self.ready.set()
        log.info("ready", images=images, seconds=round(time.perf_counter() - started, 2))

    def close(self) -> None:
        self._opened.close()


@contextmanager
def open_collection(settings: Settings, *, create: bool = False) -> Iterator[Collection]:
    """For a command: no background work, and nothing is loaded until it is needed."""
    with closing(Runtime(settings, create=create)) as runtime:
        yield runtime.collection
