"""The index as a cache of the database: built from it, and kept in step through its change log."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np
import structlog
from filelock import FileLock

from app import limits
from app.codes.encoding import BLANK, Encoding
from app.settings import DEFAULT_COLLECTION, Settings
from app.storage.changes import State, codes_changed_since, read_state, stamp_of
from app.storage.codes import read_codes
from app.storage.database import URL, Database
from app.storage.store import Store
from core.durable import atomic_path
from index.interface import Codes, Ids, Index, Integers
from index.local import LocalIndex
from index.snapshot import SnapshotError

_SHARDED_BYTES = 32 * 2**20

log = structlog.get_logger()


@dataclass(frozen=True)
class DatabaseCodes:
    """What a shard reloads itself from."""

    url: URL
    schema: str | None
    bits: int

    def __call__(self) -> Iterator[tuple[Ids, Codes, Integers | None]]:
        with closing(Database(self.url, self.schema)) as database, database.read() as connection:
            yield from read_codes(connection, self.bits, [range(limits.LARGEST_ID)])


def is_sharded(settings: Settings, encoding: Encoding, state: State) -> bool:
    """Each shard is a process, which a small named collection is not worth."""
    if not settings.ray or encoding is BLANK:
        return False
    size = len(state.ids) * (1 + encoding.regions) * encoding.bits // 8
    return settings.collection == DEFAULT_COLLECTION or size >= _SHARDED_BYTES


def write_snapshot(store: Store, index: LocalIndex, epoch: str, revision: int) -> None:
    """The index may hold more than `revision`: replaying a change again does no harm."""
    path = store.settings.snapshot
    with FileLock(f"{path}.lock"), atomic_path(path, locked=True) as partial:
        index.save(partial, _label(store, epoch, revision))


def _label(store: Store, epoch: str, revision: int) -> str:
    with store.database.read() as connection:
        return f"{revision} {stamp_of(connection, revision)} {epoch}"


class IndexCache:
    """The index of one encoding. It holds at least every change up to `revision`."""

    def __init__(self, store: Store, encoding: Encoding, state: State) -> None:
        self.encoding = encoding
        self.is_sharded = is_sharded(store.settings, encoding, state)
        self._store = store
        self._lock = threading.Lock()
        self.saved_revision: int | None = None
        self.index, self.revision = self._from_snapshot() or self._from_database()
        # After a re-encoding, queries that are still running keep the old index alive.
        self.close = weakref.finalize(self, self.index.close)

    def catch_up(self, revision: int) -> None:
        if revision <= self.revision or self.encoding is BLANK:
            return
        with self._lock, self._store.database.frozen() as connection:
            self.encoding.require_current(connection)
            revision = read_state(connection).revision
            if spans := codes_changed_since(connection, self.revision):
                present = [np.empty(0, np.int64)]
                for ids, codes, counts in read_codes(connection, self.encoding.bits, spans):
                    self.index.add(ids, codes, counts, revision=revision)
                    present.append(ids)
                changed = np.concatenate([np.arange(span.start, span.stop) for span in spans])
                gone = changed[~np.isin(changed, np.concatenate(present))]
                if len(gone):
                    self.index.remove(gone, revision=revision)
            self.revision = revision

    def save(self) -> None:
        """Write the snapshot that makes the next start quick, if it is out of date."""
        revision = self.revision
        if revision and isinstance(self.index, LocalIndex) and self.saved_revision != revision:
            write_snapshot(self._store, self.index, self.encoding.epoch, revision)
            self.saved_revision = revision

    def _from_snapshot(self) -> tuple[Index, int] | None:
        settings = self._store.settings
        if self.is_sharded or not settings.snapshot.exists():
            return None
        with suppress(SnapshotError):
            index, label = LocalIndex.load(settings.snapshot)
            revision = int(label.split()[0])
            if label == _label(self._store, self.encoding.epoch, revision):
                self.saved_revision = revision
                return index, revision
            index.close()
        log.warning("snapshot is stale or damaged; rebuilding the index from the database")
        return None

    def _from_database(self) -> tuple[Index, int]:
        settings, database, bits = self._store.settings, self._store.database, self.encoding.bits
        if self.encoding is BLANK:
            return LocalIndex(bits), 0
        if settings.ray and self.is_sharded:
            from index.ray.sharded import ShardedIndex

            # Read first: replaying a change that the index already holds does no harm.
            state = self._store.state()
            return ShardedIndex(
                bits,
                address=settings.ray,
                shards=settings.shards,
                replicas=settings.replicas,
                source=DatabaseCodes(database.url, database.schema, bits),
                # Processes that serve one collection share its shards.
                name=f"{state.uuid}-{self.encoding.epoch}",
                revision=state.revision,
            ), state.revision
        index = LocalIndex(bits)
        with database.frozen() as connection:
            self.encoding.require_current(connection)
            state = read_state(connection)
            for ids, codes, counts in read_codes(connection, bits, [state.ids]):
                index.add(ids, codes, counts)
        return index, state.revision
