"""Bounding costs with bit planes and a vector popcount.

Each |weight| is rounded to a few bits, and bit p of every weight makes plane p:

    table row   | ideal code | plane D-1 | ... | plane 0 |      each as long as a padded code
    estimate  = sum over p of  2**p * popcount((code ^ ideal) & plane p)

The XOR accounts for the signs, so D planes have the precision of D + 1 bits. With AVX-512 a plane
costs three instructions for 512 bits: vpternlog, vpopcnt, vpadd.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from index.machine import I32, I64, emitted, inlined, lanes_within, llvm, load, pick
from index.tiles import Tile
from index.weights import COLUMN, Bounds, Integers, aligned, typical_top

NAME = "popcount"
ROWS = 16

_VECTOR = ir.VectorType(I32, COLUMN // 4)
PLANES = np.array([2, 3, 4, 5, 7])
# Weights past this multiple of the typical top are clipped, which only lowers an estimate.
_REACH = np.array([1.0, 1.3, 1.6, 1.9, 3.5])
_LARGEST = 2**PLANES - 1
_PLANE_BITS = ((1 << PLANES[:, None] - 1) >> np.arange(PLANES[-1])).astype(np.uint8)


def bounds(weights: Integers) -> Bounds:
    magnitudes = np.abs(weights)
    clips = np.minimum(_REACH * typical_top(magnitudes), magnitudes.max())
    steps = np.maximum(clips / _LARGEST, 1).astype(np.int64)
    levels = np.minimum(np.rint(magnitudes / steps[:, None]), _LARGEST[:, None]).astype(np.uint8)
    # An estimate is too high by at most the sum of the amounts by which weights were rounded up.
    slacks = np.maximum(levels * steps[:, None] - magnitudes, 0).sum(axis=1)
    shape = (len(PLANES), 1 + PLANES[-1], len(weights) // 8)
    tables = aligned(shape[0] * shape[1] * shape[2]).reshape(shape)
    tables[:, 0] = np.packbits(weights > 0, bitorder="little")
    tables[:, 1:] = np.packbits(levels[:, None] & _PLANE_BITS[..., None], -1, bitorder="little")
    return Bounds(tables.reshape(len(PLANES), -1), steps, slacks)


@inlined
def stage(base: int, entries: int, gap: int, size: int, scratch: int) -> int:
    """Codes are counted where they lie, so there is nothing to prepare."""
    return base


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
            wrong = builder.xor(code, ideal)
            estimate = _VECTOR(None)
            for mask in masks:
                counts = llvm(builder, "llvm.ctpop.v16i32", _VECTOR, builder.and_(wrong, mask))
                estimate = builder.add(builder.add(estimate, estimate), counts)
            builder.store(builder.add(builder.load(total), estimate), total)
