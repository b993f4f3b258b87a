"""The index as it was before the latest pictures arrived."""

import numpy as np
from bitarray import bitarray
from bitarray.util import ones
from numpy.typing import NDArray

from index.interface import BitWeights, Codes, Ids, Index, Integers, Ranking
from index.sampling import sample_ids

_IDS_AT_ONCE = 2**16


class EarlierIndex:
    """Ranks and samples only the ids below `stop`, of which `size` are present."""

    def __init__(self, index: Index, stop: int, size: int) -> None:
        self._index, self._stop, self._size = index, stop, size
        self.bits = index.bits

    def __len__(self) -> int:
        return self._size

    def counts(self, ids: Ids) -> Integers:
        return self._index.counts(ids)

    def codes(self, ids: Ids, vectors: Integers | None = None) -> Codes:
        return self._index.codes(ids, vectors)

    def sample(self, count: int) -> Ids:
        return sample_ids(count, self._size, self._end(), self._contains, self._ids)

    def top_k(
        self,
        weights: BitWeights,
        k: int,
        *,
        above: float | None = None,
        allowed: bitarray | None = None,
        exact: bool = True,
    ) -> Ranking:
        allowed = ones(self._stop, "little") if allowed is None else allowed[: self._stop]
        return self._index.top_k(weights, k, above=above, allowed=allowed, exact=exact)

    def _contains(self, ids: Ids) -> NDArray[np.bool_]:
        return self._index.contains(ids) & (ids < self._stop)

    def _ids(self) -> Ids:
        return np.flatnonzero(self._index.contains(np.arange(self._stop)))

    def _end(self) -> int:
        """One past the highest id that is present."""
        for stop in range(self._stop, 0, -_IDS_AT_ONCE):
            ids = np.arange(max(0, stop - _IDS_AT_ONCE), stop)
            if len(present := ids[self._index.contains(ids)]):
                return int(present[-1]) + 1
        return 0
