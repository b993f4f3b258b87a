"""What every index offers, whether in this process or sharded."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Codes = NDArray[np.uint8]
Weights = NDArray[np.float32]


class IndexUnavailableError(Exception):
    """Part of the index cannot be reached, so any ranking would be partial."""


class Ranking(NamedTuple):
    """Best first; equal scores in order of id."""

    ids: Ids
    scores: NDArray[np.float64]
    exact: bool


class Index(Protocol):
    """Codes under positive integer ids. Every method is safe to call from any thread.

    A code is `uint8[ceil(bits / 8)]` in little bit order. Its score is the sum over its bits of
    `weight` where the bit is set and `-weight` where it is not. `allowed` is a little-endian
    bitarray indexed by id; ids past its end are not allowed.
    """

    @property
    def bits(self) -> int: ...

    @property
    def available(self) -> bool:
        """False while a shard is missing, when reads raise IndexUnavailableError."""

    def __len__(self) -> int: ...

    def add(self, ids: Ids, codes: Codes, *, revision: int = 0) -> None:
        """Store the codes, replacing those of ids that are already present.

        `revision` says which state of the truth they were read from. Where several processes write
        to one index, it keeps a slow one from undoing a newer write.
        """

    def remove(self, ids: Ids, *, revision: int = 0) -> None:
        """Forget the ids; absent ones are ignored. They may be added again."""

    def contains(self, ids: Ids) -> NDArray[np.bool_]: ...

    def codes(self, ids: Ids) -> Codes:
        """The codes in the order asked; all zeros for an id that is absent."""

    def sample(self, count: int) -> Ids:
        """A pseudo-random sample that depends only on which ids are present."""

    def top_k(
        self,
        weights: Weights,
        k: int,
        *,
        above: float | None = None,
        allowed: bitarray | None = None,
        exact: bool = True,
    ) -> Ranking:
        """The `k` best, and any others that score more than `above`, from one scan.

        `exact=False` lets it skip unlikely codes; the ranking says if it did.
        """

    def above(
        self, weights: Weights, threshold: float, *, allowed: bitarray | None = None
    ) -> Ranking:
        """Every code that scores more than `threshold`, exactly."""

    def save(self, path: Path, label: str) -> None:
        """Write a checksummed snapshot atomically. The caller holds back changes meanwhile."""

    def close(self) -> None: ...
