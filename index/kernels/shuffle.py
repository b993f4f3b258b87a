"""Bounding costs with byte shuffles, for CPUs that lack a wide popcount: AVX2, SSSE3 and Arm.

Each nibble of a code has a table of its 16 possible costs, rounded to 6 bits. One `pshufb` (`tbl`
on Arm) looks up that nibble for a whole vector of codes, once the tile has been transposed:

    stored    code 0 | byte 0, byte 1, ...          staged    low nibble of byte 0  | code 0, 1, ...
              code 1 | byte 0, byte 1, ...                    high nibble of byte 0 | code 0, 1, ...

The staged tile stays in the L1 cache and serves every query of a shared pass.
"""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from index.interface import Integers
from index.kernels.intrinsics import (
    ARM,
    FEATURES,
    I8,
    I16,
    I32,
    I64,
    at,
    emitted,
    lanes_within,
    llvm,
    load,
    pick,
)
from index.kernels.tiles import STREAMS, Tile
from index.kernels.weights import Bounds, typical_top

NAME = "shuffle"

if ARM:
    ROWS, _LOOK_UP = 16, "llvm.aarch64.neon.tbl1.v16i8"
elif "avx2" in FEATURES:
    ROWS, _LOOK_UP = 32, "llvm.x86.avx2.pshuf.b"
else:
    ROWS, _LOOK_UP = 16, "llvm.x86.ssse3.pshuf.b.128"

_LARGEST = 63  # Four entries add up within a byte.
_REACH = 1.4  # Costs past this multiple of the typical top are clipped, which only lowers them.
_NIBBLE_BITS = np.arange(16) >> np.arange(4)[:, None] & 1
_BYTES = ir.VectorType(I8, ROWS)
_LANE = ir.VectorType(I8, 16)


def bounds(weights: Integers) -> Bounds:
    nibbles = weights.reshape(-1, 4)
    costs = np.maximum(nibbles, 0).sum(axis=1, keepdims=True) - nibbles @ _NIBBLE_BITS
    tops = costs.max(axis=1)
    step = max(int(min(_REACH * typical_top(tops), tops.max()) / _LARGEST), 1)
    levels = np.minimum((costs + step // 2) // step, _LARGEST)
    # An estimate is too high by at most the sum of each table's largest rounding up.
    slack = (levels * step - costs).max(axis=1).sum()
    return Bounds(levels.astype(np.uint8).reshape(1, -1), np.array([step]), np.array([slack]))


def _interleaving(start: int) -> list[int]:
    """Half of each 16-byte lane of two vectors, alternately: one `punpck` or `zip`."""
    return [
        lane + start + byte + source
        for lane in range(0, ROWS, 16)
        for byte in range(8)
        for source in (0, ROWS)
    ]


@emitted
def stage(builder: Any, base: Any, entries: Any, gap: Any, size: Any, scratch: Any) -> Any:
    """Transpose the tile's codes into vectors of nibbles."""
    tile = Tile(base, entries, gap)
    with cgutils.for_range_slice(builder, I64(0), size, I64(16)) as (offset, _):
        # Four rounds cover a cache line, so each asks for that line of a quarter of the codes.
        turn = builder.lshr(builder.and_(offset, I64(48)), I64(4))
        quarter = Tile(base, builder.add(entries, builder.mul(turn, I64(2 * ROWS // STREAMS))), gap)
        for row in range(ROWS // 4):
            quarter.request_ahead(builder, row, builder.and_(offset, I64(-64)))
        pieces = [tile.load(builder, row, _LANE, offset) for row in range(ROWS)]
        vectors = [
            pick(builder, pieces[row], pieces[row + ROWS - 16], list(range(ROWS)))
            for row in range(16)
        ]
        for _ in range(4):  # A perfect shuffle rotates the bits of (vector, byte) by one.
            vectors = [
                pick(builder, vectors[row], vectors[row + 8], _interleaving(start))
                for row in range(8)
                for start in (0, 8)
            ]
        column = builder.add(scratch, builder.mul(offset, I64(2 * ROWS)))
        for byte, vector in enumerate(vectors):
            low = builder.and_(vector, _BYTES([15] * ROWS))
            high = builder.lshr(vector, _BYTES([4] * ROWS))
            builder.store(low, at(builder, column, _BYTES, 2 * byte * ROWS), align=1)
            builder.store(high, at(builder, column, _BYTES, (2 * byte + 1) * ROWS), align=1)
    return scratch


@emitted
def survivors(
    builder: Any,
    staged: Any,
    entries: Any,
    gap: Any,
    size: Any,
    table: Any,
    precision: Any,
    limit: Any,
) -> Any:
    """A bit for each of the tile's codes whose estimate is at most the limit."""
    pairs = ROWS // 2
    narrow, wide = ir.VectorType(I16, pairs), ir.VectorType(I32, pairs)
    eight = narrow([8] * pairs)
    totals = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(2)]
    with cgutils.for_range_slice(builder, I64(0), size, I64(16)) as (offset, _):
        nibbles = builder.add(staged, builder.mul(offset, I64(2 * ROWS)))
        tables = builder.add(table, builder.mul(offset, I64(2 * 16)))
        costs = []
        for nibble in range(32):
            entries = load(builder, tables, _LANE, 16 * nibble)
            entries = pick(builder, entries, entries, list(range(16)) * (ROWS // 16))
            keys = load(builder, nibbles, _BYTES, ROWS * nibble)
            costs.append(llvm(builder, _LOOK_UP, _BYTES, entries, keys))
        fours = [
            builder.bitcast(reduce(builder.add, costs[start : start + 4]), narrow)
            for start in range(0, 32, 4)
        ]
        # A 16-bit lane holds even + 256 * odd. It may wrap, but 32 * 63 < 2**16 recovers both.
        odd = reduce(builder.add, [builder.lshr(four, eight) for four in fours])
        even = builder.sub(reduce(builder.add, fours), builder.shl(odd, eight))
        for total, part in zip(totals, (even, odd), strict=True):
            builder.store(builder.add(builder.load(total), builder.zext(part, wide)), total)
    in_order = [pair + source for pair in range(pairs) for source in (0, pairs)]
    even, odd = (builder.load(total) for total in totals)
    return lanes_within(builder, pick(builder, even, odd, in_order), limit)
