"""The index in this process."""

import threading
from pathlib import Path
from typing import Self

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from index import snapshot
from index.cores import Cores, available_cores
from index.interface import Codes, Ids, Ranking, Weights
from index.kernels.weights import FixedWeights
from index.partitions.planning import Partitioner, Partitions
from index.sampling import sample_ids
from index.scanner import Found, Scanner, Search, checked_k, mask_bytes
from index.segments import Store

# A search that reads less than this, or under a quarter of the codes, gains nothing by sharing.
_SHARED_BYTES = 2**24


class LocalIndex:
    """An `Index` in memory. Queries never wait for writes, nor writes for queries."""

    def __init__(self, bits: int, *, threads: int | None = None) -> None:
        self._store = Store(bits)
        self._writing = threading.Lock()
        self._cores = Cores(threads)
        self._scanner = Scanner(self._cores)
        self._partitioner = Partitioner(self._store)

    @classmethod
    def load(cls, path: Path) -> tuple[Self, str]:
        """The index and label that `save` wrote; SnapshotError if they are missing or damaged."""
        store, label, arrays = snapshot.read(path, len(available_cores()))
        return cls.of(store, Partitions.from_arrays(store, arrays) if arrays else None), label

    @classmethod
    def of(cls, store: Store, partitions: Partitions | None = None) -> Self:
        """An index over the store's memory, to which only one index may go on writing."""
        index = cls(store.bits)
        index._partitioner.partitions = partitions
        index._publish(store)
        return index

    @property
    def bits(self) -> int:
        return self._store.bits

    @property
    def store(self) -> Store:
        """The present content, which later writes leave as it is."""
        return self._store

    @property
    def partitions(self) -> Partitions | None:
        return self._partitioner.partitions

    @property
    def available(self) -> bool:
        return True

    def __len__(self) -> int:
        return self._store.count

    def add(self, ids: Ids, codes: Codes, *, revision: int = 0) -> None:
        with self._writing:
            self._publish(self._store.adding(ids, codes))

    def remove(self, ids: Ids, *, revision: int = 0) -> None:
        with self._writing:
            self._publish(self._store.removing(ids))

    def contains(self, ids: Ids) -> NDArray[np.bool_]:
        return self._store.contains(ids)

    def codes(self, ids: Ids) -> Codes:
        return self._store.codes(ids)

    def sample(self, count: int) -> Ids:
        store = self._store
        return sample_ids(count, store.count, store.end, store.contains, store.ids)

    def top_k(
        self,
        weights: Weights,
        k: int,
        *,
        above: float | None = None,
        allowed: bitarray | None = None,
        exact: bool = True,
        share: float | None = None,
    ) -> Ranking:
        """With `exact=False`, `share` fixes the fraction of the codes to read, for benchmarks."""
        search, eligible = self._search(weights, checked_k(k), above, allowed)
        store = self._store
        planner = None if exact else self._partitioner.planner(store)
        if plan := planner and planner.plan(search.weights, k, eligible, share):
            probes, rows = plan
            found = self._scanner.alone(store, search, rows, probes)
            if len(found.ids) >= k or share is not None:
                return _ranking(search, found, exact=False)
        return _ranking(search, self._scan(search, eligible), exact=True)

    def above(
        self, weights: Weights, threshold: float, *, allowed: bitarray | None = None
    ) -> Ranking:
        return self.top_k(weights, 0, above=threshold, allowed=allowed)

    def save(self, path: Path, label: str) -> None:
        store, partitions = self._store, self.partitions
        snapshot.write(path, store, label, partitions.arrays(store) if partitions else ())

    def settle(self) -> None:
        """Wait until the partitions have caught up with the writes so far."""
        self._partitioner.wait()

    def close(self) -> None:
        self._partitioner.close()
        self._cores.close()

    def _publish(self, store: Store) -> None:
        self._store = store
        self._partitioner.follow(store)

    def _search(
        self, weights: Weights, k: int, above: float | None, allowed: bitarray | None
    ) -> tuple[Search, int]:
        """The request, and at most how many codes it can choose from."""
        fixed = FixedWeights(weights, self.bits)
        search = Search(fixed, k, fixed.ceiling(above), mask_bytes(allowed))
        return search, len(self) if allowed is None else min(len(self), allowed.count())

    def _scan(self, search: Search, eligible: int) -> Found:
        store = self._store
        if eligible * store.size < _SHARED_BYTES or eligible < store.count // 4:
            return self._scanner.alone(store, search, eligible)
        return self._scanner.shared(lambda: self._store, search)


def _ranking(search: Search, found: Found, *, exact: bool) -> Ranking:
    return Ranking(found.ids, search.weights.scores(found.costs), exact)


def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache, so that no query waits for that."""
    index = LocalIndex(8, threads=1)
    index.contains(np.ones(1, np.int64))
    index.top_k(np.ones(8, np.float32), 1)
