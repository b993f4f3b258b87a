"""A sample of ids that depends only on which are present, and mostly survives adds and deletes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from index.interface import Ids

_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 divided by the golden ratio.


def sample_ids(
    count: int,
    size: int,
    end: int,
    contains: Callable[[Ids], NDArray[np.bool_]],
    every_id: Callable[[], Ids],
) -> Ids:
    """The first `count` ids met on a fixed walk over all ids; `size` are present, below `end`.

    The walk's stride is odd and its range a power of two, so it meets each id once; the golden
    ratio spreads any first part of it evenly over old and new pictures.
    """
    count = min(count, size)
    if count <= 0:
        return np.empty(0, np.int64)
    width = (end - 1).bit_length()
    span, stride = 1 << width, _GOLDEN >> (64 - width) | 1
    steps = count * span // size * 9 // 8 + 16
    if steps > size:  # It is quicker to ask when the walk would meet each id.
        ids = every_id()
        return ids[np.argsort(ids * pow(stride, -1, span) & span - 1)[:count]]
    while True:
        walk = np.arange(min(steps, span)) * stride & span - 1
        found = walk[contains(walk)]
        if len(found) >= count or steps >= span:
            return found[:count]
        steps *= 2
