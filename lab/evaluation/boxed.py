"""Pictures whose objects people have boxed, as the outlines see them."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
from PIL import Image
from tqdm import tqdm

from core.decoding import decode
from core.ensemble import Array
from core.features.pretrained import PretrainedFeatures
from core.features.sam import Embedding, Sam
from core.outlines.extent import Regions
from core.outlines.patches import Patches
from core.outlines.target import Lesson, Target
from core.query.engine import rank
from core.query.question import Query
from core.query.vectors import Flags, Ids, Vectors
from lab.evaluation.labelled import Labelled
from lab.evaluation.things import Cropper, Thing

T = TypeVar("T")
Item = TypeVar("Item")

OVERLAP = 0.5
"""Intersection over union, from which a box is right."""


@dataclass(frozen=True, eq=False)
class Boxed:
    pictures: Labelled
    paths: Sequence[Path]
    model: PretrainedFeatures
    sam: Sam
    things: Sequence[Thing]
    cropped: Cropper
    _patches: dict[int, Patches] = field(default_factory=dict)
    _embeddings: dict[int, Embedding] = field(default_factory=dict)

    def patches(self, image_id: int) -> Patches:
        if image_id not in self._patches:
            self._patches[image_id] = Patches.of(self.model, self.image(image_id))
        return self._patches[image_id]

    def embedding(self, image_id: int) -> Embedding:
        if image_id not in self._embeddings:
            self._embeddings[image_id] = self.sam.embed(self.image(image_id))
        return self._embeddings[image_id]

    def image(self, image_id: int) -> Image.Image:
        return decode(self.paths[image_id - 1], min_side=self.sam.side).image

    def weights(self, query: Query) -> Vectors:
        return rank(query, self.pictures.corpus).model.weights

    def regions(self, ids: Ids, weights: Vectors) -> Regions:
        assert self.pictures.regions
        frames = self.pictures.corpus.pictures.frames(ids, np.zeros_like(ids))
        return Regions.of(frames, self.pictures.regions.boxes[ids - 1], weights)

    def by_words(self, thing: Thing) -> Target:
        assert thing.words is not None and self.pictures.names
        return Target(thing.words, self.pictures.names.vectors)

    def by_examples(self, ids: Sequence[int]) -> Target:
        assert self.pictures.descriptor
        return Target(self.pictures.descriptor.among_features(self.weights(Query(ids))))

    def lesson(self, thing: Thing, ids: Sequence[int], boxes_each: int | None = None) -> Lesson:
        return Lesson.of([(self.patches(i), true_boxes(thing, i)[:boxes_each]) for i in ids])


def true_boxes(thing: Thing, image_id: int) -> Array:
    return np.array(thing.boxes[image_id], np.float32)


def first_finds(overlaps: Array) -> Flags:
    """`[boxes, objects]`, best first: which boxes are right, counting each object once."""
    is_right, free = np.zeros(len(overlaps), np.bool_), np.ones(overlaps.shape[1], np.bool_)
    for box, row in enumerate(overlaps):
        if (row * free).max() >= OVERLAP:
            is_right[box], free[(row * free).argmax()] = True, False
    return is_right


def on_every_core(work: Callable[[Item], T], items: Iterable[Item], title: str) -> list[T]:
    items = list(items)
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        return list(tqdm(pool.map(work, items), title, len(items), leave=False, disable=None))
