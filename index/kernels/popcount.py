"""Bounding costs with bit planes and a vector popcount.

Each |weight| is rounded to a few bits, and bit p of every weight makes plane p:

    table row   | ideal code | plane D-1 | ... | plane 0 |      each as long as a padded code
    estimate  = sum over p of  2**p * popcount((code ^ ideal) & plane p)

The XOR accounts for the signs, so D planes have the precision of D + 1 bits. With AVX-512 a plane
costs three instructions for 512 bits: vpternlog, vpopcnt, vpdpwssd.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from index.interface import Integers
from index.kernels.intrinsics import (
    FEATURES,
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

NAME = "popcount"

_VECTOR = ir.VectorType(I32, COLUMN // 4)
_POPCOUNT = "llvm.ctpop.v16i32"
PLANES = np.array([2, 3, 4, 5, 7])
# Weights past this multiple of a typical one are clipped, which only lowers an estimate.
_REACH = np.array([2.1, 2.7, 3.3, 3.9, 7.2])


def bounds(weights: FixedWeights) -> Bounds:
    rows, size = 1 + int(PLANES[-1]), len(weights.values) // 8
    tables = aligned(len(PLANES) * rows * size).reshape(len(PLANES), rows * size)
    found = Bounds(tables, np.empty(len(PLANES), np.int64), np.empty(len(PLANES), np.int64))
    _quantise(weights.values, weights.typical, *found)
    return found


@compiled
def _quantise(
    weights: Integers, typical: int, tables: NDArray[np.uint8], steps: Integers, slacks: Integers
) -> None:
    size, top = len(weights) // 8, 0
    for weight in weights:
        top = max(top, abs(weight))
    for precision in range(len(PLANES)):
        table, planes = tables[precision], PLANES[precision]
        largest = (1 << planes) - 1
        step = max(int(min(_REACH[precision] * typical, top) / largest), 1)
        slack = 0
        for byte in range(size):
            levels = ideal = 0
            for bit in range(8):
                weight = weights[8 * byte + bit]
                level = int(min(abs(weight) / step + 0.5, largest))
                # An estimate is too high by at most the amounts by which weights were rounded up.
                slack += max(level * step - abs(weight), 0)
                levels |= level << 8 * bit
                ideal |= (weight > 0) << bit
            table[byte] = ideal
            for plane in range(planes):
                # The product gathers the low bits of eight bytes in its top byte.
                low_bits = levels >> plane & 0x0101010101010101
                table[(planes - plane) * size + byte] = low_bits * 0x0102040810204080 >> 56
        steps[precision], slacks[precision] = step, slack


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
    # 32-bit sums hold 127 * bits, so codes of up to 2**24 bits.
    sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(ROWS)]
    for number, planes in enumerate(PLANES.tolist()):
        with builder.if_then(builder.icmp_signed("==", precision, I64(number))):
            _count(builder, Tile(base, entries, gap), size, table, planes, sums)

    # Adding neighbouring lanes of pairs of vectors, four times over, leaves one lane for each code.
    vectors = [builder.load(total) for total in sums]
    even, odd = list(range(0, 2 * ROWS, 2)), list(range(1, 2 * ROWS, 2))
    while len(vectors) > 1:
        vectors = [
            builder.add(pick(builder, left, right, even), pick(builder, left, right, odd))
            for left, right in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return lanes_within(builder, vectors[0], limit)


def _count(builder: Any, tile: Tile, size: Any, table: Any, planes: int, sums: list[Any]) -> None:
    padded = builder.and_(builder.add(size, I64(COLUMN - 1)), I64(-COLUMN))
    with cgutils.for_range_slice(builder, I64(0), padded, I64(COLUMN)) as (offset, _):
        ideal, *masks = (
            load(builder, builder.add(table, builder.mul(padded, I64(part))), _VECTOR, offset)
            for part in range(1 + planes)
        )
        for row, total in enumerate(sums):
            tile.request_ahead(builder, row, offset)
            code = tile.load(builder, row, _VECTOR, offset)
            add = _add_with_avx512 if {"avx512bw", "avx512vnni"} <= FEATURES else _add
            builder.store(add(builder, builder.load(total), code, ideal, masks[::-1]), total)


def _add(builder: Any, estimate: Any, code: Any, ideal: Any, planes: list[Any]) -> Any:
    for power, plane in enumerate(planes):
        counts = llvm(builder, _POPCOUNT, _VECTOR, builder.and_(builder.xor(code, ideal), plane))
        estimate = builder.add(estimate, builder.shl(counts, _VECTOR([power] * _VECTOR.count)))
    return estimate


def _add_with_avx512(builder: Any, estimate: Any, code: Any, ideal: Any, planes: list[Any]) -> Any:
    halves = ir.VectorType(I16, 2 * _VECTOR.count)
    for power, plane in enumerate(planes):
        xor_and = I32((0xF0 ^ 0xCC) & 0xAA)
        wrong = llvm(
            builder, "llvm.x86.avx512.pternlog.d.512", _VECTOR, code, ideal, plane, xor_and
        )
        counts = llvm(builder, _POPCOUNT, _VECTOR, wrong)
        if power:  # LLVM fuses this multiplication and the addition into one vpdpwssd.
            factors = builder.bitcast(counts, halves), halves([1 << power] * halves.count)
            counts = llvm(builder, "llvm.x86.avx512.pmaddw.d.512", _VECTOR, *factors)
        estimate = builder.add(estimate, counts)
    # An empty statement that pins the order. Without it LLVM bunches the prefetches, loads all
    # sixteen codes first, and runs out of registers.
    return builder.asm(ir.FunctionType(_VECTOR, [_VECTOR]), "", "=v,0,~{memory}", [estimate], True)
