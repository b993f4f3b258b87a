"""Grouping similar codes: k-means in Hamming space, where a centre is its group's majority vote."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from index.interface import Codes, Ids
from index.machine import I64, at, compiled, emitted, llvm, load, splat, sum_where_set
from index.weights import aligned

GROUPS = 1024

_KEY_BYTES = 128  # The first 1,024 bits place a longer code well enough.
_ROUNDS = 6
_TILE = 32
_WITNESSES = 1024

Labels = NDArray[np.int16]


@dataclass(frozen=True)
class Clustering:
    centres: NDArray[np.int64]  # [GROUPS, words of a key]
    means: NDArray[np.int8]  # [GROUPS, bits]: each bit's average, from -127 to 127
    shares: NDArray[np.float64]  # [GROUPS]: the fraction of the codes in each
    witnesses: Codes  # Codes that took no part in fitting, to test the means against.
    witness_labels: Labels

    @classmethod
    def fit(cls, sample: Codes) -> Self:
        codes = sample[_WITNESSES:]
        witnesses = np.pad(sample[:_WITNESSES], ((0, 0), (0, 3)))  # Sums read four bytes at a time.
        keys = _keys(codes)
        random = np.random.default_rng(0)
        centres = keys[random.choice(len(keys), GROUPS, replace=False)]
        for _ in range(_ROUNDS):
            means, sizes = _means(keys.view(np.uint8), _nearest(keys, centres))
            centres = _keys(np.packbits(means > 0, axis=1, bitorder="little"))
            starved = sizes < len(keys) / GROUPS / 8
            centres[starved] = keys[random.choice(len(keys), starved.sum(), replace=False)]
        means, sizes = _means(codes, _nearest(keys, centres))
        labels = _nearest(_keys(sample[:_WITNESSES]), centres)
        clustering = cls(centres, means, sizes / len(codes), witnesses, labels)
        zeros = np.zeros(8 * witnesses.shape[1], np.int64)
        clustering.correlation(zeros, clustering.mean_scores(zeros))  # So that no query compiles.
        return clustering

    def labels(self, codes: Codes, rows: Ids) -> Labels:
        """The group of each of `codes[rows]`."""
        batches = np.array_split(rows, len(rows) // 2**14 + 1)
        return np.concatenate(
            [_nearest(_keys(codes[batch, :_KEY_BYTES]), self.centres) for batch in batches]
        )

    def mean_scores(self, weights: NDArray[np.int64]) -> NDArray[np.int32]:
        """Proportional to the average score in each group."""
        bits = self.means.shape[1]
        # Products reach 127 * largest, and their sum must fit 31 bits.
        largest = min(2**15 - 1, 2**31 // (128 * bits))
        scaled = weights[:bits] * (largest / max(np.abs(weights).max(), 1))
        scores = np.empty(GROUPS, np.int32)
        _multiply(self.means, scaled.astype(np.int16), scores)
        return scores

    def correlation(self, weights: NDArray[np.int64], mean_scores: NDArray[np.int32]) -> float:
        """How well a group's average score predicts the scores of codes in it, from -1 to 1."""
        pairs = np.empty((2, _WITNESSES))
        _score(self.witnesses, self.means.shape[1] // 8, weights, pairs[0])
        pairs[1] = mean_scores[self.witness_labels]
        pairs -= pairs.mean(axis=1, keepdims=True)
        (first, both), (_, second) = np.einsum("in,jn->ij", pairs, pairs).tolist()
        return both / math.sqrt(first * second) if first * second else 0


def _keys(codes: Codes) -> NDArray[np.int64]:
    size = min(codes.shape[1], _KEY_BYTES)
    keys = np.zeros((len(codes), -(-size // 8)), np.int64)
    keys.view(np.uint8)[:, :size] = codes[:, :size]
    return keys


def _nearest(keys: NDArray[np.int64], centres: NDArray[np.int64]) -> Labels:
    labels = np.empty(len(keys), np.int16)
    tile = aligned(8 * _TILE * (keys.shape[1] + 1)).view(np.int64).reshape(-1, _TILE)
    _assign(keys, centres, tile, labels)
    return labels


def _means(codes: Codes, labels: Labels) -> tuple[NDArray[np.int8], Ids]:
    ones = np.zeros((GROUPS, 8, codes.shape[1]), np.int32)
    _count_ones(codes, labels, ones)
    sizes = np.bincount(labels, minlength=GROUPS)
    signed = 2 * ones.transpose(0, 2, 1).reshape(GROUPS, -1) - sizes[:, None]
    return np.rint(127 * signed / np.maximum(sizes, 1)[:, None]).astype(np.int8), sizes


@emitted
def _closest(builder: Any, tile: Any, words: Any, centres: Any) -> Any:
    """After the tile's words, write each code's least `distance * GROUPS + centre`."""
    kind = ir.VectorType(I64, _TILE)
    best = cgutils.alloca_once_value(builder, kind([2**62] * _TILE))
    distance = cgutils.alloca_once(builder, kind)
    with cgutils.for_range(builder, I64(GROUPS)) as centre:
        start = builder.add(centres, builder.mul(centre.index, builder.mul(words, I64(8))))
        builder.store(kind(None), distance)
        with cgutils.for_range(builder, words) as word:
            theirs = load(builder, start, I64, builder.mul(word.index, I64(8)))
            ours = load(builder, tile, kind, builder.mul(word.index, I64(8 * _TILE)))
            differing = builder.xor(ours, splat(builder, theirs, _TILE))
            counts = llvm(builder, f"llvm.ctpop.v{_TILE}i64", kind, differing)
            builder.store(builder.add(builder.load(distance), counts), distance)
        key = builder.mul(builder.load(distance), kind([GROUPS] * _TILE))
        key = builder.add(key, splat(builder, centre.index, _TILE))
        builder.store(llvm(builder, f"llvm.smin.v{_TILE}i64", kind, builder.load(best), key), best)
    out = at(builder, tile, kind, builder.mul(words, I64(8 * _TILE)))
    builder.store(builder.load(best), out, align=8)
    return tile


@compiled
def _assign(
    keys: NDArray[np.int64], centres: NDArray[np.int64], tile: NDArray[np.int64], labels: Labels
) -> None:
    words = keys.shape[1]
    for start in range(0, len(keys), _TILE):
        count = min(_TILE, len(keys) - start)
        for row in range(count):
            for word in range(words):
                tile[word, row] = keys[start + row, word]
        _closest(tile.ctypes.data, words, centres.ctypes.data)
        for row in range(count):
            labels[start + row] = tile[words, row] % GROUPS


@compiled
def _count_ones(codes: Codes, labels: Labels, ones: NDArray[np.int32]) -> None:
    for row in range(len(codes)):
        code = codes[row]
        for bit in range(8):
            counts = ones[labels[row], bit]
            for byte in range(len(code)):
                counts[byte] += code[byte] >> bit & 1


@compiled
def _score(codes: Codes, size: int, weights: NDArray[np.int64], out: NDArray[np.float64]) -> None:
    for row in range(len(codes)):
        out[row] = sum_where_set(codes[row].ctypes.data, weights.ctypes.data, size)


@compiled
def _multiply(matrix: NDArray[np.int8], vector: NDArray[np.int16], out: NDArray[np.int32]) -> None:
    for row in range(len(matrix)):
        total = np.int32(0)
        for column in range(len(vector)):
            total = np.int32(total + np.int32(matrix[row, column]) * np.int32(vector[column]))
        out[row] = total
