"""What every index offers, whether in this process or sharded."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Codes = NDArray[np.uint8]
Integers = NDArray[np.int64]
BitWeights = NDArray[np.float32]

ID_LIMIT = 2**32
VECTOR_BITS = 16
MAX_VECTORS = 2**VECTOR_BITS  # Of one id.


class IndexUnavailableError(Exception):
    """Part of the index cannot be reached, so any ranking would be partial."""


class Ranking(NamedTuple):
    """Each id once, with the score of its best vector. Best first; equal scores in order of id."""

    ids: Ids
    scores: NDArray[np.float64]
    vectors: Integers  # Which of each id's vectors was best; the first, among equals.
    exact: bool


class Index(Protocol):
    """Codes under positive integer ids. Every method is safe to call from any thread.

    An id has one or more *vectors*, numbered from 0, and the index holds a code for each.

    A code is `uint8[ceil(bits / 8)]` in little bit order. Its score is the sum over its bits of
    `weight` where the bit is set and `-weight` where it is not. `allowed` is a little-endian
    bitarray indexed by id; ids past its end are not allowed.
    """

    @property
    def bits(self) -> int: ...

    @property
    def available(self) -> bool:
        """False while a shard is missing, when reads raise IndexUnavailableError."""

    def __len__(self) -> int:
        """The number of ids."""

    def add(
        self, ids: Ids, codes: Codes, counts: Integers | None = None, *, revision: int = 0
    ) -> None:
        """Store the codes, in place of all those that the ids had.

        The first `counts[0]` codes are the vectors of `ids[0]`, and so on; by default, one each.
        `revision` says which state of the truth they were read from. Where several processes write
        to one index, it keeps a slow one from undoing a newer write.
        """

    def remove(self, ids: Ids, *, revision: int = 0) -> None:
        """Forget the ids; absent ones are ignored. They may be added again."""

    def contains(self, ids: Ids) -> NDArray[np.bool_]: ...

    def counts(self, ids: Ids) -> Integers:
        """How many vectors each id has; 0 if it is absent."""

    def codes(self, ids: Ids, vectors: Integers | None = None) -> Codes:
        """The code of each id's first vector, or of `vectors[i]`; all zeros if it is absent."""

    def sample(self, count: int) -> Ids:
        """A pseudo-random sample of the ids that depends only on which are present."""

    def top_k(
        self,
        weights: BitWeights,
        k: int,
        *,
        above: float | None = None,
        allowed: bitarray | None = None,
        exact: bool = True,
    ) -> Ranking:
        """The `k` best ids, and any others that score more than `above`, from one scan.

        `exact=False` lets it skip unlikely codes; the ranking says if it did.
        """

    def save(self, path: Path, label: str) -> None:
        """Write a checksummed snapshot straight to the path. It holds every earlier write."""

    def close(self) -> None: ...
