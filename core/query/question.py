"""What is asked of the engine."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from bitarray import bitarray

from core.query.vectors import Examples, Ids, Vectors


@dataclass(frozen=True)
class Options:
    """What a user may choose about how a query runs."""

    exact: bool = True
    """If false, the scan may skip codes that are unlikely to score well."""
    rerank: bool = True
    """Whether a second, finer model reorders the best results."""
    fold_duplicates: bool = False
    """Whether near-duplicates are shown as one result."""


@dataclass(frozen=True, eq=False)
class Query:
    """What to look for, and among which pictures."""

    positives: Collection[int] = ()
    """Ids of stored pictures marked right."""
    negatives: Collection[int] = ()
    positive_examples: Examples | None = None
    """Those that are not whole stored pictures: crops and uploads."""
    negative_examples: Examples | None = None
    cropped: Collection[int] = ()
    """Ids of the pictures that positive crops were cut from."""
    text: Vectors | None = None
    """The words' vector, less the text encoder's mean."""
    allowed: bitarray | None = None
    """A filter: a little-endian bit for each id."""

    @cached_property
    def marked_right(self) -> Ids:
        """Stored pictures known to show the thing, whole or in a crop."""
        return sorted_ids({*self.positives, *self.cropped}.difference(self.negatives))

    @cached_property
    def marked(self) -> Ids:
        """Stored pictures that are judged already, and so are not ranked."""
        return sorted_ids({*self.positives, *self.cropped, *self.negatives})


def sorted_ids(ids: Collection[int]) -> Ids:
    return np.sort(np.fromiter(ids, np.int64))
