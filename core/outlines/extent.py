"""A box round the thing that a picture matched by, from its stored regions alone.

A large thing falls into several regions. So the likeliest ones are joined into growing boxes, and
the best of those are averaged. All of a page's results are done at once, along the first axis.
"""

from typing import NamedTuple

import numpy as np

from core.ensemble import Array
from core.outlines.fitted import Fitted
from core.outlines.geometry import (
    OUTWARD,
    areas,
    averaged,
    intersections,
    overlaps,
    relative,
    shape_inputs,
    stacked,
)
from core.query.vectors import Codes, Vectors, cosines, scan_scores

_SEEDS = 3
_MOST_JOINED = 10


class Regions(NamedTuple):
    """Of one frame of each picture. `scores` and `likeness` have the whole first."""

    scores: Array
    likeness: Array
    boxes: Array

    @classmethod
    def of(cls, frames: Codes, boxes: Array, weights: Vectors) -> "Regions":
        """From `Pictures.frames`, the regions' boxes, and the weights that the index scans with."""
        likeness = np.stack([cosines(codes, codes, len(weights)) for codes in frames])
        scores = scan_scores(frames, weights).astype(np.float32)
        return cls(scores, likeness, boxes.astype(np.float32))


def extents(regions: Regions, fitted: Fitted) -> Array:
    """One box for each picture."""
    on_thing = fitted.region.probabilities(region_inputs(regions))
    boxes = unions(regions.boxes, on_thing)
    chances = fitted.extent.probabilities(extent_inputs(regions, on_thing, boxes))
    best = np.take_along_axis(boxes, chances.argmax(axis=1)[:, None, None], axis=1)
    votes = chances[:, None] ** 2 * (overlaps(best, boxes) > 0.45) + np.float32(1e-20)
    return np.asarray(((votes / votes.sum(axis=2, keepdims=True)) @ boxes)[:, 0].clip(0, 1))


def region_inputs(regions: Regions) -> Array:
    boxes, likeness = regions.boxes, regions.likeness[:, 1:, 1:]
    scaled = relative(regions.scores)
    whole, scores, sizes = scaled[:, :1], relative(scaled[:, 1:]), areas(boxes)
    grown = boxes + OUTWARD / 28
    roots = np.sqrt(areas(grown))
    touching = intersections(grown, grown) / (roots[:, :, None] * roots[:, None])
    alike = np.exp(8 * np.minimum(likeness, 0.6))
    best = np.exp(6 * scores) * np.sqrt(sizes)
    best = (best / best.sum(axis=1, keepdims=True))[:, :, None]
    middles = (boxes[..., :2] + boxes[..., 2:]) / 2
    from_best = middles - (middles * best).sum(axis=1, keepdims=True)
    kinship = [(likeness @ best)[..., 0], regions.likeness[:, 0, 1:], likeness.mean(axis=2)]
    neighbourhoods = touching, touching * sizes[:, None], alike, alike * touching
    return stacked(
        scores,
        whole,
        # A lone peak is the thing if a crop was sought, but is often noise for words.
        regions.scores[:, 1:],
        regions.scores[:, 1:].max(axis=1, keepdims=True),
        likeness.mean(axis=(1, 2))[:, None],
        averaged(sizes[:, None], scores),
        *(averaged(each, scores) for each in neighbourhoods),
        (touching @ best)[..., 0],
        np.hypot(from_best[..., 0], from_best[..., 1]),
        *(each - each.mean(axis=1, keepdims=True) for each in kinship),
        *shape_inputs(boxes),
    )


def unions(boxes: Array, on_thing: Array) -> Array:
    """From each seed, boxes that take in one more region each: the likeliest and nearest first."""
    rows = np.arange(len(boxes))[:, None]
    seeds = np.argsort(-on_thing)[:, :_SEEDS]
    seed, others = boxes[rows, seeds][:, :, None], boxes[:, None]
    paired = np.maximum(seed * OUTWARD, others * OUTWARD) * OUTWARD
    gains = on_thing[:, None] - 0.7 * np.sqrt(np.maximum(areas(paired) - areas(seed), 0))
    gains[rows, np.arange(seeds.shape[1]), seeds] = np.inf
    joined = boxes[rows[:, None], np.argsort(-gains)[..., :_MOST_JOINED]]
    growing = np.maximum.accumulate(joined * OUTWARD, axis=2) * OUTWARD
    return np.asarray(growing.reshape(len(boxes), -1, 4))


def extent_inputs(regions: Regions, on_thing: Array, boxes: Array) -> Array:
    sizes, scores = areas(regions.boxes)[:, None], relative(regions.scores[:, 1:])
    weights, chances = np.minimum(sizes, 0.1) ** 0.7, on_thing[:, None]
    shares = intersections(boxes, regions.boxes) / sizes
    around = (intersections(boxes + OUTWARD / 10, regions.boxes) / sizes - shares) * weights
    inside, outside = shares * weights, (1 - shares) * weights
    held, missed = ((each * chances).sum(axis=2) for each in (inside, outside))
    members = inside * chances / (held[..., None] + 1e-9)
    kinship = members @ regions.likeness[:, 1:, 1:]
    return stacked(
        *(averaged(each, on_thing) for each in (inside, outside, around, weights)),
        *(averaged(each, scores) for each in (inside, around)),
        held / (held + missed + 1e-9),
        held / (inside.sum(axis=2) + missed),
        (shares * chances).max(axis=2),
        ((1 - shares) * chances).max(axis=2),
        np.log1p(shares.sum(axis=2)),
        (inside * (1 - shares)).sum(axis=2) / inside.sum(axis=2),
        (shares * sizes * chances).sum(axis=2) / areas(boxes),
        (kinship * members).sum(axis=2),
        (kinship * around).sum(axis=2) / (around.sum(axis=2) + 1e-3),
        boxes[..., 1],
        boxes[..., 3],
        *shape_inputs(boxes),
    )
