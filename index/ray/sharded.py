"""The index spread over Ray actors. It ranks exactly as a local one does."""

import itertools
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from index import snapshot
from index.batch import as_integers, checked_batch, one_for_each
from index.contents import Contents
from index.heaps import best_first
from index.interface import (
    ID_LIMIT,
    BitWeights,
    Codes,
    Ids,
    IndexUnavailableError,
    Integers,
    Ranking,
)
from index.kernels.weights import checked_threshold, checked_weights
from index.ray.cluster import connect
from index.ray.saved import Heading
from index.ray.source import CodeStream, Moment, Progress, Source, Unlogged
from index.sampling import sample_ids
from index.scanner import checked_k, mask_bytes

if TYPE_CHECKING:
    from index.ray.shard import PackedRanking, Slice

__all__ = ["ShardedIndex", "connect"]

_RETRY_SECONDS = 0.05
_START_ATTEMPTS = 4
_SAVE_BATCH = 2**14
_START = Moment()


class ShardedIndex:
    """An `Index` whose codes live in `shards * replicas` actors.

    The `source` is the truth, which has reached `moment`, and must hold a change before `add` or
    `remove` is told of it: replicas load from it at the start and after any failure. A blank one
    starts from its shard's file in `snapshots`, if that fits. Clients that give the same `name`
    share the actors, which end when the last client has gone. A read waits up to `patience` seconds
    for a missing shard and then raises IndexUnavailableError; a write never fails for lack of one.
    """

    def __init__(
        self,
        bits: int,
        *,
        address: str,
        shards: int,
        replicas: int = 1,
        source: Source | CodeStream,
        moment: Moment = _START,
        snapshots: Path | None = None,
        name: str | None = None,
        patience: float = 5,
    ) -> None:
        if shards < 1 or replicas < 1:
            raise ValueError(f"cannot have {shards} shards with {replicas} replicas of each")
        self._empty, self._progress = Contents(bits), Progress(moment, moment)
        self._patience = patience
        self._turns = itertools.count()
        connect(address)
        from index.ray.link import Link, Plan  # Ray may be imported only after `connect`.
        from index.ray.shard import Slice

        name = name or uuid.uuid4().hex
        self._plans = [
            Plan(
                f"{name}/{bits} bits/shard {number} of {shards}",
                bits,
                Slice(number, shards),
                Unlogged(source) if callable(source) else source,
                snapshots / f"{number}-of-{shards}.snapshot" if snapshots else None,
            )
            for number in range(shards)
        ]
        self._links = {
            plan.part: [Link(plan, replica, self._progress) for replica in range(replicas)]
            for plan in self._plans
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

    def add(
        self, ids: Ids, codes: Codes, counts: Integers | None = None, *, revision: int = 0
    ) -> None:
        batch = checked_batch(self.bits, ids, codes, counts)
        self._write("add", revision, batch.ids, lambda part: part.share(batch))

    def remove(self, ids: Ids, *, revision: int = 0) -> None:
        ids = as_integers(ids)
        ids = ids[(ids >= 0) & (ids < ID_LIMIT)]
        self._write("remove", revision, ids, lambda part: part.own(ids))

    def contains(self, ids: Ids) -> NDArray[np.bool_]:
        return self.counts(ids) > 0

    def counts(self, ids: Ids) -> Integers:
        counts = np.zeros(len(ids), np.int64)
        self._look_up("counts", counts, as_integers(ids))
        return counts

    def codes(self, ids: Ids, vectors: Integers | None = None) -> Codes:
        ids, codes = as_integers(ids), np.zeros((len(ids), self._empty.size), np.uint8)
        vectors = np.zeros_like(ids) if vectors is None else one_for_each(ids, vectors, "vectors")
        self._look_up("codes", codes, ids, vectors)
        return codes

    def sample(self, count: int) -> Ids:
        extents = self._read("extent", lambda part: ())
        size = sum(held for held, _ in extents.values())
        last = max(part.outward(np.array([end - 1]))[0] for part, (_, end) in extents.items())
        return sample_ids(count, size, int(last) + 1, self.contains, self._ids)

    def top_k(
        self,
        weights: BitWeights,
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

    def save(self, path: Path, label: str) -> None:
        """Gather all codes in this process, and write a snapshot that a LocalIndex can load."""
        contents, ids = self._empty, np.sort(self._ids())
        for some in np.array_split(ids, len(ids) // _SAVE_BATCH + 1):
            for part, batch in self._ask("batch", some).items():
                contents = contents.adding(part.outward(batch.ids), batch.codes, batch.counts)
        snapshot.write(path, contents, label, ())

    @contextmanager
    def reaching(self, moment: Moment) -> Iterator[None]:
        """The block writes every change up to this moment. Shards then need not read them again."""
        self._progress.writing = moment
        yield
        self._progress.written = moment

    def saved_revisions(self) -> dict[Path, int | None]:
        """For each shard's snapshot, the revision that it has reached; None if it is of no use."""
        found: dict[Path, int | None] = {}
        for plan in self._plans:
            if plan.snapshot:
                heading = None
                with suppress(OSError), plan.snapshot.open("rb") as file:
                    heading = plan.usable(Heading.read(file))
                found[plan.snapshot] = heading.floor if heading else None
        return found

    def save_shard(self, snapshot: Path, file: BinaryIO) -> None:
        """Write to the file what is to become that snapshot."""
        [part] = (plan.part for plan in self._plans if plan.snapshot == snapshot)
        written = self._progress.written
        connection = next(filter(None, (link.readable for link in self._links[part])), None)
        if connection is None:
            raise self._unavailable(part)
        connection.receive(connection.send("ping", written))
        connection.receive(connection.send("save")).write(file)
        while piece := connection.receive(connection.send("next_piece")):
            file.write(piece)

    def wait_for_partitions(self) -> None:
        """Wait until the partitions of one replica of each shard have caught up."""
        self._read("wait_for_partitions", lambda part: ())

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

    def _ask(self, method: str, ids: Ids, *columns: Integers) -> dict["Slice", Any]:
        """Each shard's answer about those of the ids that are its own."""

        def arguments(part: "Slice") -> tuple[object, ...]:
            ours = part.holds(ids)
            return part.inward(ids[ours]), *(column[ours] for column in columns)

        return self._read(method, arguments)

    def _look_up(self, method: str, out: NDArray[Any], ids: Ids, *columns: Integers) -> None:
        for part, reply in self._ask(method, ids, *columns).items():
            out[part.holds(ids)] = reply

    def _write(
        self, method: str, revision: int, ids: Ids, share: Callable[["Slice"], object]
    ) -> None:
        moment = self._progress.writing._replace(revision=revision)
        sent = []
        for part, links in self._links.items():
            if part.holds(ids).any():
                own, connections = share(part), filter(None, (link.writable for link in links))
                sent += [(each, each.send(method, own, moment)) for each in connections]
        for connection, reply in sent:
            with suppress(IndexUnavailableError):  # It will reload before it is read again.
                connection.receive(reply)

    def _read(
        self, method: str, arguments: Callable[["Slice"], tuple[object, ...]]
    ) -> dict["Slice", Any]:
        """One answer from every shard, or an error."""
        answers: dict[Slice, Any] = {}
        deadline = None
        while True:
            turn, sent = next(self._turns), {}
            for part, links in self._links.items():
                ready = [connection for link in links if (connection := link.readable)]
                if ready and part not in answers:
                    connection = ready[turn % len(ready)]
                    sent[part] = connection, connection.send(method, *arguments(part))
            for part, (connection, reply) in sent.items():
                with suppress(IndexUnavailableError):
                    answers[part] = connection.receive(reply)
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
    held, packed_scores, packed_vectors, exact = zip(*rankings.values(), strict=True)
    parts = zip(rankings, held, strict=True)
    ids = np.concatenate([part.outward(np.frombuffer(each, np.int64)) for part, each in parts])
    scores = np.frombuffer(b"".join(packed_scores), np.float64)
    matched = 0 if above is None else int(np.count_nonzero(scores > above))
    order = best_first(-scores, ids)[: max(k, matched)]
    vectors = np.frombuffer(b"".join(packed_vectors), np.int64)
    return Ranking(ids[order], scores[order], vectors[order], all(exact))
