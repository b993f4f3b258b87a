"""What belongs to the process, whatever it serves: models, threads and keys."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import structlog

from app.codes.models import Models
from app.collection.collection import Collection
from app.collection.collections import Collections
from app.collection.upkeep import Upkeep
from app.errors import NotFoundError, UnknownCollectionError
from app.ingestion.pipeline import Pipeline
from app.keys import Caller, Keys
from app.settings import Settings
from app.storage.registry import DEFAULT, Entry
from app.storage.store import Store
from core.query import engine
from index import local

log = structlog.get_logger()


class Runtime:
    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        """`collection` is the one that the settings name, and only it is given their encoding."""
        own = settings
        if settings.collection != DEFAULT.name:
            own = replace(settings.without_encoding(), collection=DEFAULT.name)
        with ExitStack() as stack:
            store = stack.enter_context(closing(Store(own, create=create)))
            store.keep_ballast()
            pipeline = stack.enter_context(closing(Pipeline()))
            self.keys = Keys(store.database)
            self.collections = Collections(store, Models(settings.models), pipeline)
            stack.callback(self.collections.close)
            self.entry, self.collection = self.collections.choose(settings, create=create)
            self._upkeep = stack.enter_context(closing(Upkeep(self.collections)))
            stack.callback(self.collection.stop_watching)
            self._opened = stack.pop_all()
        self.ready = threading.Event()

    def start(self, folders: list[Path]) -> None:
        """Load the index, the kernel and the models; then begin the background work.

        That is what loads the other collections, unless a request asks for one first.
        """
        started, current = time.perf_counter(), self.collection.current
        current.choose_encoding()
        self.collections.serve()
        with ThreadPoolExecutor(1, "load") as loader:
            view = loader.submit(current.view)
            if words := current.encoding().text_encoder:
                words.start_loading()
            engine.warm_up()
            local.warm_up()
            current.encoding().warm_up()
        images = view.result().size
        self.collection.watch(folders)
        self._upkeep.start()
        self.ready.set()
        log.info("ready", images=images, seconds=round(time.perf_counter() - started, 2))

    def find(self, name: str, caller: Caller) -> Entry:
        entry = self.collections.stores.find(name)
        if entry is None or not caller.may_use(entry):
            raise UnknownCollectionError(name)
        return entry

    @contextmanager
    def using(self, name: str, caller: Caller) -> Iterator[tuple[Entry, Collection]]:
        entry = self.find(name, caller)
        with self.collections.using(entry) as collection:
            yield entry, collection

    def close(self) -> None:
        self._opened.close()


@contextmanager
def open_collection(settings: Settings, *, create: bool = False) -> Iterator[Collection]:
    """For a command: no background work, and nothing is loaded until it is needed."""
    with closing(Runtime(settings, create=create)) as runtime:
        try:
            yield runtime.collection
        finally:
            # Whatever the command did or met in it since, this is what the user must hear.
            if runtime.collections.stores.was_deleted(runtime.entry):
                runtime.collections.follow()
                raise NotFoundError(
                    f"The collection {settings.collection!r} was deleted meanwhile."
                )
