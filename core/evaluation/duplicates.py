"""How near copies of a picture are to it, beside how near distinct pictures come."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps

from core.evaluation.labelled import Labelled
from core.evaluation.search import Table
from core.features.extractor import Extractor, Features, extract_groups
from core.query.duplicates import copy_distance, first_copies, usual_distance
from core.query.vectors import Codes, Ids


def _jpeg(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "JPEG at quality 60": lambda image: _jpeg(image, 60),
    "three quarters the size": lambda image: _jpeg(ImageOps.scale(image, 0.75), 85),
    "half the size": lambda image: _jpeg(ImageOps.scale(image, 0.5), 85),
    "cropped by 3%, brightened": lambda image: ImageEnhance.Brightness(
        ImageOps.crop(image, round(0.03 * min(image.size)))
    ).enhance(1.1),
}


@dataclass(frozen=True)
class EditedFeatures:
    """An extractor whose vector is another's for each edit in turn."""

    base: Extractor

    @property
    def name(self) -> str:
        return self.base.name

    @property
    def side(self) -> int:
        return self.base.side

    @property
    def fingerprint(self) -> str:
        return "-".join((self.base.fingerprint, *EDITS))

    @property
    def channels(self) -> tuple[int, ...]:
        return self.base.channels * len(EDITS)

    def prepare(self, image: Image.Image) -> NDArray[np.generic]:
        return np.stack([self.base.prepare(edit(image)) for edit in EDITS.values()])

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        return extract_groups(self.base, prepared, sum(self.channels))


def folding_quality(pictures: Labelled, originals: Ids, copies: Codes) -> Table:
    """`copies` is `[originals, edits, bytes]`. Distances are shares of the usual distance."""
    limit, bits = copy_distance(pictures.corpus, pictures.tuning), pictures.bits
    usual = usual_distance(pictures.codes, bits)
    codes = pictures.codes[originals - 1]
    table = {}
    for name, edited in zip(EDITS, copies.swapaxes(0, 1), strict=True):
        into = first_copies(np.concatenate([codes, edited]), bits, limit).reshape(2, -1)
        distances = np.bitwise_count(codes ^ edited).sum(axis=1)
        table[name] = {
            "folded": np.mean(into[0] == into[1]),
            "distance": np.median(distances) / usual,
        }
    nearest = [np.sort(np.bitwise_count(pictures.codes ^ code).sum(axis=1))[1] for code in codes]
    table["nearest other picture"] = {
        "folded": np.mean(
            first_copies(pictures.codes, bits, limit) != np.arange(len(pictures.codes))
        ),
        "distance": np.median(nearest) / usual,
    }
    return table
