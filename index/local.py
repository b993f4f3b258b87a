"""The index in this process."""

import threading
from pathlib import Path
from typing import Self

import joblib
import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

from index import snapshot
from index.contents import Contents
from index.cores import Cores
from index.heaps import Found, Search
from index.interface import BitWeights, Codes, Ids, Integers, Ranking
from index.kernels.weights import FixedWeights
from index.partitions.lists import Partitions
from index.partitions.partitioner import Partitioner
from index.sampling import sample_ids
from index.scanner import Scanner, checked_k, mask_bytes
from index.segments import Segment

# A search that reads less than this, or under a quarter of the codes, gains nothing by sharing.
SHARED_BYTES = 2**24


class LocalIndex:
    """An `Index` in memory. Queries never wait for writes, nor writes for queries."""

    def __init__(self, bits: int, *, threads: int | None = None) -> None:
        self._contents = Contents(bits)
        self._writing = threading.Lock()
        self._scanner = Scanner(Cores(threads))
        self._partitioner = Partitioner(self._contents)

    @classmethod
    def load(cls, path: Path) -> tuple[Self, str]:
        """The index and label that `save` wrote; SnapshotError if they are missing or damaged."""
        contents, label, arrays = snapshot.read(path, joblib.cpu_count())
        return cls.of(contents, Partitions.from_arrays(contents, arrays) if arrays else None), label

    @classmethod
    def of(cls, contents: Contents, partitions: Partitions | None = None) -> Self:
        """An index over the contents' memory, to which only one index may go on writing."""
        index = cls(contents.bits)
        index._partitioner.partitions = partitions
        index._publish(contents)
        return index

    @property
    def bits(self) -> int:
        return self._contents.bits

    @property
    def contents(self) -> Contents:
        """What it holds now, which later writes leave as it is."""
        return self._contents

    @property
    def partitions(self) -> Partitions | None:
        return self._partitioner.partitions

    @property
    def available(self) -> bool:
        return True

    def __len__(self) -> int:
        return self._contents.id_count

    def add(
        self, ids: Ids, codes: Codes, counts: Integers | None = None, *, revision: int = 0
    ) -> None:
        with self._writing:
            self._publish(self._contents.adding(ids, codes, counts))

    def remove(self, ids: Ids, *, revision: int = 0) -> None:
        with self._writing:
            self._publish(self._contents.removing(ids))

    def contains(self, ids: Ids) -> NDArray[np.bool_]:
        return self._contents.contains(ids)

    def counts(self, ids: Ids) -> Integers:
        return self._contents.counts(ids)

    def codes(self, ids: Ids, vectors: Integers | None = None) -> Codes:
        return self._contents.codes(ids, vectors)

    def sample(self, count: int) -> Ids:
        contents = self._contents
        return sample_ids(count, contents.id_count, contents.end, contents.contains, contents.ids)

    def top_k(
        self,
        weights: BitWeights,
        k: int,
        *,
        above: float | None = None,
        allowed: bitarray | None = None,
        exact: bool = True,
        share: float | None = None,
    ) -> Ranking:
        """With `exact=False`, `share` fixes the fraction of the codes to read, for benchmarks."""
        search, eligible = self._search(weights, checked_k(k), above, allowed)
        contents = self._contents
        planner = None if exact else self._partitioner.planner(contents)
        if planner and (read := planner.search(self._scanner, search, eligible, share)):
            return _ranking(search, read[0], exact=read[1])
        return _ranking(search, self._scan(search, eligible), exact=True)

    def reorder(self, segment: Segment, rows: Integers) -> Segment | None:
        """Store its live rows in this order, unless it has changed. No exact answer changes."""
        with self._writing:
            if self._contents.segments.get(segment.number) is not segment:
                return None
            self._publish(self._contents.reordering(segment.number, rows))
            return self._contents.segments[segment.number]

    def code_memory(self) -> list[Codes]:
        """The memory that an exact scan reads, for benchmarks."""
        return [segment.codes[: segment.end] for segment in self._contents.segments.values()]

    def save(self, path: Path, label: str) -> None:
        self.wait_for_partitions()  # So that the next start need not build them.
        contents, partitions = self._contents, self.partitions
        snapshot.write(path, contents, label, partitions.arrays(contents) if partitions else ())

    def wait_for_partitions(self) -> None:
        """Wait until they have caught up with the writes so far."""
        self._partitioner.wait()

    def close(self) -> None:
        self._partitioner.close()

    def _publish(self, contents: Contents) -> None:
        self._contents = contents
        self._partitioner.follow(contents, self.reorder)

    def _search(
        self, weights: BitWeights, k: int, above: float | None, allowed: bitarray | None
    ) -> tuple[Search, int]:
        """The request, and about how many rows it can choose from."""
        fixed = FixedWeights(weights, self.bits)
        search = Search(fixed, k, fixed.ceiling(above), mask_bytes(allowed))
        contents = self._contents
        ids = contents.id_count if allowed is None else min(contents.id_count, allowed.count())
        return search, ids * contents.row_count // max(contents.id_count, 1)

    def _scan(self, search: Search, eligible: int) -> Found:
        contents = self._contents
        if eligible * contents.size < SHARED_BYTES or eligible < contents.row_count // 4:
            return self._scanner.alone(contents, search, eligible)
        return self._scanner.shared(lambda: self._contents, search)


def _ranking(search: Search, found: Found, *, exact: bool) -> Ranking:
    return Ranking(found.ids, search.weights.scores(found.costs), found.vectors, exact)


def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache, so that no query waits for that."""
    index = LocalIndex(8, threads=1)
    index.contains(np.ones(1, np.int64))
    index.top_k(np.ones(8, np.float32), 1)
