"""A picture's signature: the coarse pattern of light and dark in it, as 77 signed bytes.

The bytes are the lowest spatial frequencies under a window that fades towards the edges, scaled to
one length. Size, compression and brightness hardly move them. Crops and turns do, so a picture is
looked up by the signatures of many views of it, one of which is near to any light edit.

Signatures are stored: a change to them needs a migration that empties their table.
"""

from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.copies.pixels import Map, Pixels, Thumbnail, centres, sampled

_FREQUENCIES = [(u, total - u) for total in range(1, 12) for u in range(total + 1)]
LENGTH = len(_FREQUENCIES)
NORM = 200  # A signature's length. Hardly ever does one frequency have 127 of it.
_SIDE, _GRID = 32, 24
_WHITENING = 0.5
_REACH = 0.82  # The window ignores the rest, where frames and filled corners lie.
_BLANK = 2.0  # The length before scaling that rounding and compression alone can give.

_ZOOMS = (0.93, 0.86, 0.8)
_DEGREES = (-8, -5, -2.5, 2.5, 5, 8)
_CUTS = (-0.135, -0.09, -0.045, 0, 0.045, 0.09, 0.135)  # From one side, or from two that meet.
_NARROWINGS = (0.87, 0.75)
# A share of a side, and at how many places it is cut.
_CROPS = {1.0: 1, 0.92: 3, 0.84: 5, 0.77: 7, 0.7: 9}
_CROPPED_SIDE = 40
_MIRRORS = 2  # The first of the following.
_QUARTER_TURNS_AND_MIRRORS = np.array(
    [
        np.diag([x, y, 1.0])[order]
        for order in ([0, 1, 2], [1, 0, 2])
        for x, y in ((1, 1), (-1, 1), (1, -1), (-1, -1))
    ]
)
UNCUT_VIEWS = len(_QUARTER_TURNS_AND_MIRRORS)
"""So many of the first views show the whole picture."""

Signatures = NDArray[np.int8]


class Views(NamedTuple):
    """The first is the picture as it is."""

    signatures: Signatures
    maps: Map
    """From each view to the picture."""


def views_of(picture: Thumbnail) -> Views | None:
    """None if it is blank."""
    framings = _framings(*picture.size.tolist())
    seen = sampled(picture.grey(_SIDE, _SIDE), framings, _GRID, _GRID)
    patterns = (seen.reshape(len(framings), -1) @ _turned_bases()).reshape(-1, LENGTH)
    maps = (framings[:, None] @ _QUARTER_TURNS_AND_MIRRORS).reshape(-1, 3, 3)
    # Beyond the centred framings, only mirror images are worth their look-ups.
    framing, turn = np.divmod(np.arange(len(maps)), UNCUT_VIEWS)
    wanted = (framing <= 2 * len(_ZOOMS)) | (turn < _MIRRORS)
    return _scaled(patterns[wanted], maps[wanted])


def cropped_views(picture: Thumbnail) -> Views | None:
    """Of every part that keeps about 70% or more of each side, and of its mirror image."""
    seen = sampled(picture.grey(_CROPPED_SIDE, _CROPPED_SIDE), _crops(), _GRID, _GRID)
    patterns = seen.reshape(len(seen), -1) @ _turned_bases()[:, : _MIRRORS * LENGTH]
    maps = _crops()[:, None] @ _QUARTER_TURNS_AND_MIRRORS[:_MIRRORS]
    return _scaled(patterns.reshape(-1, LENGTH), maps.reshape(-1, 3, 3))


@cache
def _crops() -> Map:
    spans = [
        (share, centre)
        for share, places in _CROPS.items()
        for centre in np.linspace(share - 1, 1 - share, places)
    ]
    return np.array([[[w, 0, x], [0, h, y], [0, 0, 1]] for (w, x), (h, y) in product(spans, spans)])


def _scaled(patterns: Pixels, maps: Map) -> Views | None:
    lengths = np.linalg.norm(patterns, axis=1, keepdims=True)
    if lengths[0] < _BLANK:
        return None
    scaled = np.rint(patterns * (NORM / np.maximum(lengths, _BLANK)))
    return Views(scaled.clip(-127, 127).astype(np.int8), maps)


@lru_cache(256)
def _framings(width: int, height: int) -> Map:
    """Each edit both ways, as either of two copies may come first."""
    edits = [np.diag([zoom, zoom, 1.0]) for zoom in _ZOOMS]
    for share in _NARROWINGS:
        edits += [np.diag([share, 1, 1]), np.diag([1, share, 1])]
    for x, y in product(_CUTS, repeat=2):
        if x or y:
            edits.append(np.array([[1 - abs(x), 0, x], [0, 1 - abs(y), y], [0, 0, 1]]))
    turns = []
    for angle in np.radians(_DEGREES):
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array(
            [[cos, -sin * height / width, 0], [sin * width / height, cos, 0], [0, 0, 1]]
        )
        turns.append(turn)
        # On a ground that holds all of it, and cut to leave no ground.
        room = abs(turn).sum(axis=1)
        edits += [turn * room, turn / [room.max(), room.max(), 1]]
    both_ways = (each for edit in edits for each in (edit, np.linalg.inv(edit)))
    return np.array([np.eye(3), *both_ways, *turns])


@cache
def _turned_bases() -> Pixels:
    """Turning the basis once spares turning every picture."""
    basis = np.ascontiguousarray(_basis()).reshape(_GRID, _GRID, LENGTH)
    turned = sampled(basis, np.linalg.inv(_QUARTER_TURNS_AND_MIRRORS), _GRID, _GRID)
    return np.hstack(list(turned.reshape(UNCUT_VIEWS, -1, LENGTH)))


def _basis() -> Pixels:
    """`[pixels, LENGTH]`. Each column sums to nothing, so adding light changes nothing."""
    line = centres(_GRID)
    fading = np.cos(np.pi / 2 * (line / _REACH).clip(-1, 1))
    window = np.outer(fading, fading).ravel()
    waves = np.cos(np.pi / 2 * np.outer(np.arange(_GRID), line / _REACH + 1))
    patterns = np.array([np.outer(waves[v], waves[u]).ravel() for u, v in _FREQUENCIES]).T
    patterns = window[:, None] * (patterns - window @ patterns / window.sum())
    # Gram-Schmidt, in a form whose signs do not depend on the machine's LAPACK.
    basis = np.linalg.solve(np.linalg.cholesky(patterns.T @ patterns), patterns.T)
    # Photographs weaken with frequency; this gives the higher ones more of a say.
    strength = (np.hypot(*np.transpose(_FREQUENCIES)) / 6) ** _WHITENING
    return np.asarray(basis.T * strength, np.float32)
