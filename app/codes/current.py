"""A collection's encoding and its index, each as of now."""

import threading
from dataclasses import dataclass
from functools import cached_property

from app.codes.encoding import Encoding
from app.codes.index_cache import IndexCache
from app.codes.models import Models
from app.errors import ConflictError, NotFoundError, UnavailableError
from app.settings import Settings
from app.storage.changes import State, read_state
from app.storage.codes import read_vectors
from app.storage.database import Database
from app.storage.store import Store
from core.descriptors.descriptor import Descriptor
from core.descriptors.encoder import Encoder
from core.features.catalog import load_extractor
from core.features.extractor import Features
from core.query.corpus import Corpus
from index.interface import Ids, Index

DEFAULT_FEATURES = "siglip2"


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

    def features(ids: Ids) -> Features | None:
        if encoding.descriptor is None:
            return None
        with database.read() as connection:
            vectors = read_vectors(connection, ids.tolist(), encoding.epoch)
        return encoding.features([vectors.get(each) for each in ids.tolist()])

    return Corpus(cache.index, encoding.descriptor, features)


def requested_encoding(settings: Settings, models: Models) -> Encoding:
    """What --descriptor and --features ask for."""
    if settings.descriptor is None:
        encoder = Encoder.default(settings.features or DEFAULT_FEATURES, models.folder)
    else:
        encoder = Encoder(Descriptor.load(settings.descriptor), models.folder, settings.features)
    return Encoding.of(encoder.descriptor, models)


class CurrentCodes:
    def __init__(self, store: Store, models: Models) -> None:
        self.store = store
        self.models = models
        self._lock = threading.RLock()
        self._encoding: Encoding | None = None
        self._cache: IndexCache | None = None
        self._view: View | None = None

    def choose_encoding(self) -> None:
        """Give a new collection the encoding asked for; refuse to change that of a used one."""
        state = self.store.state()
        if state.epoch is not None and self._is_requested(self.encoding()):
            return
        wanted = requested_encoding(self.store.settings, self.models) if state.unused else None
        with self.store.database.write() as connection:
            # Another process may have chosen meanwhile.
            state = read_state(connection)
            current = Encoding.read(connection, self.models) if state.epoch else None
            if current and self._is_requested(current):
                return
            if wanted is None or not state.unused:
                made_by = current.descriptor if current else None
                raise ConflictError(
                    f"This collection was made with {made_by.features} features and its own "
                    "descriptor. Leave out --features and --descriptor, or run `reencode`."
                    if made_by
                    else "This collection holds imported codes; leave out --features and "
                    "--descriptor."
                )
            wanted.install(connection)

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

    def _is_requested(self, encoding: Encoding) -> bool:
        settings = self.store.settings
        if settings.descriptor:
            return requested_encoding(settings, self.models).makes_same_codes(encoding)
        if settings.features is None:
            return True
        # Wherever it lies now, a model is known by its fingerprint.
        fingerprint = load_extractor(settings.features, self.models.folder).fingerprint
        return encoding.descriptor is not None and encoding.descriptor.fingerprint == fingerprint
