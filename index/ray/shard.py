"""One shard: a local index of every n-th run of eight ids, served to any number of clients.

A client must `join` and then ask for a `reload` before it reads. A restarted shard knows no
clients, so it cannot answer from an index that is empty or half loaded. Before the
reload, one client may send it a snapshot, and it then reads only what has changed since.
"""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import ray
from bitarray import bitarray
from numpy.typing import NDArray

from index.batch import Batch, checked_batch
from index.interface import Codes, Ids, Integers, Ranking
from index.local import LocalIndex, warm_up
from index.ray.replica import Replica
from index.ray.saved import PIECE_BYTES, Heading
from index.ray.source import Changes, Moment, Source
from index.snapshot import SnapshotError

# A Ranking's fields. Ray sends lists of bytes as they are, but pickles arrays and tuples.
PackedRanking = list[Any]

_FORGET_SECONDS = 60  # A client that is silent for this long has gone.
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Slice:
    """A shard's ids, renumbered without gaps and in order. Runs of eight split masks by byte."""

    number: int
    shards: int

    def holds(self, ids: Ids) -> NDArray[np.bool_]:
        return np.equal((ids >> 3) % self.shards, self.number)

    def inward(self, ids: Ids) -> Ids:
        return (ids >> 3) // self.shards << 3 | ids & 7

    def outward(self, ids: Ids) -> Ids:
        return np.asarray((ids >> 3) * self.shards + self.number << 3 | ids & 7)

    def own(self, ids: Ids) -> Ids:
        return self.inward(ids[self.holds(ids)])

    def share(self, batch: Batch) -> Batch:
        ours = batch.select(self.holds(batch.ids))
        return ours._replace(ids=self.inward(ours.ids))

    def mask(self, allowed: bytes | None) -> bytes | None:
        return None if allowed is None else allowed[self.number :: self.shards]


class NotJoinedError(Exception):
    """The shard has restarted, or has given this client up."""


