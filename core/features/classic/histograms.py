"""The fifteen histograms of a picture: GIST and each pyramid layer of four other cues."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.features.classic import gist
from core.features.classic.local_points import Points, self_similarity, sift
from core.features.classic.vocabulary import cell_counts
from core.features.gradients import cell_histograms, strongest_gradient

SIDE = 128
ORIENTED_BINS, UNORIENTED_BINS, GRADIENT_LEVELS = 20, 40, 4
SIMILARITY_WORDS, SIFT_WORDS, WORD_LEVELS = 300, 500, 3
LENGTHS = (
    gist.LENGTH,
    *(b << 2 * level for b in (ORIENTED_BINS, UNORIENTED_BINS) for level in range(GRADIENT_LEVELS)),
    *(w << 2 * level for w in (SIMILARITY_WORDS, SIFT_WORDS) for level in range(WORD_LEVELS)),
)


class Cues(NamedTuple):
    """What can be measured before there is a vocabulary."""

    gist: NDArray[np.float32]
    oriented: NDArray[np.float32]
    unoriented: NDArray[np.float32]
    similarity: Points
    sift: Points


def measure(image: Image.Image) -> Cues:
    square = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    grey = np.asarray(square.convert("L"))
    magnitude, turns = strongest_gradient(grey[..., None].astype(np.float32))
    grid = 1 << (GRADIENT_LEVELS - 1)
    return Cues(
        gist.gist(np.asarray(square.reduce(SIDE // gist.SIDE), np.float32)),
        cell_histograms(magnitude, turns, ORIENTED_BINS, grid),
        cell_histograms(magnitude, 2 * turns, UNORIENTED_BINS, grid),
        self_similarity(grey),
        sift(grey),
    )


def histograms(
    cues: Cues, similarity_words: NDArray[np.float32], sift_words: NDArray[np.float32]
) -> list[NDArray[np.float32]]:
    """One histogram for each of `LENGTHS`; it sums to one, or to zero if its cue is absent."""
    grid = 1 << (WORD_LEVELS - 1)
    layers = [
        cues.gist,
        *_pyramid(cues.oriented),
        *_pyramid(cues.unoriented),
        *_pyramid(cell_counts(cues.similarity, similarity_words, grid)),
        *_pyramid(cell_counts(cues.sift, sift_words, grid)),
    ]
    # The floor keeps the rounding noise of a blank picture from being scaled up.
    return [layer.ravel() / max(float(layer.sum()), 1.0) for layer in layers]


def _pyramid(cells: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Every layer down to the given one, the whole picture first."""
    half = len(cells) // 2
    if not half:
        return [cells]
    return [*_pyramid(cells.reshape(half, 2, half, 2, -1).sum((1, 3))), cells]
