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
from index.kernels.intrinsics import compiled, inlined, read32, read64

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
        padded = -(-bits // (8 * COLUMN)) * 8 * COLUMN
        self.values = np.zeros(padded, np.int64)
        self.nibble_costs = np.empty((padded // 4, 16), np.int64)
        self.unit, self.total, self.typical = _fix(
            checked_weights(weights, bits), self.values, self.nibble_costs
        )

    def scores(self, costs: Integers) -> NDArray[np.float64]:
        return (self.total - 2 * costs).astype(np.float64) * self.unit

    def ceiling(self, threshold: float | None) -> int:
        """Exactly the codes that cost less than this score more than the threshold."""
        if (threshold := checked_threshold(threshold)) is None:
            return 0
        reach = self.total + 1
        units = math.floor(min(max(threshold / self.unit, -reach), reach))
        return max(0, (self.total - units + 1) // 2)


@compiled
def _fix(weights: BitWeights, values: Integers, nibble_costs: Integers) -> tuple[float, int, int]:
    """Fill both arrays. Returns the unit, the sum of the sizes, and a typical size."""
    size = 0.0
    for weight in weights:  # In the same order on every CPU.
        size += abs(np.float64(weight))
    unit = math.ldexp(1.0, math.frexp(size)[1] - 52)
    total = count = 0
    for bit in range(len(weights)):
        values[bit] = np.rint(np.float64(weights[bit]) / unit)
        total += abs(values[bit])
        count += values[bit] != 0
    for nibble in range(len(nibble_costs)):
        costs = nibble_costs[nibble]
        costs[0] = 0
        for bit in range(4):
            costs[0] += max(values[4 * nibble + bit], 0)
        for bit in range(4):
            for lower in range(1 << bit):
                costs[lower + (1 << bit)] = costs[lower] - values[4 * nibble + bit]
    # The mean of those that are not zero, with outliers cut down until they no longer set it.
    typical = total // max(count, 1)
    for _ in range(4):
        clipped = 0
        for value in values:
            clipped += min(abs(value), 4 * typical)
        typical = clipped // max(count, 1)
    return unit, total, typical


@inlined
def cost_of(code: int, nibble_costs: int, size: int) -> int:
    """Reads four bytes at a time."""
    low = high = 0
    for offset in range(0, size, 4):
        word, tables = read32(code + offset), nibble_costs + 256 * offset
        for byte in range(4):
            low += read64(tables + 256 * byte + 8 * (word >> 8 * byte & 15))
            high += read64(tables + 256 * byte + 128 + 8 * (word >> 8 * byte + 4 & 15))
    return low + high


def checked_weights(weights: BitWeights, bits: int) -> BitWeights:
    weights = np.array(weights, np.float32)  # Numba would compile again for a read-only array.
    if weights.shape != (bits,):
        raise ValueError(f"expected {bits} weights, got an array of shape {weights.shape}")
    if not np.isfinite(weights).all():
        raise ValueError("weights must be finite")
    return weights


def checked_threshold(threshold: float | None) -> float | None:
    if threshold is not None and math.isnan(threshold):
        raise ValueError("the threshold is not a number")
    return None if threshold is None else float(threshold)


def aligned(size: int, boundary: int = COLUMN) -> NDArray[np.uint8]:
    """Zeroed bytes from a boundary on; a vector that straddles cache lines costs two loads."""
    memory = np.zeros(size + boundary, np.uint8)
    start = -memory.ctypes.data % boundary
    return memory[start : start + size]