class Shard:
    """The body of a Ray actor. Ids in its arguments and results are the slice's own."""

    def __init__(self, name: str, bits: int, part: Slice) -> None:
        warm_up()
        self._name, self._part = name, part
        self._replica = Replica(bits)
        self._heard: dict[str, float] = {}
        self._joining = threading.Lock()
        self._sender: str | None = None  # The client that is sending a snapshot.
        self._in_transit: dict[str, IO[bytes]] = {}  # Each file goes when it is let go.
        self._actor = ray.get_runtime_context().current_actor
        threading.Thread(target=self._end_when_abandoned, daemon=True).start()

    @property
    def _index(self) -> LocalIndex:
        return self._replica.index

    def join(self, client: str, former: str | None, source: Source) -> None:
        with self._joining:
            self._forget(former or "")
            ceiling = self._replica.ceiling
            if ceiling.revision and not source.has(ceiling):
                # It has outlived a database that was put back to an earlier state.
                for other in list(self._heard):
                    self._forget(other)
                outdated, self._replica = self._index, Replica(self._index.bits)
                outdated.close()
            self._heard[client] = time.monotonic()

    def leave(self, client: str) -> bool:
        """Whether that was the last client."""
        self._forget(client)
        return not self._heard

    def ping(self, client: str, reached: Moment | None = None) -> None:
        replica = self._replica
        if client not in self._heard:
            raise NotJoinedError
        self._heard[client] = time.monotonic()
        if reached:
            replica.reach(reached)

    def wants_snapshot(self, client: str) -> bool:
        """If so, the client is to `receive` its pieces and `restore` it, while others wait."""
        self.ping(client)
        with self._joining:
            if not self._replica.is_blank or self._sender in self._heard:
                return False
            self._sender, self._in_transit[client] = client, _scratch_file()
            return True

    def receive(self, client: str, piece: bytes) -> None:
        self.ping(client)
        with suppress(OSError):  # On a full disk it is cut short, and the shard rebuilds.
            self._in_transit[client].write(piece)

    def restore(self, client: str, heading: Heading) -> bool:
        """False if the snapshot is damaged."""
        self.ping(client)
        try:
            with self._in_transit.pop(client) as file:
                file.flush()
                self._replica.restore(Path(file.name), heading)
        except (SnapshotError, OSError):
            return False
        finally:
            self._sender = None
        return True

    def save(self, client: str) -> Heading:
        """Write a snapshot, for the client to take piece by piece."""
        self.ping(client)
        file = self._in_transit[client] = _scratch_file()
        return self._replica.save(Path(file.name), self._name)

    def next_piece(self, client: str) -> bytes:
        self.ping(client)
        if not (piece := self._in_transit[client].read(PIECE_BYTES)):
            self._in_transit.pop(client).close()
        return piece

    def reload(self, client: str, source: Source, revision: int) -> None:
        if self._sender == client:  # It could not read its file to the end.
            self._sender = None
            self._in_transit.pop(client, None)
        while self._sender in self._heard:
            time.sleep(_POLL_SECONDS)
        self.ping(client)
        self._replica.load(partial(self._own_changes, source), revision)

    def add(self, client: str, batch: Batch, moment: Moment) -> None:
        self.ping(client)
        self._replica.add(batch, moment)

    def remove(self, client: str, ids: Ids, moment: Moment) -> None:
        self.ping(client)
        self._replica.remove(ids, moment)

    def wait_for_partitions(self, client: str) -> None:
        self.ping(client)
        self._index.wait_for_partitions()

    def extent(self, client: str) -> tuple[int, int]:
        self.ping(client)
        contents = self._index.contents
        return contents.id_count, contents.end

    def ids(self, client: str) -> Ids:
        self.ping(client)
        return self._index.contents.ids()

    def counts(self, client: str, ids: Ids) -> Integers:
        self.ping(client)
        return self._index.counts(ids)

    def codes(self, client: str, ids: Ids, vectors: Integers) -> Codes:
        self.ping(client)
        return self._index.codes(ids, vectors)

    def batch(self, client: str, ids: Ids) -> Batch:
        self.ping(client)
        contents = self._index.contents
        return contents.batch(ids[contents.contains(ids)])

    def top_k(
        self,
        client: str,
        weights: bytes,
        k: int,
        above: float | None,
        allowed: bytes | None,
        exact: bool,
    ) -> PackedRanking:
        self.ping(client)
        unpacked, mask = np.frombuffer(weights, np.float32), _as_mask(allowed)
        return _packed(self._index.top_k(unpacked, k, above=above, allowed=mask, exact=exact))

    @contextmanager
    def _own_changes(self, source: Source, since: int | None) -> Iterator[Changes]:
        part, bits = self._part, self._index.bits
        with source.changes(since) as (moment, ids, batches):
            own = (part.share(checked_batch(bits, *batch)) for batch in batches)
            yield Changes(moment, None if ids is None else part.own(ids), own)

    def _forget(self, client: str) -> None:
        self._heard.pop(client, None)
        self._in_transit.pop(client, None)

    def _end_when_abandoned(self) -> None:
        """The actor outlives whichever client made it, so it must notice when all have gone."""
        while True:
            began = time.monotonic()
            time.sleep(_FORGET_SECONDS)
            for client, heard in list(self._heard.items()):
                if heard < began:
                    self._forget(client)
            if not self._heard:
                ray.kill(self._actor)


def _scratch_file() -> IO[bytes]:
    return tempfile.NamedTemporaryFile(prefix="likethese-shard-")


def _packed(ranking: Ranking) -> PackedRanking:
    return [
        ranking.ids.tobytes(),
        ranking.scores.tobytes(),
        ranking.vectors.tobytes(),
        ranking.exact,
    ]


def _as_mask(allowed: bytes | None) -> bitarray | None:
    return None if allowed is None else bitarray(buffer=allowed, endian="little")
