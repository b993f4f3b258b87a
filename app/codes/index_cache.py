"""The index as a cache of the database: built from it, and kept in step through its change log."""

import threading
import weakref
from contextlib import ExitStack, suppress

import numpy as np
import structlog
from filelock import FileLock

from app.codes.encoding import BLANK, Encoding
from app.codes.shard_source import DatabaseCodes, moment_of
from app.settings import DEFAULT_COLLECTION, Settings
from app.storage.changes import (
    REVISIONS_KEPT,
    State,
    codes_changed_since,
    ids_in,
    read_state,
    stamp_of,
)
from app.storage.codes import read_codes
from app.storage.database import Connection
from app.storage.store import Store
from core.durable import atomic_path, make_folder
from index.interface import Index
from index.local import LocalIndex
from index.ray.sharded import ShardedIndex
from index.snapshot import SnapshotError

_SHARDED_BYTES = 32 * 2**20
# A shard's snapshot crosses the network, so it is kept until this share of the ids has changed.
_SHARE_TO_REPLAY = 0.01

log = structlog.get_logger()


def is_sharded(settings: Settings, encoding: Encoding, state: State) -> bool:
    """Each shard is a process, which a small named collection is not worth."""
    if not settings.ray or encoding is BLANK:
        return False
    size = len(state.ids) * encoding.numbering.per_frame * encoding.bits // 8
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
            state = read_state(connection)
            with ExitStack() as stack:
                if isinstance(self.index, ShardedIndex):
                    stack.enter_context(self.index.reaching(moment_of(connection, state)))
                self._replay(connection, state.revision)
            self.revision = state.revision

    def save(self) -> None:
        """Write the snapshot that makes the next start quick, if it is out of date."""
        revision = self.revision
        if isinstance(self.index, ShardedIndex):
            self._save_shards(self.index)
        elif revision and isinstance(self.index, LocalIndex) and self.saved_revision != revision:
            write_snapshot(self._store, self.index, self.encoding.epoch, revision)
            self.saved_revision = revision

    def _replay(self, connection: Connection, revision: int) -> None:
        if spans := codes_changed_since(connection, self.revision):
            present = [np.empty(0, np.int64)]
            for ids, codes, counts in read_codes(connection, self.encoding.bits, spans):
                self.index.add(ids, codes, counts, revision=revision)
                present.append(ids)
            changed = ids_in(spans)
            if len(gone := changed[~np.isin(changed, np.concatenate(present))]):
                self.index.remove(gone, revision=revision)

    def _save_shards(self, index: ShardedIndex) -> None:
        folder = self._store.settings.shard_snapshots
        make_folder(folder)
        with FileLock(folder / "lock"):
            saved = index.saved_revisions()
            for path, revision in saved.items():
                if revision is None or self._is_far_behind(revision):
                    with atomic_path(path, locked=True) as partial, partial.open("wb") as file:
                        index.save_shard(path, file)
            for of_another_number in set(folder.glob("*.snapshot*")).difference(saved):
                of_another_number.unlink(missing_ok=True)

    def _is_far_behind(self, revision: int) -> bool:
        with self._store.database.frozen() as connection:
            state = read_state(connection)
            if state.revision - revision > REVISIONS_KEPT // 4:
                return True
            changed = sum(map(len, codes_changed_since(connection, revision)))
        return changed > _SHARE_TO_REPLAY * len(state.ids)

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
            # Read first: replaying a change that the index already holds does no harm.
            with database.frozen() as connection:
                state = read_state(connection)
                moment = moment_of(connection, state)
            return ShardedIndex(
                bits,
                address=settings.ray,
                shards=settings.shards,
                replicas=settings.replicas,
                source=DatabaseCodes(database.url, database.schema, self.encoding.epoch, bits),
                # Processes that serve one collection share its shards.
                name=f"{state.uuid}-{self.encoding.epoch}",
                moment=moment,
                snapshots=settings.shard_snapshots,
            ), state.revision
        index = LocalIndex(bits)
        with database.frozen() as connection:
            self.encoding.require_current(connection)
            state = read_state(connection)
            for ids, codes, counts in read_codes(connection, bits, [state.ids]):
                index.add(ids, codes, counts)
        return index, state.revision
