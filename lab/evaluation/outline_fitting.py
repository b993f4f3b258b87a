"""Fits the networks behind boxes and outlines, each on what the one before it gives."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.decoding.picture import WHOLE
from core.ensemble import Array, Ensemble
from core.outlines.candidates import Candidates, candidates, distinct
from core.outlines.extent import Regions, extent_inputs, region_inputs, unions
from core.outlines.fitted import Fitted
from core.outlines.geometry import areas, coverage, intersections, overlaps
from core.outlines.heat import cell_inputs, patch_inputs
from core.outlines.target import Target
from core.query.question import Query
from core.query.vectors import Flags
from lab.evaluation.boxed import OVERLAP, Boxed, first_finds, on_every_core, true_boxes
from lab.evaluation.ensembles import fit_ensemble
from lab.evaluation.things import Thing

_TAUGHT = 1, 3, 10, 10, 10, 24
_EXAMPLES = 2, 5, 5, 20
_SAM_GRID = 28


class Case(NamedTuple):
    """A picture that holds a thing, and a way to ask for it."""

    image_id: int
    truth: Array
    target: Target


def fitted_to(boxed: Boxed, wordless: Boxed, per_thing: int, seed: int) -> Fitted:
    """`wordless` is the same pictures by another model, for the networks that read its features."""
    random = np.random.default_rng(seed)

    def network(rows: Iterable[tuple[Array, Flags]], count: int = 3, width: int = 32) -> Ensemble:
        inputs, truths = zip(*rows, strict=True)
        flat = np.vstack([each.reshape(-1, each.shape[-1]) for each in inputs])
        labels, hidden = np.concatenate(truths, axis=None), (width, width // 2)
        return fit_ensemble(flat, labels, hidden=hidden, decay=0.03, count=count, seed=seed)

    def some_cells(inputs: Array, case: Case) -> tuple[Array, Flags]:
        chosen = random.choice(len(inputs), 64, replace=False)
        return inputs[chosen], _inside(case, round(len(inputs) ** 0.5))[chosen] > 0.5

    found_by = [*_results(boxed, random), *_results(wordless, random)]
    region = network(_region_rows(found_by), count=1)
    extent = network(_extent_rows(found_by, region), count=1)

    cases, others = _cases(boxed, per_thing, random), _cases(wordless, per_thing // 4 + 1, random)
    rough = [patch_inputs(boxed.patches(case.image_id), case.target) for case in cases]
    more = [patch_inputs(wordless.patches(case.image_id), case.target) for case in others]
    patch = network(map(some_cells, rough + more, cases + others))
    on_every_core(boxed.embedding, {case.image_id for case in cases}, "embeddings")
    foreground = _foreground(boxed, cases)

    def fine_inputs(case: Case, inputs: Array) -> Array:
        return cell_inputs(patch.probabilities(inputs), boxed.embedding(case.image_id), foreground)

    fine = list(map(fine_inputs, cases, rough))
    cell = network(map(some_cells, fine, cases))

    def drawn(number: int) -> Candidates | None:
        image_id, _, target = cases[number]
        seen = boxed.embedding(image_id), boxed.patches(image_id)
        found = candidates(boxed.sam, *seen, target, cell.probabilities(fine[number]))
        return found and found._replace(logits=np.empty(0, np.float32))  # They would fill memory.

    each = on_every_core(drawn, range(len(cases)), "masks")
    found = [(c, overlaps(c.boxes, case.truth)) for c, case in zip(each, cases, strict=True) if c]
    mask = network(((c.inputs, o.max(axis=1) >= OVERLAP) for c, o in found), count=4, width=64)
    survivors = ((distinct(c, mask.probabilities(c.inputs)), o) for c, o in found)
    outline = network((inputs, first_finds(o[kept])) for (kept, inputs), o in survivors)
    return Fitted(region, extent, patch, cell, mask, outline, foreground)


def _results(boxed: Boxed, random: np.random.Generator) -> Iterator[tuple[Regions, list[Array]]]:
    """Right results of each kind of query, with their true boxes."""
    for thing in boxed.things:
        examples = random.permutation(thing.ids)[:20].tolist()
        crops = (boxed.cropped(each, thing.largest(each) or WHOLE) for each in examples[:3])
        queries = [(Query(examples[:5]), 80), *((Query(positive_crops=c), 30) for c in crops)]
        if thing.words is not None:
            queries += [(Query(text=thing.words), 500), (Query(examples, text=thing.words), 100)]
        for query, most in queries:
            ids = random.permutation(thing.ids)[:most]
            yield boxed.regions(ids, boxed.weights(query)), [true_boxes(thing, i) for i in ids]


def _region_rows(results: Iterable[tuple[Regions, list[Array]]]) -> Iterator[tuple[Array, Flags]]:
    for regions, truths in results:
        for rows, boxes, truth in zip(region_inputs(regions), regions.boxes, truths, strict=True):
            yield rows, intersections(boxes, truth).max(axis=1) > 0.6 * areas(boxes)


def _extent_rows(
    results: Iterable[tuple[Regions, list[Array]]], region: Ensemble
) -> Iterator[tuple[Array, Flags]]:
    for regions, truths in results:
        joined = unions(regions.boxes, on_thing := region.probabilities(region_inputs(regions)))
        inputs = extent_inputs(regions, on_thing, joined)
        for rows, boxes, truth in zip(inputs, joined, truths, strict=True):
            yield rows, overlaps(boxes, truth).max(axis=1) >= OVERLAP


def _cases(boxed: Boxed, per_thing: int, random: np.random.Generator) -> list[Case]:
    things = boxed.things
    # A common thing has more pictures, but not so many as to drown the others.
    typical = np.median([len(thing.ids) for thing in things])
    sizes = [round(per_thing * (len(thing.ids) / typical) ** 0.5) for thing in things]
    chosen = [thing.ids[:size].tolist() for thing, size in zip(things, sizes, strict=True)]
    on_every_core(boxed.patches, set().union(*chosen), "patches")
    cases = []
    for thing, ids in zip(things, chosen, strict=True):
        ways = list(_ways(boxed, thing, ids, random))
        for image_id in ids:
            unseen = [way for way, taught in ways if image_id not in taught] or [ways[0][0]]
            target = unseen[random.integers(len(unseen))]
            if thing.words is not None and random.random() < 0.45:
                target = boxed.by_words(thing)
            others = [each for each in things if each is not thing and image_id in each.boxes]
            if target.lesson and target.names is not None and others and random.random() < 0.3:
                # Where the boxes and the words disagree, the boxes are what was meant.
                target = boxed.by_words(others[0])._replace(lesson=target.lesson)
            cases.append(Case(image_id, true_boxes(thing, image_id), target))
    return cases


def _ways(
    boxed: Boxed, thing: Thing, ids: list[int], random: np.random.Generator
) -> Iterator[tuple[Target, list[int]]]:
    """Other than by words alone, each with the pictures that taught it."""
    for count in _EXAMPLES:
        taught = random.permutation(ids)[:count].tolist()
        yield boxed.by_examples(taught), taught
    for count in _TAUGHT:
        for has_words in (True, True, False) if thing.words is not None else (False,):
            taught = random.permutation(ids)[:count].tolist()
            # People often box one object of several.
            lesson = boxed.lesson(thing, taught, 1 if random.random() < 0.3 else None)
            start = boxed.by_words(thing) if has_words else Target(lesson.weights)
            yield start._replace(lesson=lesson), taught


def _inside(case: Case, side: int) -> Array:
    return np.asarray(coverage(case.truth, side).max(axis=0))


def _foreground(boxed: Boxed, cases: Sequence[Case]) -> Array:
    from sklearn.linear_model import Ridge

    rows = np.vstack([boxed.embedding(case.image_id).coarse[0, ::9] for case in cases], dtype="f")
    inside = np.concatenate([_inside(case, _SAM_GRID)[::9] for case in cases])
    ridge = Ridge(0.1 * len(rows) * rows.var(axis=0).mean()).fit(rows, inside)
    return np.asarray(np.r_[ridge.coef_, ridge.intercept_], np.float32)
