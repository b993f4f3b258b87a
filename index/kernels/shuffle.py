"""Bounding costs with byte shuffles, for CPUs that lack a wide popcount: AVX2, SSSE3 and Arm.

Each nibble of a code has a table of its 16 possible costs, rounded to a byte. One `pshufb` (`tbl`
on Arm) looks up that nibble for a whole tile of codes, once they are transposed in registers:

    stored    code 0 | byte 0, byte 1, ...        transposed    byte 0 | code 0, code 1, ...
              code 1 | byte 0, byte 1, ...                      byte 1 | code 0, code 1, ...

A vector of AVX2 has two lanes, and the second does the same for the bytes that lie 16 further on.
Costs only add up, so a tile is left as soon as all of its codes are over the limit.
"""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from index.interface import Integers
from index.kernels.intrinsics import (
    ARM,
    FEATURES,
    I8,
    I16,
    I32,
    I64,
    compiled,
    emitted,
    lanes_within,
    llvm,
    load,
    pick,
)
from index.kernels.tiles import ROWS, Tile
from index.kernels.weights import COLUMN, Bounds, FixedWeights, aligned

NAME = "shuffle"

if ARM:
    WIDTH, _LOOK_UP = 16, "llvm.aarch64.neon.tbl1.v16i8"
elif "avx2" in FEATURES:
    WIDTH, _LOOK_UP = 32, "llvm.x86.avx2.pshuf.b"
else:
    WIDTH, _LOOK_UP = 16, "llvm.x86.ssse3.pshuf.b.128"

# Eight entries, about 16 typical weights, add up in a byte. It saturates, which only lowers a sum.
_STEPS_IN_TYPICAL = 12
_BYTES = ir.VectorType(I8, WIDTH)
_PAIRS = ir.VectorType(I16, WIDTH // 2)
_SUMS = ir.VectorType(I32, ROWS)


def bounds(weights: FixedWeights) -> Bounds:
    table, step = aligned(weights.nibble_costs.size), max(weights.typical // _STEPS_IN_TYPICAL, 1)
    slack = _quantise(weights.nibble_costs, step, table)
    return Bounds(table[None], np.array([step]), np.array([slack]))


@compiled
def _quantise(nibble_costs: Integers, step: int, table: NDArray[np.uint8]) -> int:
    """An estimate is too high by at most the sum of each nibble's largest rounding up."""
    slack = 0
    for nibble in range(len(nibble_costs)):
        column, within = divmod(nibble, 2 * WIDTH)
        lane, turn = divmod(within, 32)
        start, most = (32 * column + turn) * WIDTH + 16 * lane, 0
        for value in range(16):
            level = int(min(nibble_costs[nibble, value] / step + 0.5, 255))
            most = max(most, level * step - nibble_costs[nibble, value])
            table[start + value] = level
        slack += most
    return slack


@emitted
def survivors(
    builder: Any,
    base: Any,
    entries: Any,
    gap: Any,
    size: Any,
    table: Any,
    precision: Any,
    limit: Any,
) -> Any:
    """A bit for each of the tile's codes whose estimate is at most the limit."""
    tile = Tile(base, entries, gap)
    totals = cgutils.alloca_once_value(builder, _SUMS(None))
    done = builder.append_basic_block()
    with cgutils.for_range_slice(builder, I64(0), size, I64(WIDTH)) as (offset, _):
        # All in the first rounds, since the later ones may not be reached.
        line = builder.mul(offset, I64(COLUMN // WIDTH))
        with builder.if_then(builder.icmp_signed("<", line, size)):
            for row in range(ROWS):
                tile.request_ahead(builder, row, line)
        tables = builder.add(table, builder.mul(offset, I64(32)))
        sums = builder.add(builder.load(totals), _column(builder, tile, offset, tables))
        builder.store(sums, totals)
        with builder.if_then(builder.icmp_signed("==", lanes_within(builder, sums, limit), I64(0))):
            builder.branch(done)
    builder.branch(done)
    builder.position_at_end(done)
    in_order = [pair + source for pair in range(ROWS // 2) for source in (0, ROWS // 2)]
    sums = builder.load(totals)
    return lanes_within(builder, pick(builder, sums, sums, in_order), limit)


def _column(builder: Any, tile: Tile, offset: Any, tables: Any) -> Any:
    """The estimates for `WIDTH` bytes of each code: the even rows', and then the odd ones'."""

    def add(left: Any, right: Any) -> Any:
        return llvm(builder, f"llvm.uadd.sat.v{WIDTH}i8", _BYTES, left, right)

    eight = _PAIRS([8] * _PAIRS.count)
    both = odd = _PAIRS(None)
    for half in range(2):  # Sixteen vectors would not fit the registers.
        rows = [tile.load(builder, row, _BYTES, offset) for row in range(ROWS)]
        for quarter, vectors in enumerate(_transposed(builder, rows, half), 2 * half):
            costs: list[Any] = []
            for vector in vectors:
                low = builder.and_(vector, _BYTES([15] * WIDTH))
                for keys in (low, builder.lshr(vector, _BYTES([4] * WIDTH))):
                    entries = load(builder, tables, _BYTES, WIDTH * (8 * quarter + len(costs)))
                    costs.append(llvm(builder, _LOOK_UP, _BYTES, entries, keys))
            pairs = builder.bitcast(reduce(add, costs), _PAIRS)
            both, odd = builder.add(both, pairs), builder.add(odd, builder.lshr(pairs, eight))
        # An empty statement, without which LLVM keeps the first half's loads for the second.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], True)
    # A pair holds even + 256 * odd. It may wrap, but 4 * 255 < 2**16 recovers both.
    even = builder.sub(both, builder.shl(odd, eight))
    lanes = [
        pick(builder, even, odd, [n + start for start in (0, _PAIRS.count) for n in lane])
        for lane in (range(first, first + 8) for first in range(0, _PAIRS.count, 8))
    ]
    return builder.zext(reduce(builder.add, lanes), _SUMS)


def _transposed(builder: Any, rows: list[Any], half: int) -> list[list[Any]]:
    """Two lists of four vectors, each of which has one byte of this half of a lane for all rows."""

    def zipped(vectors: list[Any], run: int, side: int) -> list[Any]:
        """Runs of bytes from a side of each lane of two vectors in turn: one `punpck` or `zip`."""
        order = [
            lane + 8 * side + start + source + byte
            for lane in range(0, WIDTH, 16)
            for start in range(0, 8, run)
            for source in (0, WIDTH)
            for byte in range(run)
        ]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        return [pick(builder, left, right, order) for left, right in pairs]

    twos = zipped(rows, 1, half)
    return [
        [
            zipped(eights, 8, side)[0]
            for eights in (zipped(fours, 4, 0), zipped(fours, 4, 1))
            for side in range(2)
        ]
        for fours in (zipped(twos, 2, 0), zipped(twos, 2, 1))
    ]
