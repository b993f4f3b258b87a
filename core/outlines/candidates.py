"""Masks that may be the thing: SAM's, from boxes round the hot parts and from points on them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from core.ensemble import Array
from core.features.sam import Embedding, Masks, Sam
from core.outlines.geometry import (
    OUTWARD,
    Bitmap,
    areas,
    averaged,
    bounds,
    centres,
    coverage,
    intersections,
    overlaps,
    shape_inputs,
    square,
    stacked,
)
from core.outlines.patches import Patches
from core.outlines.target import Target
from core.query.vectors import Numbers

_LEVELS = (0.5, 0.7, 0.3, 0.85)
"""Shares of the heat's peak, at which its parts are boxed."""
_MOST_BOXES = 10
_POINTS = 20
_LEAST_PART = 0.04
"""Of a mask's largest part. Smaller ones are specks, which would stretch its box."""
_MOST_OTHER_PART = 0.5
_LEAST_CHANCE = 0.03


class Candidates(NamedTuple):
    logits: Array
    boxes: Array
    cells: Array
    """The share of each cell of the heat map that each covers."""
    vectors: Array
    inputs: Array


def candidates(
    sam: Sam, embedding: Embedding, patches: Patches, target: Target, heat: Array
) -> Candidates | None:
    prompts = hot_boxes(heat)
    both = sam.in_boxes(embedding, prompts), sam.at_points(embedding, _hot_points(heat))
    drawn = Masks._make(map(np.concatenate, zip(*both, strict=True)))
    logits = drawn.logits.reshape(-1, *drawn.logits.shape[2:])
    if not len(order := np.flatnonzero((logits > 0).any(axis=(1, 2)))):
        return None
    logits, quality = logits[order], drawn.quality.ravel()[order]
    masks = np.array([one_object(each) for each in logits > 0])
    boxes, side = bounds(masks), len(square(heat))
    cells = _shares(masks, side)
    vectors = patches.pooled(_shares(masks, patches.side))
    from_box, slots = order // 4 < len(prompts), order % 4
    sure, likely, possible = ((logits > level).sum(axis=(1, 2)) for level in (1, 0, -1))
    agreeing = overlaps(boxes, boxes)
    inputs = stacked(
        quality,
        sure / possible,
        masks.sum(axis=(1, 2)) / likely,
        from_box,
        *(slots == slot for slot in (0, 1, 3)),
        cells.mean(axis=1) / areas(boxes),
        *(np.log((agreeing > level) @ quality + 0.1) for level in (0.5, 0.8)),
        np.log(((agreeing > 0.7) * from_box) @ quality + 0.1),
        overlaps(boxes, prompts).max(axis=1),
        *shape_inputs(boxes),
        *_heat_inputs(heat, cells, boxes),
        *_target_inputs(target, vectors, patches, boxes),
        *target.kind,
    )
    return Candidates(logits, boxes, cells, vectors, inputs)


def hot_parts(heat: Array, level: float) -> Bitmap:
    """Each connected part that has this share of the peak."""
    parts, count = ndimage.label(heat >= level * heat.max())
    return np.asarray(parts == np.arange(1, count + 1)[:, None, None])


def hot_boxes(heat: Array) -> Array:
    parts = np.concatenate([hot_parts(square(heat), level) for level in _LEVELS])
    boxes, kept = bounds(parts), list[int]()
    alike = overlaps(boxes, boxes) > 0.8
    for each in np.argsort(-(parts * square(heat)).max(axis=(1, 2)), kind="stable"):
        if not alike[each, kept].any():
            kept.append(int(each))
    return boxes[kept[:_MOST_BOXES]]


def _hot_points(heat: Array) -> Array:
    """Each is the hottest that is not near an earlier one."""
    places, distances, chosen = centres(len(heat)), np.full(len(heat), 0.25), []
    for _ in range(_POINTS):
        chosen.append(np.argmax(heat**1.5 * distances))
        distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return places[chosen]


