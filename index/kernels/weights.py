"""Weights as integers, so that a score does not depend on the order of its sum.

The ideal code has a set bit wherever the weight is positive. A code's *cost* is the sum of |weight|
over the bits where it differs from the ideal, so `score = sum(|weight|) - 2 * cost`. Kernels look
for the lowest costs.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.interface import BitWeights, Integers

# Kernels read codes in pieces of up to this many bytes; weights past the code's end are zero.
COLUMN = 64


class Bounds(NamedTuple):
    """Cheap estimates of cost, coarsest first: `cost >= steps[i] * estimate - slacks[i]`."""

    tables: NDArray[np.uint8]
    steps: Integers
    slacks: Integers


class FixedWeights:
    """Weights rounded to 2**-52 of their total size, which makes every sum exact in a float64."""

    def __init__(self, weights: BitWeights, bits: int) -> None:
        real = checked_weights(weights, bits).astype(np.float64)
        size = np.abs(real).cumsum()[-1]  # Unlike `sum`, it adds in the same order on every CPU.
        self.unit = math.ldexp(1, math.frexp(size)[1] - 52)
        self.values = aligned(-(-bits // (8 * COLUMN)) * 8 * COLUMN * 8).view(np.int64)
        self.values[:bits] = np.rint(real / self.unit)
        self.total = int(np.abs(self.values).sum())
        self.cost_of_zeros = (self.total + int(self.values.sum())) // 2

    def scores(self, costs: Integers) -> NDArray[np.float64]:
        return (self.total - 2 * costs).astype(np.float64) * self.unit

    def ceiling(self, threshold: float | None) -> int:
        """Exactly the codes that cost less than this score more than the threshold."""
        if (threshold := checked_threshold(threshold)) is None:
            return 0
        reach = self.total + 1
        units = math.floor(min(max(threshold / self.unit, -reach), reach))
        return max(0, (self.total - units + 1) // 2)


def checked_weights(weights: BitWeights, bits: int) -> BitWeights:
    weights = np.asarray(weights, np.float32)
    if weights.shape != (bits,):
        raise ValueError(f"expected {bits} weights, got an array of shape {weights.shape}")
    if not np.isfinite(weights).all():
        raise ValueError("weights must be finite")
    return weights


def checked_threshold(threshold: float | None) -> float | None:
    if threshold is not None and math.isnan(threshold):
        raise ValueError("the threshold is not a number")
    return None if threshold is None else float(threshold)


def typical_top(magnitudes: Integers) -> int:
    """The size that nine in ten non-zero magnitudes stay within: a scale that ignores outliers."""
    ordered = np.sort(magnitudes)
    return int(ordered[-1 - np.count_nonzero(ordered) // 10])


def aligned(size: int, boundary: int = COLUMN) -> NDArray[np.uint8]:
    """Zeroed bytes from a boundary on; a vector that straddles cache lines costs two loads."""
    memory = np.zeros(size + boundary, np.uint8)
    start = -memory.ctypes.data % boundary
    return memory[start : start + size]
