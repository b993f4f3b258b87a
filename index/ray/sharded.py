"""The index spread over Ray actors. It ranks exactly as a local one does."""

import itertools
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from index import snapshot
from index.interface import Codes, Ids, IndexUnavailableError, Ranking, Weights
from index.kernels.weights import checked_threshold, checked_weights
from index.ray.cluster import connect
from index.sampling import sample_ids
from index.scanner import best_first, checked_k, mask_bytes
from index.segments import ID_LIMIT, Store, as_ids, checked_rows

if TYPE_CHECKING:
    from index.ray.shard import PackedRanking, Slice, Source

__all__ = ["ShardedIndex", "connect"]

_RETRY_SECONDS = 0.05
_START_ATTEMPTS = 4
_SAVE_BATCH = 2**16


class ShardedIndex:
    """An `Index` whose codes live in `shards * replicas` actors.

    `source()` streams the truth, which has reached `revision`, and must hold a change before `add`
    or `remove` is told of it: replicas load from it at the start and after any failure. Clients
    that give the same `name` share the actors, which end when the last client has gone. A read
    waits up to `patience` seconds for a missing shard and then raises IndexUnavailableError; a
    write never fails for lack of one.
    """

    def __init__(
        self,
        bits: int,
        *,
        address: str,
        shards: int,
        replicas: int = 1,
        source: "Source",
        revision: int = 0,
        name: str | None = None,
        patience: float = 5,
    ) -> None:
        if shards < 1 or replicas < 1:
            raise ValueError(f"cannot have {shards} shards with {replicas} replicas of each")
        self._empty, self._revision = Store(bits), revision
        self._patience = patience
        self._turns = itertools.count()
        connect(address)
        from index.ray.link import Link  # Ray may be imported only after `connect`.
        from index.ray.shard import Slice

        name = name or uuid.uuid4().hex
        self._links = {
            part: [
                Link(
                    f"{name}/{bits} bits/shard {part.number} of {shards}/replica {replica}",
                    bits,
                    part,
                    source,
                    lambda: self._revision,
                )
                for replica in range(replicas)
            ]
            for part in (Slice(number, shards) for number in range(shards))
        }
        try:
            self._await_start()
        except BaseException:
            self.close()
            raise

    @property
    def bits(self) -> int:
        return self._empty.bits

    @property
    def available(self) -> bool:
        """Whether every shard has a replica that is ready, as of a moment ago."""
        return all(any(link.readable for link in links) for links in self._links.values())

    def __len__(self) -> int:
        return sum(count for count, _ in self._read("extent", lambda part: ()).values())

    def add(self, ids: Ids, codes: Codes, *, revision: int = 0) -> None:
        ids, codes = checked_rows(ids, codes, self.bits)
        self._write("add", revision, ids, codes)

    def remove(self, ids: Ids, *, revision: int = 0) -> None:
        ids = as_ids(ids)
        ids = ids[(ids >= 0) & (ids < ID_LIMIT)]
        self._write("remove", revision, ids)

    def contains(self, ids: Ids) -> NDArray[np.bool_]:
        present = np.zeros(len(ids), np.bool_)
        self._look_up("contains", as_ids(ids), present)
        return present

    def codes(self, ids: Ids) -> Codes:
        codes = np.zeros((len(ids), self._empty.size), np.uint8)
        self._look_up("codes", as_ids(ids), codes)
        return codes

    def sample(self, count: int) -> Ids:
        extents = self._read("extent", lambda part: ())
        size = sum(held for held, _ in extents.values())
        last = max(part.outward(np.array([end - 1]))[0] for part, (_, end) in extents.items())
        return sample_ids(count, size, int(last) + 1, self.contains, self._ids)

    def top_k(
        self,
        weights: Weights,
        k: int,
        *,
        above: float | None = None,
        allowed: bitarray | None = None,
        exact: bool = True,
    ) -> Ranking:
        packed, mask = checked_weights(weights, self.bits).tobytes(), mask_bytes(allowed)
        k, above = min(checked_k(k), ID_LIMIT), checked_threshold(above)
        rankings = self._read("top_k", lambda part: (packed, k, above, part.mask(mask), exact))
        return _merge(rankings, k, above)

    def above(
        self, weights: Weights, threshold: float, *, allowed: bitarray | None = None
    ) -> Ranking:
        return self.top_k(weights, 0, above=threshold, allowed=allowed)

    def save(self, path: Path, label: str) -> None:
        """Gather all codes in this process, and write a snapshot that a LocalIndex can load."""
        store, ids = self._empty, np.sort(self._ids())
        for batch in np.array_split(ids, len(ids) // _SAVE_BATCH + 1):
            store = store.adding(batch, self.codes(batch))
        snapshot.write(path, store, label, ())

    def settle(self) -> None:
        """Wait until the partitions of one replica of each shard have caught up."""
        self._read("settle", lambda part: ())

    def close(self) -> None:
        for links in self._links.values():
            for link in links:
                link.close()

    def _await_start(self) -> None:
        for part, links in self._links.items():
            while not any(link.readable for link in links):
                if all(link.failures >= _START_ATTEMPTS for link in links):
                    raise self._unavailable(part)
                time.sleep(_RETRY_SECONDS)

    def _ids(self) -> Ids:
        held = self._read("ids", lambda part: ())
        return np.concatenate([part.outward(ids) for part, ids in held.items()])

    def _look_up(self, method: str, ids: Ids, out: NDArray[Any]) -> None:
        replies = self._read(method, lambda part: (part.inward(ids[part.holds(ids)]),))
        for part, reply in replies.items():
            out[part.holds(ids)] = reply

    def _write(self, method: str, revision: int, ids: Ids, *columns: Codes) -> None:
        self._revision = max(self._revision, revision)
        sent = []
        for part, links in self._links.items():
            if (ours := part.holds(ids)).any():
                arguments = (
                    part.inward(ids[ours]),
                    *(column[ours] for column in columns),
                    revision,
                )
                sessions = filter(None, (link.writable for link in links))
                sent += [(session, session.send(method, *arguments)) for session in sessions]
        for session, reply in sent:
            with suppress(IndexUnavailableError):  # It will reload before it is read again.
                session.receive(reply)

    def _read(
        self, method: str, arguments: Callable[["Slice"], tuple[object, ...]]
    ) -> dict["Slice", Any]:
        """One answer from every shard, or an error."""
        answers: dict[Slice, Any] = {}
        deadline = None
        while True:
            turn, sent = next(self._turns), {}
            for part, links in self._links.items():
                ready = [session for link in links if (session := link.readable)]
                if ready and part not in answers:
                    session = ready[turn % len(ready)]
                    sent[part] = session, session.send(method, *arguments(part))
            for part, (session, reply) in sent.items():
                with suppress(IndexUnavailableError):
                    answers[part] = session.receive(reply)
            missing = [part for part in self._links if part not in answers]
            if not missing:
                return answers
            if deadline is None:
                deadline = time.monotonic() + self._patience
            elif time.monotonic() > deadline:
                raise self._unavailable(missing[0])
            else:
                time.sleep(_RETRY_SECONDS)

    def _unavailable(self, part: "Slice") -> IndexUnavailableError:
        trouble = self._links[part][0].trouble
        return IndexUnavailableError(f"shard {part.number} is unavailable: {trouble}")


def _merge(rankings: dict["Slice", "PackedRanking"], k: int, above: float | None) -> Ranking:
    held, packed_scores, exact = zip(*rankings.values(), strict=True)
    parts = zip(rankings, held, strict=True)
    ids = np.concatenate([part.outward(np.frombuffer(each, np.int64)) for part, each in parts])
    scores = np.frombuffer(b"".join(packed_scores), np.float64)
    matched = 0 if above is None else int(np.count_nonzero(scores > above))
    order = best_first(-scores, ids)[: max(k, matched)]
    return Ranking(ids[order], scores[order], all(exact))
