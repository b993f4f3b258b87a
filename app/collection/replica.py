"""The index as a cache of the database: built from it, and kept in step through its change log."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import structlog
from sqlalchemy import URL, Connection, select

from app import limits
from app.collection.encoding import Encoding, unpack_codes
from app.storage.database import Database
from app.storage.schema import changes, images
from app.storage.store import Store
from index.interface import Codes, Ids, Index
from index.local import LocalIndex
from index.snapshot import SnapshotError

_BYTES_AT_ONCE = 4 * 2**20
_ALL_IDS = range(limits.LARGEST_ID)

log = structlog.get_logger()


def snapshot_path(data: Path) -> Path:
    return data / "index.snapshot"


def read_codes(
    connection: Connection, bits: int, span: range = _ALL_IDS
) -> Iterator[tuple[Ids, Codes]]:
    """The stored codes with ids in `span`, in order, a few megabytes at a time."""
    batch = max(1, _BYTES_AT_ONCE // max(128, bits // 8))
    listing = select(images.c.id, images.c.code).order_by(images.c.id).limit(batch)
    start = span.start
    while start < span.stop:
        rows = connection.execute(listing.where(images.c.id.between(start, span[-1]))).all()
        if not rows:
            return
        ids, codes = zip(*rows, strict=True)
        yield np.array(ids, np.int64), unpack_codes(codes, bits)
        start = ids[-1] + 1


@dataclass(frozen=True)
class DatabaseCodes:
    """What a shard reloads itself from."""

    url: URL
    bits: int

    def __call__(self) -> Iterator[tuple[Ids, Codes]]:
        with closing(Database(self.url)) as database, database.read() as connection:
            yield from read_codes(connection, self.bits)


class Replica:
    """The index of one encoding. It holds at least every change up to `revision`."""

    def __init__(self, store: Store, encoding: Encoding) -> None:
        self.encoding = encoding
        self._store = store
        self._lock = threading.Lock()
        self._snapshot = snapshot_path(store.settings.data)
        self.saved_revision: int | None = None
        self.index, self.revision = self._from_snapshot() or self._from_database()
        # After a re-encoding, queries that are still running keep the old index alive.
        self.close = weakref.finalize(self, self.index.close)

    def catch_up(self, revision: int) -> None:
        if revision <= self.revision:
            return
        with self._lock, self._store.database.frozen() as connection:
            self.encoding.require_current(connection)
            newer = select(changes).where(changes.c.revision > self.revision)
            rows = connection.execute(newer.order_by(changes.c.revision)).all()
            for span in _merged([range(row.first_id, row.stop_id) for row in rows]):
                self._reload(connection, span)
            if rows:
                self.revision = rows[-1].revision

    @property
    def available(self) -> bool:
        """False while a shard is missing."""
        return bool(getattr(self.index, "available", True))

    def save(self) -> None:
        """Write the snapshot that makes the next start quick, if it is out of date."""
        if not isinstance(self.index, LocalIndex) or self.saved_revision == self.revision:
            return
        self.index.settle()
        # Changes may go on: the file then holds more than its label says, which does no harm.
        revision = self.revision
        self.index.save(self._snapshot, self._label(revision))
        self.saved_revision = revision

    def _reload(self, connection: Connection, span: range) -> None:
        start = span.start
        for ids, codes in read_codes(connection, self.encoding.bits, span):
            self.index.add(ids, codes)
            if len(ids) <= ids[-1] - start:
                self.index.remove(np.setdiff1d(np.arange(start, ids[-1]), ids))
            start = int(ids[-1]) + 1
        if start < span.stop:
            self.index.remove(np.arange(start, span.stop))

    def _label(self, revision: int) -> str:
        with self._store.database.read() as connection:
            stamp = connection.scalar(select(changes.c.stamp).where(changes.c.revision == revision))
        return f"{revision} {stamp} {self.encoding.epoch}"

    def _from_snapshot(self) -> tuple[Index, int] | None:
        if self._store.settings.ray or not self._snapshot.exists():
            return None
        with suppress(SnapshotError):
            index, label = LocalIndex.load(self._snapshot)
            revision = int(label.split()[0])
            if label == self._label(revision):
                self.saved_revision = revision
                return index, revision
            index.close()
        log.warning("snapshot is stale or damaged; rebuilding the index from the database")
        return None

    def _from_database(self) -> tuple[Index, int]:
        settings, database, bits = self._store.settings, self._store.database, self.encoding.bits
        # Read first: replaying a change that the index already holds does no harm.
        state = self._store.state()
        if settings.ray:
            from index.ray.sharded import ShardedIndex

            return ShardedIndex(
                bits,
                address=settings.ray,
                shards=settings.shards,
                replicas=settings.replicas,
                source=DatabaseCodes(database.url, bits),
                # Processes that serve one collection share its shards.
                name=f"{state.uuid}-{self.encoding.epoch}",
            ), state.revision
        index = LocalIndex(bits)
        with database.frozen() as connection:
            self.encoding.require_current(connection)
            for ids, codes in read_codes(connection, bits):
                index.add(ids, codes)
        return index, state.revision


def _merged(spans: list[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged
