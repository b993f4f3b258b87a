"""A collection's encoding and its index, each as of now."""

import threading
from dataclasses import dataclass
from functools import cached_property

from app.codes.choice import choose_encoding
from app.codes.copy_finder import CopyFinder
from app.codes.encoded import read_features
from app.codes.encoding import Encoding
from app.codes.index_cache import IndexCache
from app.codes.models import Models
from app.errors import NotFoundError, UnavailableError
from app.storage import copies
from app.storage.changes import State
from app.storage.database import Database
from app.storage.store import Store
from core.features.extractor import Features
from core.query.corpus import Corpus
from index.interface import Ids, Index, Integers


@dataclass(frozen=True)
class View:
    """The index, holding at least every change that was committed when `state` was read."""

    state: State
    cache: IndexCache
    corpus: Corpus

    @property
    def index(self) -> Index:
        return self.cache.index

    @property
    def encoding(self) -> Encoding:
        return self.cache.encoding

    @cached_property
    def size(self) -> int:
        return len(self.index)


def _corpus(cache: IndexCache, database: Database) -> Corpus:
    encoding = cache.encoding

    def features(ids: Ids, vectors: Integers) -> Features | None:
        if encoding.descriptor is None:
            return None
        with database.read() as connection:
            return read_features(connection, encoding, ids, vectors)

    def groups(ids: Ids) -> dict[int, int]:
        with database.read() as connection:
            return copies.numbers(connection, ids.tolist()) if encoding.descriptor else {}

    return Corpus(cache.index, encoding.descriptor, features, groups)


class CurrentCodes:
    def __init__(self, store: Store, models: Models) -> None:
        self.store = store
        self.models = models
        self.copies = CopyFinder(store)
        self._lock = threading.RLock()
        self._encoding: Encoding | None = None
        self._cache: IndexCache | None = None
        self._view: View | None = None

    def choose_encoding(self) -> None:
        with self._lock:
            if choose_encoding(self.store, self.models, self.encoding):
                self._encoding = self._cache = self._view = None

    def encoding(self, state: State | None = None) -> Encoding:
        epoch = (state or self.store.state()).epoch
        if epoch is None:
            raise NotFoundError("The collection is empty. Add some pictures first.")
        known = self._encoding
        if known is None or known.epoch != epoch:
            with self._lock, self.store.database.read() as connection:
                known = self._encoding
                if known is None or known.epoch != epoch:
                    known = self._encoding = Encoding.read(connection, self.models)
        return known

    def view(self) -> View:
        state = self.store.state()
        latest = self._view
        if latest and latest.state == state:
            return latest
        cache = self._cache
        if cache is None or cache.encoding.epoch != state.epoch:
            with self._lock:
                state = self.store.state()
                encoding = self.encoding(state)
                cache = self._cache
                if cache is None or cache.encoding.epoch != encoding.epoch:
                    cache = self._cache = IndexCache(self.store, encoding)
        cache.catch_up(state.revision)
        view = self._view = View(state, cache, _corpus(cache, self.store.database))
        return view

    def require_available(self) -> None:
        if not self.view().index.available:
            raise UnavailableError("A shard of the index is missing. Try again shortly.")

    def close(self) -> None:
        if self._cache:
            self._cache.close()
