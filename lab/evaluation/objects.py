"""How well things are found in cluttered pictures, where each picture holds several."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from core.query.engine import rank
from core.query.question import Query
from core.query.vectors import Ids, Scored, Vectors
from lab.evaluation.labelled import Labelled
from lab.evaluation.search import Table, average_precision
from lab.evaluation.things import ROUND, Cropper, Thing, area

SMALL = 0.02
"""A thing is small where its largest box covers less than this share of the picture."""
ROUNDS = 2
_TOP = 10


def measure(
    pictures: Labelled,
    things: Sequence[Thing],
    cropped: Cropper,
    crops_each: int,
    seed: int,
) -> Table:
    """The mean over the things, for each way of asking."""
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def ranking(thing: Thing, query: Query) -> Scored:
        depth = len(pictures.labels)
        found = rank(query, pictures.corpus, depth=depth, tuning=pictures.tuning).page(depth)
        return found.results.without(thing.unclear)

    def record(way: str, thing: Thing, ids: Ids, found: Scored | None = None) -> None:
        figures[way]["map"].append(average_precision(thing.is_in(ids)))
        large = [i for i in thing.boxes if area(thing.largest(i) or (0, 0, 1, 1)) >= SMALL]
        if (right := thing.is_in(ids[~np.isin(ids, large)])).any():
            figures[way]["map_small"].append(average_precision(right))
        if found and pictures.regions and (hits := _centre_hits(pictures, thing, found)):
            figures[way]["box_on_object"] += hits

    def taught(thing: Thing, start: list[int], words: Vectors | None) -> Ids:
        """The pictures marked right, and then the ranking."""
        right, wrong = start.copy(), list[int]()
        for _ in range(ROUNDS):
            top = ranking(thing, Query(right, wrong, text=words)).ids[:ROUND]
            right += top[thing.is_in(top)].tolist()
            wrong += top[~thing.is_in(top)].tolist()
        marked = np.array(right[len(start) :], np.int64)
        return np.concatenate([marked, ranking(thing, Query(right, wrong, text=words)).ids])

    for thing in tqdm(things, "things", leave=False, disable=None):
        if thing.words is not None:
            found = ranking(thing, Query(text=thing.words))
            record("words", thing, found.ids, found)
            record(f"words and {ROUNDS * ROUND} marks", thing, taught(thing, [], thing.words))
        for each in thing.random(seed).permutation(thing.ids)[:crops_each].tolist():
            if box := thing.largest(each):
                found = ranking(thing, Query(positive_crops=cropped(each, box), cropped=[each]))
                record("one crop", thing, found.ids, found)
            record(f"one picture and {ROUNDS * ROUND} marks", thing, taught(thing, [each], None))
    return {
        way: {name: float(np.mean(values)) for name, values in found.items()}
        for way, found in figures.items()
    }


def _centre_hits(pictures: Labelled, thing: Thing, found: Scored) -> list[float]:
    """For each right picture near the top, whether the middle of what matched is on the thing."""
    hits = []
    for image_id, _, vector, _ in zip(*found.first(_TOP), strict=True):
        if boxes := thing.boxes.get(image_id):
            x, y = pictures.box(image_id, vector).reshape(2, 2).mean(axis=0)
            hits.append(float(any(b[0] <= x <= b[2] and b[1] <= y <= b[3] for b in boxes)))
    return hits
