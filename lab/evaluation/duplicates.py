"""How many edited copies the served rule finds, and how many distinct pictures it joins."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.copies.finder import copies_among
from core.copies.pixels import Thumbnail
from core.copies.signature import Views, views_of
from core.copies.table import SignatureTable
from core.decoding import decode, thumbnail
from core.features.extractor import Extractor, Features, extract_groups
from core.query.engine import rank
from core.query.question import Query
from core.query.vectors import Examples, Ids
from lab.evaluation.edits import EDITS
from lab.evaluation.labelled import Labelled
from lab.evaluation.search import Table

_FULL_SIZE = 2**16


class Grouped:
    """Pictures that are compared as they arrive, as in a collection. Ids count from 1."""

    def __init__(self, images: Iterable[Image.Image]) -> None:
        self._table = SignatureTable()
        self._stored: dict[int, tuple[bytes, int]] = {}
        self._numbers: dict[int, int] = {}
        for image_id, image in enumerate(images, 1):
            self._stored[image_id] = thumbnail(image), max(image.size)
            picture = self._thumbnail(image_id)
            if views := views_of(picture):
                if found := self._copies(picture, views):
                    self._numbers |= dict.fromkeys([image_id, *found], image_id)
                self._table.add(np.array([image_id]), views.signatures[:1])

    @property
    def groups(self) -> list[list[int]]:
        members: dict[int, list[int]] = {}
        for image_id, number in sorted(self._numbers.items()):
            members.setdefault(number, []).append(image_id)
        return list(members.values())

    def copies_of(self, image: Image.Image) -> list[int]:
        """All that it would be grouped with, the nearest first."""
        picture = Thumbnail(thumbnail(image), max(image.size))
        return self._copies(picture, views) if (views := views_of(picture)) else []

    def group_of(self, image_id: int) -> list[int]:
        number = self._numbers.get(image_id)
        return [each for each, own in self._numbers.items() if own == number] or [image_id]

    def _copies(self, picture: Thumbnail, views: Views) -> list[int]:
        found = copies_among(picture, self._table.near(views), self._numbers, self._thumbnail)
        return list(dict.fromkeys(found + [each for one in found for each in self.group_of(one)]))

    def _thumbnail(self, image_id: int) -> Thumbnail:
        return Thumbnail(*self._stored[image_id])


def full_size(path: Path) -> Image.Image:
    return decode(path, min_side=_FULL_SIZE).image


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


def copy_quality(
    pictures: Labelled, grouped: Grouped, originals: Ids, paths: Sequence[Path], edited: Examples
) -> Table:
    """`edited` has each original's edits in turn. Each copy meets only the unedited pictures."""
    outcomes = np.empty((len(originals), len(EDITS), 4), bool)
    for row, original in enumerate(originals.tolist()):
        image, own = full_size(paths[original - 1]), grouped.group_of(original)
        for column, edit in enumerate(EDITS.values()):
            found = grouped.copies_of(edit(image))
            example = edited.take(np.array([row * len(EDITS) + column]))
            queries = (Query(positive_examples=example, own_copies=each) for each in (found, []))
            firsts = (
                rank(query, pictures.corpus, depth=1, tuning=pictures.tuning).page(1).results.ids[0]
                for query in queries
            )
            is_astray = not set(found) <= set(own)
            outcomes[row, column] = original in found, is_astray, *(each in own for each in firsts)
    shares = [*outcomes.mean(axis=0), outcomes.mean(axis=(0, 1))]
    columns = ("grouped", "with_another", "ranks_first", "first_by_the_model")
    return {
        name: dict(zip(columns, each.tolist(), strict=True))
        for name, each in zip([*EDITS, "all"], shares, strict=True)
    }
