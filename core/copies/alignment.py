"""Laying one picture exactly over another, from a guess that is nearly right."""

import numpy as np
from numpy.typing import NDArray

from core.copies.pixels import Map, Thumbnail, blurred, centres, sampled

_SIDES = (32, 72, 160)
_LEAST_CORRELATION = 0.8  # Below it, it is no use going on.
_STEPS = 8
_SETTLED = 0.03  # Pixels.
_LEAST_SHARED = 0.5  # Of each picture's area.


def starts(fixed: Thumbnail, moved: Thumbnail, guess: Map) -> list[Map]:
    """Maps near the guess. Only the whole of a picture may have been squeezed out of shape."""
    scale = moved.size[:, None] / fixed.size
    left, stretches, right = np.linalg.svd(guess[:2, :2] * scale)
    even = guess.copy()
    even[:2, :2] = stretches.mean() * left @ right / scale
    whole = np.rint(guess)
    if abs(guess - whole).max() > 1e-6 or abs(even - whole).max() < 1e-3:
        return [even]
    return [whole, even]


def aligned(
    fixed: Thumbnail, moved: Thumbnail, start: Map, least_shared: float = _LEAST_SHARED
) -> Map | None:
    """The map from `fixed` to `moved`; None unless resizing, cropping and turning explain it."""
    to = start
    for side in _SIDES:
        if (better := refined(fixed, moved, to, min(side, fixed.size.max()), least_shared)) is None:
            return None
        to = better
    return to


def shared(to: Map, width: int, height: int, margin: float) -> NDArray[np.bool_]:
    """Which pixels lie in both pictures, at least `margin` pixels from their edges."""
    u, v = centres(width)[None], centres(height)[:, None]
    inside = (abs(u) < 1 - 2 * margin / width) & (abs(v) < 1 - 2 * margin / height)
    for across, down, shift in to[:2]:
        pixel = 2 * np.hypot(across / width, down / height)
        inside &= abs(across * u + down * v + shift) < 1 - margin * pixel
    return np.asarray(inside)


def matching_size(to: Map, width: int, height: int) -> tuple[int, int]:
    """The size at which the other picture has pixels as large as one of this size."""
    pixel = np.hypot(to[:2, 0] / width, to[:2, 1] / height)
    across, down = np.maximum(np.rint(1 / pixel), 1)
    return int(across), int(down)


def refined(
    fixed: Thumbnail, moved: Thumbnail, to: Map, side: int, least_shared: float = _LEAST_SHARED
) -> Map | None:
    """Gauss-Newton steps on zoom, turn and shift, and on contrast and brightness."""
    width, height = np.maximum(np.rint(fixed.size * side / fixed.size.max()), 16).astype(int)
    # Steps overshoot a line that is one pixel thin.
    target = blurred(fixed.grey(width, height))[..., 0]
    source = blurred(moved.grey(*matching_size(to, width, height)))
    u, v = np.meshgrid(centres(width), centres(height))
    down, across = np.gradient(target, 2 / height, 2 / width)
    aspect = fixed.size[0] / fixed.size[1]
    zooming, turning = across * u + down * v, down * u * aspect - across * v / aspect
    effects = [zooming, turning, across, down, target, np.ones_like(u)]
    slopes = np.stack(effects, axis=-1).reshape(-1, len(effects))
    for _ in range(_STEPS):
        inside = np.flatnonzero(shared(to, width, height, 1.5))
        share = len(inside) / ((width - 3) * (height - 3))
        if not min(share, share * abs(np.linalg.det(to))) > least_shared:
            return None
        seen, own = sampled(source, to[None], width, height).take(inside), slopes.take(inside, 0)
        *moves, gain, _ = np.linalg.lstsq(own.T @ own, own.T @ seen)[0]
        if gain < 0.2 or np.abs(moves).max() > 0.3 * gain:
            return None
        zoom, turn, x, y = np.divide(moves, gain)
        step = np.array([[zoom, -turn / aspect, x], [turn * aspect, zoom, y], [0, 0, 0]])
        to = to @ np.linalg.inv(np.eye(3) + step)
        if abs(step).max() * side / 2 < _SETTLED:
            break
    wanted = target.take(inside)
    is_alike = correlation(seen - seen.mean(), wanted - wanted.mean()) >= _LEAST_CORRELATION
    return to if is_alike else None


def correlation(one: NDArray[np.floating], other: NDArray[np.floating]) -> float:
    return float(one @ other / max(np.sqrt((one @ one) * (other @ other)), 1e-6))
