"""Finds near-duplicates in a ranking."""

import numpy as np
from numpy.typing import NDArray

from core.query.corpus import Codes


def fold(codes: Codes, bits: int) -> NDArray[np.int64]:
    into = np.arange(len(codes))
    for row in range(1, len(codes)):
        near = np.bitwise_count(codes[:row] ^ codes[row]).sum(axis=1) <= 0.1 * bits
        near &= into[:row] == np.arange(row)
        if near.any():
            into[row] = near.argmax()
    return into
