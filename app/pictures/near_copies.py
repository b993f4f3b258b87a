"""Pairs of near copies between two sides. They are looked for on request, and never stored."""

from typing import NamedTuple

import numpy as np

from app.codes.copy_finder import CopyFinder
from app.pictures.sides import Sides

EXAMINED_AT_ONCE = 250


class Pairs(NamedTuple):
    pairs: list[list[int]]
    """A picture, and one that shows a part of it."""
    last: int
    """The last id that was examined."""
    left: int


def near_pairs(finder: CopyFinder, sides: Sides, after: int, limit: int) -> Pairs:
    """Examines some of the pictures after that id, and stops early at `limit` pairs."""
    finder.load()
    leaders = sides.leaders
    # For each leader, one of its copies on that side, or 0.
    on_one, on_other = np.zeros((2, len(leaders)), np.int64)
    on_one[leaders[sides.one]] = np.flatnonzero(sides.one)
    on_other[leaders[sides.other]] = np.flatnonzero(sides.other)

    def crops_of(whole: int) -> list[int]:
        def opposite(image_id: int) -> int:
            if image_id >= len(leaders) or (leader := leaders[image_id]) == leaders[whole]:
                return 0
            return int(sides.one[whole] * on_other[leader] or sides.other[whole] * on_one[leader])

        return list(dict.fromkeys(map(opposite, finder.crops_of(whole, opposite))))

    ids = np.flatnonzero(sides.one | sides.other)
    ids = ids[ids > after]
    pairs: list[list[int]] = []
    for after in ids[:EXAMINED_AT_ONCE].tolist():
        # Two of nearly one extent find each other, and the earlier has reported the pair.
        crops = (
            c for c in crops_of(after) if c > after or leaders[after] not in leaders[crops_of(c)]
        )
        pairs += [[after, crop] for crop in crops]
        if len(pairs) >= limit:
            break
    return Pairs(pairs, after, int(np.count_nonzero(ids > after)))
