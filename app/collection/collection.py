"""An open collection: its store, its encoding and its index, each as of now."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from app.collection.encoding import Encoding
from app.collection.replica import Replica
from app.errors import ConflictError, NotFoundError
from app.settings import Settings
from app.storage.store import State, Store, read_state
from core.descriptors.descriptor import Descriptor
from core.descriptors.encoder import Encoder
from core.features.catalog import load_extractor
from index.interface import Ids, Index

DEFAULT_FEATURES = "siglip2"


@dataclass(frozen=True)
class View:
    """The index, holding at least every change that was committed when `state` was read."""

    state: State
    replica: Replica
    samples: dict[int, Ids] = field(default_factory=dict)
    """The background samples by size, and their codes and features: every query needs them."""
    sample_codes: dict[int, bytes] = field(default_factory=dict)
    sample_vectors: dict[int, bytes | None] = field(default_factory=dict)

    @property
    def index(self) -> Index:
        return self.replica.index

    @property
    def encoding(self) -> Encoding:
        return self.replica.encoding

    @cached_property
    def size(self) -> int:
        return len(self.index)


def requested_encoding(settings: Settings) -> Encoding:
    """What --descriptor and --features ask for."""
    if settings.descriptor is None:
        encoder = Encoder.default(settings.features or DEFAULT_FEATURES, settings.models)
        return Encoding.of(encoder.descriptor, settings.models)
    descriptor = Descriptor.load(settings.descriptor)
    if settings.features not in (None, descriptor.features):
        raise ConflictError(
            f"{settings.descriptor} is for {descriptor.features} features, "
            f"not {settings.features}. Leave out --features."
        )
    Encoder(descriptor, settings.models)  # Refuses a descriptor made for other weights.
    return Encoding.of(descriptor, settings.models)


class Collection:
    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        self.settings = settings
        self.store = Store(settings, create=create)
        self.database = self.store.database
        self._lock = threading.RLock()
        self._encoding: Encoding | None = None
        self._replica: Replica | None = None
        self._view: View | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def settle_encoding(self) -> None:
        """Give a new collection the encoding asked for; refuse to change that of a used one."""
        state = self.store.state()
        if state.epoch is not None and self._is_requested(self.encoding()):
            return
        wanted = requested_encoding(self.settings) if state.unused else None
        with self.database.write() as connection:
            # Another process may have settled it meanwhile.
            state = read_state(connection)
            current = Encoding.read(connection, self.settings.models) if state.epoch else None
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
            with self._lock, self.database.read() as connection:
                known = self._encoding
                if known is None or known.epoch != epoch:
                    known = self._encoding = Encoding.read(connection, self.settings.models)
        return known

    def view(self) -> View:
        state = self.store.state()
        if (latest := self._view) and latest.state == state:
            return latest
        replica = self._replica
        if replica is None or replica.encoding.epoch != state.epoch:
            with self._lock:
                state = self.store.state()
                encoding = self.encoding(state)
                replica = self._replica
                if replica is None or replica.encoding.epoch != encoding.epoch:
                    replica = self._replica = Replica(self.store, encoding)
        replica.catch_up(state.revision)
        view = self._view = View(state, replica)
        return view

    def close(self) -> None:
        if self._replica:
            self._replica.close()
        self.store.close()

    def _is_requested(self, encoding: Encoding) -> bool:
        if self.settings.descriptor:
            return requested_encoding(self.settings).epoch == encoding.epoch
        if self.settings.features is None:
            return True
        name = load_extractor(self.settings.features, self.settings.models).name
        return encoding.descriptor is not None and encoding.descriptor.features == name
