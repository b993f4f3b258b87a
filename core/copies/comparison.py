"""Whether two thumbnails show one picture: laid over each other, no part of them may differ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from core.copies.alignment import aligned, correlation, matching_size, refined, shared, starts
from core.copies.pixels import Map, Pixels, Thumbnail, blurred, sampled

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SMALLEST_SIDE = 16
_GLANCE = 112
_PATCH = 7
_TONE_STEP, _BEND, _BURNT = 12, 8, 235  # Levels.
_MOST_CAST = 3  # Levels of hue that compression may shift everywhere.
_MOST_NOISE_AT_EDGES = 0.35


class Differences(NamedTuple):
    detail: float
    """How much fine detail there is to compare, in levels of grey at the strongest edges."""
    agreement: float
    """The correlation of that detail."""
    tone: float
    """By how many levels the lighter picture was lightened, in most of it."""
    patch: float
    """How far the most different patch is from what the noise of the others explains."""
    colour: float
    """The same for hue."""

    @property
    def are_plain(self) -> bool:
        return self.agreement < 0.8 or self.patch > 2 or self.colour > 2.4

    @property
    def are_slight(self) -> bool:
        return (
            self.detail > 3
            and self.agreement > 0.88
            and self.tone < 80
            and self.patch < 1.6
            and self.colour < 1.7
        )


def are_copies(one: Thumbnail, other: Thumbnail, guess: Map) -> bool:
    """`guess` is roughly the map from `one` to `other`."""
    if min(*one.size, *other.size) < _SMALLEST_SIDE:
        return False
    if np.prod(matching_size(guess, *one.size)) > other.size.prod():
        # The coarser of the two sets the size.
        one, other, guess = other, one, np.linalg.inv(guess).astype(np.float64)
    return any(_agree(one, other, start) for start in starts(one, other, guess))


def _agree(one: Thumbnail, other: Thumbnail, start: Map) -> bool:
    if (to := aligned(one, other, start)) is None:
        return False
    # A glance settles most look-alikes, at a tenth of what follows.
    if (shrink := one.size.max() / _GLANCE) > 1.5:
        glance = _differences(one, other, to, *np.ceil(one.size / shrink).astype(int))
        if glance and glance.are_plain:
            return False
        to = refined(one, other, to, one.size.max())
    found = None if to is None else _differences(one, other, to, *one.size)
    return bool(found and found.are_slight)


def agreement(one: Thumbnail, other: Thumbnail, to: Map) -> float:
    """The correlation of their detail at a glance, under a map that aligns them."""
    size = np.ceil(one.size / max(1, one.size.max() / _GLANCE)).astype(int)
    found = _differences(one, other, to, *size)
    return found.agreement if found else 0


def _differences(
    one: Thumbnail, other: Thumbnail, to: Map, width: int, height: int
) -> Differences | None:
    """None if too little lies in both."""
    inside = shared(to, width, height, 4)
    if inside.sum() < _PATCH**2:
        return None
    # Both are sampled, so that both are blurred alike.
    pair = [
        sampled(picture.colour(*matching_size(own, width, height)), own[None], width, height)[0]
        for picture, own in ((one, np.eye(3)), (other, to))
    ]
    # Lightening can burn out detail, so it cannot be undone.
    darker, lighter = sorted(pair, key=lambda pixels: float(np.vdot(pixels @ _LUMA, inside)))
    lighter = blurred(lighter)
    curve = _lightening(blurred(darker), lighter, inside)
    added = curve.take((darker + 0.5).clip(0, 255).astype(np.uint8))
    relit = blurred(darker + added)
    greys = [relit @ _LUMA, lighter @ _LUMA]
    fine = [grey - uniform_filter(grey, 5) for grey in greys]
    apart = greys[0] - greys[1]
    tint = (relit - lighter - apart[..., None]) * inside[..., None]
    hue = _patches((uniform_filter(tint, (9, 9, 0)) ** 2) @ np.ones(3, np.float32), inside)
    contrast = _patches(np.maximum(*(grey**2 for grey in fine)), inside)
    error = _patches(apart**2, inside)
    lightened = _patches((added @ _LUMA) ** 2, inside)
    # Compression leaves some error everywhere and more at edges, and no curve fits exactly.
    detail = float(np.quantile(contrast, 0.999))
    edges = contrast >= 0.3 * detail
    share = min(float(np.median(error[edges] / (contrast[edges] + 1e-3))), _MOST_NOISE_AT_EDGES)
    floor = float(np.median(error))
    # Little of it survives in the thumbnail of a large picture, where small print is as faint.
    if (reduction := min(one.reduction, other.reduction)) > 2:
        floor, share = min(floor, 4 / reduction), min(share, 0.5 / reduction)
    noise = 2 + 2 * floor + 2 * share * contrast + 0.2 * lightened
    cast = min(float(np.median(hue)), _MOST_CAST)
    return Differences(
        detail=detail,
        agreement=correlation(fine[0][inside], fine[1][inside]),
        tone=float(np.quantile(lightened, 0.9)),
        patch=float((error / noise).max()),
        colour=float((hue / (6 + 3 * cast + 0.5 * contrast + 0.1 * lightened)).max()),
    )


def _lightening(darker: Pixels, lighter: Pixels, inside: NDArray[np.bool_]) -> Pixels:
    """What is added to each level. All channels share it, so colours must agree."""
    some = np.flatnonzero(inside)[::3]
    before, after = (pixels.reshape(-1, 3).take(some, 0).ravel() for pixels in (darker, lighter))
    # Fitted where none is needed, it would fade print that differs until it seemed to agree.
    if abs(after.mean() - before.mean()) < 1 and np.isclose(after.std(), before.std(), rtol=0.06):
        return np.zeros(256, np.float32)
    tones = (before.clip(0, 255) / _TONE_STEP).astype(np.intp)
    counts = np.bincount(tones)
    levels, gains = (
        np.bincount(tones, each)[counts > 0] / counts[counts > 0]
        for each in (before, after - before)
    )
    every = np.arange(256)
    # It keeps near to a plausible line, or it could turn any colour into any other.
    weights = np.sqrt(counts[counts > 0]) * np.where(levels + gains < _BURNT, 1, 1e-3)
    line = np.column_stack([levels, np.ones_like(levels)])
    slope, offset = np.linalg.lstsq(line * weights[:, None], gains * weights)[0]
    straight = np.clip(slope, -0.3, 0.6) * every + np.clip(offset, -40, 50)
    curve = np.interp(
        every, levels, gains - np.interp(levels, every, np.minimum(straight, 255 - every))
    )
    return np.asarray(np.minimum(straight + curve.clip(-_BEND, _BEND), 255 - every), np.float32)


def _patches(squares: Pixels, inside: NDArray[np.bool_]) -> Pixels:
    """The root of their mean around each pixel that is inside."""
    return np.asarray(np.sqrt(abs(uniform_filter(squares * inside, _PATCH)[inside])))
