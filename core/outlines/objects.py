"""Outlines of the objects in one picture: with SAM, or more roughly from the heat map alone."""

import math
from typing import NamedTuple

import numpy as np

from core.decoding.exif import Box
from core.ensemble import Array
from core.features.sam import Embedding, Sam
from core.outlines.candidates import candidates, distinct, hot_parts, one_object, without_specks
from core.outlines.fitted import Fitted
from core.outlines.geometry import Bitmap, areas, coverage, overlaps, resized, square
from core.outlines.heat import cell_inputs, patch_inputs
from core.outlines.patches import Patches
from core.outlines.polygons import Outline, Point
from core.outlines.target import Target

LEAST_PROBABILITY = 0.15
"""Of any object but a picture's first. A wrong box is quicker to delete than a true one to draw."""

_HEAT_SIDE = 56


class Segmenter(NamedTuple):
    """SAM, with one picture."""

    sam: Sam
    embedding: Embedding
    fitted: Fitted

    def objects(self, patches: Patches, target: Target) -> list[Outline]:
        """Best first. Their probabilities suppose that the picture holds the thing."""
        heat = self.heat(patches, target)
        if (found := candidates(self.sam, self.embedding, patches, target, heat)) is None:
            return []
        kept, inputs = distinct(found, self.fitted.mask.probabilities(found.inputs))
        chances = self.fitted.outline.probabilities(inputs)
        chances, logits = np.minimum(chances, chances[0]), found.logits[kept]
        return [
            Outline.of(logits[each], one_object(logits[each] > 0), float(chances[each]))
            for each in np.argsort(-chances, kind="stable")
            if each == 0 or chances[each] >= LEAST_PROBABILITY
        ]

    def heat(self, patches: Patches, target: Target) -> Array:
        rough = self.fitted.patch.probabilities(patch_inputs(patches, target))
        inputs = cell_inputs(rough, self.embedding, self.fitted.foreground)
        return self.fitted.cell.probabilities(inputs)

    def at_point(self, point: Point) -> list[Outline]:
        """Up to three choices, such as a cap, its bottle and the crate, best first."""
        masks = self.sam.at_points(self.embedding, np.array([point], np.float32))
        choices = zip(masks.logits[0], masks.quality[0], strict=True)
        return _choices([_outline(*each) for each in choices if (each[0] > 0).any()])

    def in_box(self, box: Box) -> Outline:
        """The object that fills this box best, cut off at its edges."""
        boxes = np.array([box], np.float32)
        masks = self.sam.in_boxes(self.embedding, boxes)
        side = masks.logits.shape[-1]
        inside = np.where(square(coverage(boxes, side)[0]) > 0, masks.logits[0], -4)
        choices = zip(inside, masks.quality[0], strict=True)
        if not (outlines := [_outline(*each) for each in choices if (each[0] > 0).any()]):
            return Outline.rectangle(box, 0)
        fits = overlaps(np.array([each.box for each in outlines], np.float32), boxes)[:, 0]
        best = outlines[np.argmax(fits + [each.probability / 4 for each in outlines])]
        cut = Outline.round([np.clip(p, box[:2], box[2:]) for p in best.polygons], best.probability)
        return cut if areas(np.array(cut.box)) > 0 else Outline.rectangle(box, 0)


class HeatMap(NamedTuple):
    """What stands in for SAM."""

    patches: Patches
    fitted: Fitted

    def objects(self, target: Target) -> list[Outline]:
        heat = self._heat(target)
        parts = hot_parts(heat, 0.5)
        masses = (parts * heat).sum(axis=(1, 2))
        return [
            _hot_outline(heat, 0.5, parts[each], masses[each] / masses.max())
            for each in np.argsort(-masses)
            if masses[each] >= LEAST_PROBABILITY * masses.max()
        ]

    def at_point(self, point: Point) -> list[Outline]:
        def cell(side: int) -> tuple[int, int]:
            x, y = (min(math.floor(each * side), side - 1) for each in point)
            return y, x

        vectors = self.patches.vectors.astype(np.float32)
        apart = (vectors - vectors.mean(axis=0)).reshape(self.patches.side, self.patches.side, -1)
        heat, here = self._heat(Target(apart[cell(self.patches.side)])), cell(_HEAT_SIDE)
        heat = np.minimum(heat, heat[here])
        choices = ((level, part) for level in (0.5, 0.8, 0.25) for part in hot_parts(heat, level))
        return _choices([_hot_outline(heat, *each, 1) for each in choices if each[1][here]])

    def _heat(self, target: Target) -> Array:
        heat = self.fitted.patch.probabilities(patch_inputs(self.patches, target))
        return resized(square(heat), _HEAT_SIDE)


def _outline(logits: Array, probability: float) -> Outline:
    return Outline.of(logits, without_specks(logits > 0), float(probability))


def _hot_outline(heat: Array, level: float, part: Bitmap, share: float) -> Outline:
    # About half of the boxes that a heat map alone gives are right.
    return Outline.of(20 * (heat / heat.max() - level), part, float(share * heat[part].max() / 2))


def _choices(outlines: list[Outline]) -> list[Outline]:
    """At most three, best first. Of the two that are most alike, the worse goes."""
    kept = sorted(outlines, key=lambda each: -each.probability)
    while len(kept) > 1:
        boxes = np.array([each.box for each in kept], np.float32)
        likeness = np.tril(overlaps(boxes, boxes), -1).max(axis=1)
        if len(kept) <= 3 and likeness.max() < 0.95:
            break
        del kept[1 + likeness[1:].argmax()]
    return kept
