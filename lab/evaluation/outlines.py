"""How well boxes and outlines lie on the objects, in pictures that hold the thing."""

import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from core.ensemble import Array
from core.outlines.extent import extents
from core.outlines.fitted import Fitted
from core.outlines.geometry import overlaps
from core.outlines.objects import HeatMap, Segmenter
from core.outlines.patches import Patches
from core.outlines.polygons import Outline
from core.query.question import Query
from lab.evaluation.boxed import OVERLAP, Boxed, first_finds, on_every_core, true_boxes
from lab.evaluation.search import Table
from lab.evaluation.things import Thing

_CORRECTED = 10
_EXAMPLES = 5


def measure(boxed: Boxed, count: int, fitted: Fitted, seed: int) -> Table:
    """Over each thing in each of `count` random pictures. Results' boxes are over all of them."""
    chosen = np.random.default_rng(seed).permutation(len(boxed.paths))[:count] + 1
    tallies: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))

    def note(way: str, boxes: Array, truth: Array) -> None:
        is_right = first_finds(overlaps(boxes, truth)).tolist()
        tallies[way]["first_right"].append(any(is_right[:1]))
        tallies[way]["boxes_right"] += is_right
        tallies[way]["objects_covered"] += [n < sum(is_right) for n in range(len(truth))]

    for thing in boxed.things:
        assert thing.words is not None
        regions = boxed.regions(thing.ids, boxed.weights(Query(text=thing.words)))
        for image_id, box in zip(thing.ids, extents(regions, fitted), strict=True):
            note("a result's box", box[None], true_boxes(thing, image_id))
        for outlined in _outlined(boxed, thing, chosen.tolist(), fitted, seed):
            for way, (outlines, truth) in outlined.items():
                if way.startswith("click"):
                    found = overlaps(_boxes(outlines), truth).max(initial=0) >= OVERLAP
                    tallies["a click, best of three"]["objects_covered"].append(found)
                else:
                    note(way, _boxes(outlines), truth)
    return {
        way: {name: float(np.mean(each)) for name, each in tally.items()}
        for way, tally in tallies.items()
    }


def _outlined(
    boxed: Boxed, thing: Thing, chosen: list[int], fitted: Fitted, seed: int
) -> list[dict[str, tuple[list[Outline], Array]]]:
    ids = [each for each in chosen if each in thing.boxes]
    spare = thing.random(seed).permutation(np.setdiff1d(thing.ids, ids)).tolist()
    words = boxed.by_words(thing)
    targets = {"words": words}
    if len(spare) >= _CORRECTED:
        lesson = boxed.lesson(thing, spare[:_CORRECTED])
        targets[f"words and {_CORRECTED} boxed pictures"] = words._replace(lesson=lesson)
        targets[f"{_EXAMPLES} example pictures"] = boxed.by_examples(spare[:_EXAMPLES])

    def outline(image_id: int) -> dict[str, tuple[list[Outline], Array]]:
        patches, truth = boxed.patches(image_id), true_boxes(thing, image_id)
        segmenter = Segmenter(boxed.sam, boxed.embedding(image_id), fitted)
        found = {way: (segmenter.objects(patches, each), truth) for way, each in targets.items()}
        found["words, without SAM"] = HeatMap(patches, fitted).objects(words), truth
        for number, box in enumerate(truth):
            x, y = (box[:2] + box[2:]) / 2
            found[f"click {number}"] = segmenter.at_point((x, y)), box[None]
        return found

    return on_every_core(outline, ids, thing.name)


def _boxes(outlines: list[Outline]) -> Array:
    return np.array([each.box for each in outlines], np.float32).reshape(-1, 4)


def costs(boxed: Boxed, fitted: Fitted) -> Table:
    """Medians on one core over a picture of each thing, also in passes of the model."""

    def seconds(thing: Thing) -> list[float]:
        image, sam = boxed.image(int(thing.ids[0])), boxed.sam
        segmenter = Segmenter(sam, sam.embed(image), fitted)
        steps: list[Callable[[], object]] = [
            lambda: boxed.model.extract([boxed.model.prepare(image)]),
            lambda: Segmenter(sam, sam.embed(image), fitted).objects(
                Patches.of(boxed.model, image), boxed.by_words(thing)
            ),
            lambda: Segmenter(sam, sam.embed(image), fitted).at_point((0.5, 0.5)),
            lambda: segmenter.at_point((0.4, 0.6)),
        ]
        times = [time.perf_counter()]
        for step in steps:
            step()
            times.append(time.perf_counter())
        return list(np.diff(times))

    medians = np.median([seconds(thing) for thing in boxed.things[:20]], axis=0).tolist()
    names = "a pass", "outlining a picture", "a first click", "a second click"
    return {
        name: {"ms": round(1000 * each), "passes": each / medians[0]}
        for name, each in zip(names, medians, strict=True)
    }
