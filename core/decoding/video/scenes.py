"""Which of the frames that were looked at are kept: each change of scene, and one a second."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

T = TypeVar("T")
Sketch = NDArray[np.uint8]
"""A frame as SKETCH_SIDE x SKETCH_SIDE x RGB."""

SKETCH_SIDE = 64
LIKENESS_SIDE = 64
"""Pictures for `scene_likeness` need be no larger."""
MAX_SAMPLES = 256

_FLOOR_SECONDS = 1.0
_MOST_INTERVALS = 192  # Of the floor, which leaves the rest of the cap to changes of scene.
_BLOCK = 4
_RECENT_LOOKS = 8
# In levels, of 255. Noise and compression change a block by less than the first.
_SAME = 6
_CUT = 40
_BLACK = 20
_SUDDEN = 2.5  # Times the usual change between two looks.
_FADE_IN_GROWTH = 1.05
_SAME_SHAPES = 0.9


def floor_seconds(duration: float) -> float:
    """A video that keeps changing has a frame kept in each interval of this length."""
    return max(_FLOOR_SECONDS, duration / _MOST_INTERVALS)


def _correlation(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    one, other = (each.ravel() - each.mean() for each in (first, second))
    return float(one @ other / max(1e-9, float(np.linalg.norm(one) * np.linalg.norm(other))))


def scene_likeness(first: Image.Image, second: Image.Image) -> float:
    """The correlation of their middle squares' coarse light and dark."""
    size = LIKENESS_SIDE // 4, LIKENESS_SIDE // 4
    greys = (each.convert("L") for each in (first, second))
    return _correlation(*(np.asarray(ImageOps.fit(g, size, Image.Resampling.BOX)) for g in greys))


def _block_means(values: NDArray[np.integer]) -> NDArray[np.float64]:
    across = SKETCH_SIDE // _BLOCK
    return np.asarray(values.reshape(across, _BLOCK, across, _BLOCK, -1).mean(axis=(1, 3)))


def _change(first: Sketch, second: Sketch) -> NDArray[np.float64]:
    """In the whole frame, and in the block that changed most, which finds a small object."""
    by_block = _block_means(np.abs(first.astype(np.int16) - second).max(axis=2))
    return np.array([by_block.mean(), by_block.max()])


@dataclass
class _Kept(Generic[T]):
    interval: int
    novelty: float
    sketch: Sketch
    blocks: NDArray[np.float32]
    frame: T


class Sampler(Generic[T]):
    """Takes frames in the order of time, and never holds more than MAX_SAMPLES."""

    def __init__(self, duration: float) -> None:
        self._floor = floor_seconds(duration)
        self._kept: list[_Kept[T]] = []
        self._black: T | None = None
        self._previous: Sketch | None = None
        self._recent: deque[NDArray[np.float64]] = deque(maxlen=_RECENT_LOOKS)

    def offer(self, time: float, sketch: Sketch, render: Callable[[], T]) -> None:
        is_sudden = self._is_sudden(sketch)
        if sketch.max() < _BLACK:
            if self._black is None:
                self._black = render()
            return
        blocks = _block_means(sketch).ravel().astype(np.float32)
        interval, novelty = int(time / self._floor + 1e-6), np.inf
        if self._kept:
            last = self._kept[-1]
            _, block = _change(last.sketch, sketch)
            if block < _SAME or not (is_sudden or interval > last.interval):
                return
            # Against all that are kept, so that a scene seen once outlasts one that returns.
            apart = np.abs(np.stack([each.blocks for each in self._kept]) - blocks)
            novelty = (apart.mean(axis=1) + apart.max(axis=1) / 4).min()
        if len(self._kept) == MAX_SAMPLES:
            spare = min(self._spares(), key=lambda at: self._kept[at].novelty)
            if interval <= self._kept[-1].interval and novelty <= self._kept[spare].novelty:
                return
            del self._kept[spare]
        self._kept.append(_Kept(interval, novelty, sketch, blocks, render()))

    def frames(self) -> list[T]:
        """The cover, which is the first frame past any fade-in; then the rest by time."""
        if not self._kept:
            return [] if self._black is None else [self._black]
        cover = 0
        for dim, bright in pairwise(each.sketch for each in self._kept):
            grows = bright.std() > _FADE_IN_GROWTH * dim.std()
            if not (grows and _correlation(dim, bright) > _SAME_SHAPES):
                break
            cover += 1
        frames = [each.frame for each in self._kept]
        return [frames.pop(cover), *frames]

    def _is_sudden(self, sketch: Sketch) -> bool:
        """A cut, or something that appears, as against the steady change of a moving camera."""
        previous, self._previous = self._previous, sketch
        if previous is None:
            return True
        change = _change(previous, sketch)
        usual = np.median(self._recent, axis=0) if self._recent else np.full(2, _CUT / _SUDDEN)
        self._recent.append(change)
        return bool(change[0] > _CUT or np.any(change > np.maximum(_SUDDEN * usual, _SAME)))

    def _spares(self) -> set[int]:
        """The places of frames that are not alone in their interval."""
        return {
            at + side
            for at, (first, second) in enumerate(pairwise(self._kept))
            if second.interval <= first.interval
            for side in (0, 1)
        } or {len(self._kept) - 1}
