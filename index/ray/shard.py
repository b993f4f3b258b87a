"""One shard: a local index of every n-th run of eight ids, served to any number of clients.

A client must `join` and then ask for a `reload` before it reads. A restarted shard knows no
clients, so it cannot answer from an index that is empty or half loaded.
"""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from bitarray import bitarray
from numpy.typing import NDArray

from index.batch import Batch, checked_batch
from index.interface import Codes, Ids, Integers, Ranking
from index.local import warm_up
from index.ray.replica import Replica

# Every id's codes, in batches that are the arguments of `Index.add`.
CodeStream = Callable[[], Iterator[tuple[Ids, Codes] | tuple[Ids, Codes, Integers | None]]]
# A Ranking's fields. Ray sends lists of bytes as they are, but pickles arrays and tuples.
PackedRanking = list[Any]

_FORGET_SECONDS = 60  # A client that is silent for this long has gone.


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

    def share(self, batch: Batch) -> Batch:
        ours = batch.select(self.holds(batch.ids))
        return ours._replace(ids=self.inward(ours.ids))

    def mask(self, allowed: bytes | None) -> bytes | None:
        return None if allowed is None else allowed[self.number :: self.shards]


class NotJoinedError(Exception):
    """The shard has restarted, or has given this client up."""


class Shard:
    """The body of a Ray actor. Ids in its arguments and results are the slice's own."""

    def __init__(self, bits: int, part: Slice) -> None:
        warm_up()
        self._part = part
        self._replica = Replica(bits)
        self._index = self._replica.index
        self._heard: dict[str, float] = {}
        self._actor = ray.get_runtime_context().current_actor
        threading.Thread(target=self._end_when_abandoned, daemon=True).start()

    def join(self, client: str, former: str | None) -> None:
        self._heard[client] = time.monotonic()
        self._heard.pop(former or "", None)

    def leave(self, client: str) -> bool:
        """Whether that was the last client."""
        self._heard.pop(client, None)
        return not self._heard

    def ping(self, client: str) -> None:
        if client not in self._heard:
            raise NotJoinedError
        self._heard[client] = time.monotonic()

    def reload(self, client: str, source: CodeStream, revision: int) -> None:
        def own_codes() -> Iterator[Batch]:
            for batch in source():
                yield self._part.share(checked_batch(self._index.bits, *batch))

        self.ping(client)
        self._replica.load(own_codes, revision)

    def add(self, client: str, batch: Batch, revision: int) -> None:
        self.ping(client)
        self._replica.add(batch, revision)

    def remove(self, client: str, ids: Ids, revision: int) -> None:
        self.ping(client)
        self._replica.remove(ids, revision)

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

    def _end_when_abandoned(self) -> None:
        """The actor outlives whichever client made it, so it must notice when all have gone."""
        while True:
            began = time.monotonic()
            time.sleep(_FORGET_SECONDS)
            for client, heard in list(self._heard.items()):
                if heard < began:
                    self._heard.pop(client, None)
            if not self._heard:
                ray.kill(self._actor)


def _packed(ranking: Ranking) -> PackedRanking:
    return [
        ranking.ids.tobytes(),
        ranking.scores.tobytes(),
        ranking.vectors.tobytes(),
        ranking.exact,
    ]


def _as_mask(allowed: bytes | None) -> bitarray | None:
    return None if allowed is None else bitarray(buffer=allowed, endian="little")
