"""What is sought in a labelled collection, and a simulated user who seeks it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np

from core.decoding.exif import Box
from core.query.question import Query
from core.query.vectors import Examples, Flags, Ids, Vectors, among

ROUND = 10
"""How many pictures a simulated user judges at once."""

Cropper = Callable[[int, Box], Examples]


@dataclass(frozen=True, eq=False)
class Thing:
    """One label."""

    name: str
    ids: Ids
    """Of the pictures that hold it."""
    words: Vectors | None = None
    boxes: dict[int, list[Box]] = field(default_factory=dict)
    unclear: Ids = field(default_factory=lambda: np.empty(0, np.int64))
    """Pictures where it is too hard to see. They count neither way, and users pass them over."""

    def largest(self, image_id: int) -> Box | None:
        return max(self.boxes.get(image_id, ()), key=area, default=None)

    def is_in(self, ids: Ids) -> Flags:
        return np.isin(ids, self.ids, kind="table")

    def clear(self, ids: Ids) -> Flags:
        return ~among(ids, self.unclear)

    def judged(self, query: Query, ids: Ids) -> Query:
        """With a mark on each of these."""
        ids = ids[self.clear(ids)]
        return marked(query, ids[self.is_in(ids)], ids[~self.is_in(ids)])

    def random(self, seed: int) -> np.random.Generator:
        """Seeded by its name, so that it has the same queries whichever others are measured."""
        return np.random.default_rng([seed, *self.name.encode()])


def marked(query: Query, right: Collection[int], wrong: Collection[int]) -> Query:
    return replace(
        query, positives=[*query.positives, *right], negatives=[*query.negatives, *wrong]
    )


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
