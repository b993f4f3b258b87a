"""Hand-designed features that need no download: GIST, HOG, self-similarity and SIFT.

Each of the fifteen histograms is lifted by the explicit map, which gives 68,580 values in all.
That is 134 KB a picture, so unless `full` is set a channel wider than 512 is folded to 512 by
adding its values with random signs, which preserves inner products on average.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.features.classic import histograms as cues
from core.features.classic.explicit_map import EXPANSION, best_period, lift
from core.features.classic.vocabulary import dead_leaves, find_words
from core.features.extractor import Features

FOLDED_WIDTH = 512
_DRAWN_PICTURES = 48
_calibrating = Lock()


@dataclass(frozen=True)
class ClassicFeatures:
    full: bool = False
    side = cues.SIDE

    @property
    def name(self) -> str:
        return "classic-full" if self.full else "classic"

    @property
    def fingerprint(self) -> str:
        return f"{self.name}-1"

    @property
    def channels(self) -> tuple[int, ...]:
        widths = (EXPANSION * length for length in cues.LENGTHS)
        return tuple(width if self.full else min(width, FOLDED_WIDTH) for width in widths)

    def prepare(self, image: Image.Image) -> Features:
        with _calibrating:
            words, channels = _calibration()
        parts = []
        histograms = cues.histograms(cues.measure(image), *words)
        for histogram, channel, width in zip(histograms, channels, self.channels, strict=True):
            part = (lift(histogram, channel.period) - channel.mean) * channel.scale
            if len(part) > width:
                part = np.bincount(channel.shuffle % width, part * channel.signs, width)
            parts.append(part)
        vector = np.concatenate(parts, dtype=np.float32)
        return np.asarray(vector / np.sqrt(np.square(vector).sum()))

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        return np.array(prepared, np.float32).reshape(len(prepared), sum(self.channels))


class _Channel(NamedTuple):
    period: float
    mean: Features
    scale: float
    """Gives every channel the same variance; the sparse, noisy ones would drown the rest."""
    shuffle: NDArray[np.int_]
    signs: NDArray[np.int_]


@cache
def _calibration() -> tuple[tuple[Features, Features], list[_Channel]]:
    """The two vocabularies and each channel's settings, from drawn pictures."""
    drawn = [cues.measure(dead_leaves(seed)) for seed in range(_DRAWN_PICTURES)]
    words = (
        find_words([picture.similarity for picture in drawn], cues.SIMILARITY_WORDS),
        find_words([picture.sift for picture in drawn], cues.SIFT_WORDS),
    )
    random = np.random.RandomState(0)
    channels = []
    for rows in zip(*(cues.histograms(picture, *words) for picture in drawn), strict=True):
        period = best_period(np.array(rows))
        lifted = lift(np.array(rows), period)
        scale = float(lifted.var(0).sum() ** -0.5)
        shuffle, signs = random.permutation(lifted.shape[1]), random.choice([-1, 1], len(lifted[0]))
        channels.append(_Channel(period, lifted.mean(0), scale, shuffle, signs))
    return words, channels