def one_object(mask: Bitmap) -> Bitmap:
    """Of parts that are about as large as each other, the largest: they are often two objects."""
    return without_specks(mask, most_other=_MOST_OTHER_PART)


def without_specks(mask: Bitmap, most_other: float = 1) -> Bitmap:
    parts, count = ndimage.label(mask)
    if count < 2:
        return mask
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    if np.sort(sizes)[-2] > most_other * sizes.max():
        return np.asarray(parts == sizes.argmax())
    return np.asarray((sizes >= _LEAST_PART * sizes.max())[parts])


def _shares(masks: Bitmap, side: int) -> Array:
    """How much of each cell of a coarser grid each covers."""
    step = masks.shape[1] // side
    mean = np.eye(side, dtype=np.float32).repeat(step, axis=0) / step
    return np.asarray((mean.T @ masks.astype(np.float32) @ mean).reshape(len(masks), -1))


def _heat_inputs(heat: Array, cells: Array, boxes: Array) -> list[Array]:
    shares, side = heat / heat.max(), len(square(heat))
    boxed = coverage(boxes, side)
    around, beside = coverage(boxes + OUTWARD / 14, side) - boxed, np.maximum(boxed - cells, 0)
    return [
        *(averaged(each, shares) for each in (cells, boxed, around, beside)),
        averaged(cells, heat),
        cells @ shares / shares.sum(),
        boxed @ shares / (boxed.sum(axis=1) + shares.sum() - boxed @ shares),
        (np.minimum(1, 3 * cells) * shares).max(axis=1),
        heat.max(),
        np.log(shares.mean()),
    ]


def _target_inputs(target: Target, vectors: Array, patches: Patches, boxes: Array) -> list[Array]:
    scores = target.scores(vectors)
    spread = target.scores(patches.vectors.astype(np.float32)).std() + 1e-3
    absolute = [*target.by_words(vectors), target.by_lesson(vectors)]
    sized = [np.zeros(len(boxes), np.float32)] * 2
    if lesson := target.lesson:
        absolute.append((vectors @ lesson.vectors.T).mean(axis=1))
        across, down = (np.log(boxes[:, 2:] - boxes[:, :2])[:, None] - lesson.sizes).T
        # How usual its size and its shape are among the drawn ones.
        sized = [np.exp(-((across + down) ** 2) / 2), np.exp(-4 * (across - down) ** 2)]
        sized = [each.mean(axis=0) for each in sized]
    else:
        absolute.append(sized[0])
    behind = [each - each.max() for each in absolute]
    return [(scores - scores.max()) / spread, *absolute, *behind, *sized]


def distinct(found: Candidates, chances: Array) -> tuple[Numbers, Array]:
    """Non-maximum suppression: the survivors, best first, and what a network is told of each."""
    roots = np.sqrt(found.cells)
    within = roots @ roots.T / found.cells.sum(axis=1)[:, None]
    same = (overlaps(found.boxes, found.boxes) >= 0.5) | (np.maximum(within, within.T) > 0.8)
    kept = list[int]()
    for each in np.argsort(-chances):
        if not kept or (chances[each] > _LEAST_CHANCE and not same[each, kept].any()):
            kept.append(int(each))
    own, boxes, within = chances[kept], found.boxes[kept], within[np.ix_(kept, kept)]
    boxed = intersections(boxes, boxes) / areas(boxes)[:, None]
    better, sizes = np.tri(len(kept), k=-1) * own, np.log(areas(boxes))
    likeness = found.vectors[kept] @ found.vectors[kept].T
    inputs = stacked(
        np.log(own + 1e-6),
        own / (own[0] + 1e-6),
        own.sum(),
        np.log1p(np.arange(len(kept))),
        *((better * each).max(axis=1) for each in (boxed, boxed.T, within, within.T)),
        sizes,
        abs(sizes - sizes[0]),
        likeness[0] - likeness.mean(),
        (np.maximum(likeness, 0) * (boxed < 0.2) * own).max(axis=1),
    )
    return np.array(kept), inputs
