"""Finds the signatures near to a picture's views, while reading few of the others.

Each of several hash tables keys a signature by its side of some random planes. A look-up also tries
the other side of the planes that it is closest to.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.compiled import compiled
from core.copies.pixels import Map
from core.copies.signature import LENGTH, NORM, UNCUT_VIEWS, Signatures, Views

_TABLES, _DOUBTFUL_BITS = 6, 3
_FIRST_KEY_BITS, _KEY_BITS = 14, 22  # Keys lengthen as the tables fill.
_KEYED = 54  # The lowest frequencies, which edits move least.
# Where pictures crowd a key, as pages of one layout do, only so many of the newest are read.
_DEPTH, _UNCUT_DEPTH = 16, 1024
_LEAST_LIKENESS = 0.85
_AS_LIKELY = 0.02  # A turn or mirror image that is so near to the best is tried as well.
_MOST_CANDIDATES = 100
_ADDED_AT_ONCE = 2**14

Rows = NDArray[np.int32]

_PLANES = np.hstack(
    [
        np.linalg.qr(np.random.default_rng(table).normal(size=(_KEYED, _KEY_BITS)))[0]
        for table in range(_TABLES)
    ]
).astype(np.float32)


class Candidate(NamedTuple):
    id: int
    guesses: list[Map]
    """Roughly the map from it to the picture; several where a shape is symmetrical."""


class SignatureTable:
    """Safe from any thread. Nothing is removed, so callers check what they are given."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rows = 1  # Row 0 ends a chain.
        self._newest = np.zeros((_TABLES, 2**_FIRST_KEY_BITS), np.int32)
        self._bits = _FIRST_KEY_BITS
        self._older = np.zeros((1, _TABLES), np.int32)
        self._signatures = np.zeros((1, LENGTH), np.int8)
        self._ids = np.zeros(1, np.int64)

    def add(self, ids: NDArray[np.int64], signatures: Signatures) -> None:
        with self._lock:
            start, stop = self._rows, self._rows + len(ids)
            if stop > len(self._ids):
                for array in (self._older, self._signatures, self._ids):
                    array.resize((stop * 5 // 4, *array.shape[1:]), refcheck=False)
            self._ids[start:stop], self._signatures[start:stop] = ids, signatures
            if 4 * stop > 2**self._bits and self._bits < _KEY_BITS:
                self._bits, start = min(stop.bit_length() + 3, _KEY_BITS), 1
                self._newest = np.zeros((_TABLES, 2**self._bits), np.int32)
            for first in range(start, stop, _ADDED_AT_ONCE):
                sides = self._sides(self._signatures[first : min(first + _ADDED_AT_ONCE, stop)])
                _chain(self._newest, self._older, sides, first)
            self._rows = stop

    def near(self, views: Views) -> list[Candidate]:
        """The nearest first."""
        with self._lock:
            sides = self._sides(views.signatures)
            rows, seen, products = _look_up(
                self._newest, self._older, self._signatures, views.signatures, sides
            )
            ids = self._ids[rows]
        order = np.argsort(-products, kind="stable")
        ids, seen, products = ids[order], seen[order], products[order]
        turns = np.rint(views.maps[:, 0, :2]) @ (1, 3) + 9 * np.rint(views.maps[:, 1, :2]).sum(
            axis=1
        )
        candidates = []
        for first in _firsts(ids)[:_MOST_CANDIDATES]:
            own = seen[(ids == ids[first]) & (products >= products[first] - _AS_LIKELY * NORM**2)]
            candidates.append(
                Candidate(int(ids[first]), list(views.maps[own[_firsts(turns[own])]]))
            )
        return candidates

    def _sides(self, signatures: Signatures) -> NDArray[np.float32]:
        sides = signatures[:, :_KEYED].astype(np.float32) @ _PLANES
        return np.ascontiguousarray(sides.reshape(-1, _TABLES, _KEY_BITS)[..., : self._bits])


def _firsts(values: NDArray[np.number]) -> NDArray[np.intp]:
    """Where each value first comes, in order."""
    return np.sort(np.unique(values, return_index=True)[1])


@compiled
def _key(sides: NDArray[np.float32]) -> int:
    key = 0
    for bit in range(len(sides)):
        key |= int(sides[bit] > 0) << bit
    return key


@compiled
def _chain(newest: Rows, older: Rows, sides: NDArray[np.float32], start: int) -> None:
    for each in range(len(sides)):
        for table in range(_TABLES):
            key = _key(sides[each, table])
            older[start + each, table] = newest[table, key]
            newest[table, key] = start + each


@compiled
def _keys_to_try(sides: NDArray[np.float32]) -> Rows:
    """`[views, tables, keys]`. It overwrites `sides`."""
    keys = np.empty((len(sides), _TABLES, 2**_DOUBTFUL_BITS), np.int32)
    for view in range(len(sides)):
        for table in range(_TABLES):
            own = sides[view, table]
            keys[view, table, 0] = _key(own)
            for doubt in range(_DOUBTFUL_BITS):
                closest = 0
                for bit in range(len(own)):
                    if abs(own[bit]) < abs(own[closest]):
                        closest = bit
                own[closest] = 2 * NORM
                for known in range(2**doubt):
                    keys[view, table, 2**doubt + known] = keys[view, table, known] ^ 1 << closest
    return keys


@compiled
def _look_up(
    newest: Rows, older: Rows, stored: Signatures, wanted: Signatures, sides: NDArray[np.float32]
) -> tuple[Rows, Rows, Rows]:
    """Rows, views and the products of their signatures. A pair may come several times."""
    found = np.empty((2**14, 3), np.int32)
    count = 0
    keys = _keys_to_try(sides)
    for view in range(len(wanted)):
        for table in range(_TABLES):
            for attempt in range(keys.shape[2]):
                row = newest[table, keys[view, table, attempt]]
                left = _UNCUT_DEPTH if view < UNCUT_VIEWS and not attempt else _DEPTH
                while row and left and count < len(found):
                    product = 0
                    for each in range(LENGTH):
                        product += int(stored[row, each]) * int(wanted[view, each])
                    if product >= _LEAST_LIKENESS * NORM**2:
                        found[count, 0], found[count, 1], found[count, 2] = row, view, product
                        count += 1
                    row, left = older[row, table], left - 1
    return found[:count, 0], found[:count, 1], found[:count, 2]
