"""What every kind of features offers."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Features = NDArray[np.float32]


class Extractor(Protocol):
    """Turns pictures into vectors. Constructing one is cheap; models load on first use."""

    @property
    def name(self) -> str:
        """What `load_extractor` takes to make this extractor again."""

    @property
    def fingerprint(self) -> str:
        """Names the exact model and preprocessing: equal fingerprints give equal features."""

    @property
    def channels(self) -> tuple[int, ...]:
        """The width of each channel; a feature vector is their concatenation."""

    @property
    def side(self) -> int:
        """Pixels along a side that `prepare` can use; a larger picture adds nothing."""

    def prepare(self, image: Image.Image) -> NDArray[np.generic]:
        """The work on one RGB picture that can overlap with `extract`, from any thread."""

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        """`float32[n, sum(channels)]`, rows about unit length. No row depends on its batch."""


def extract_groups(
    extractor: Extractor, groups: Sequence[NDArray[np.generic]], width: int
) -> Features:
    """One row for each stack of prepared pictures; a stack at a time keeps batches small."""
    rows = [extractor.extract(list(group)).ravel() for group in groups]
    return np.array(rows, np.float32).reshape(len(rows), width)
