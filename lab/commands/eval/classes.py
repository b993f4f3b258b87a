"""likethese eval classes"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli import training_options
from app.cli.output import as_json, report
from lab.commands.eval.options import encode_dataset, encode_folder, encode_objects, table_lines

if TYPE_CHECKING:
    from lab.evaluation.classes import Trial
    from lab.evaluation.labelled import Labelled

Table = dict[str, dict[str, float]]


@click.command("classes")
@click.argument("data", type=training_options.FOLDER)
@click.option("--fit", is_flag=True, help="Instead, print the weights of core/labels/classes.py.")
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True)
@training_options.seed_option
@as_json
def command(data: Path, fit: bool, repeats: int, seed: int) -> None:
    """Measure classify, mistakes and sample, beside the nearest neighbour by cosine.

    It reports on DATA's grocery, voc-b and odd classes of caltech. It fits to the even classes of
    caltech and tiny-imagenet, to scenes and to voc-a.
    """
    from lab.evaluation.classes import fitted_to

    if fit:
        weights = fitted_to(list(_trials(data, seed)))
        report(weights._asdict(), [repr(weights)])
    else:
        tables = _measured(data, repeats, seed)
        report(tables, (line for each in tables.items() for line in table_lines(*each)))


def _trials(data: Path, seed: int) -> "Iterator[Trial]":
    import numpy as np

    from lab.evaluation.classes import centred, narrowed, rows_of, trials

    random = np.random.default_rng(seed)
    caltech = encode_folder(5, data / "caltech", None, None).pictures
    tiny = encode_folder(5, data / "tiny-imagenet", 50, None).pictures
    scenes = encode_folder(5, data / "scenes", None, 30).pictures
    voc = encode_objects(data / "voc-a/images", data / "voc-a/boxes.csv")[0].pictures
    for pictures, step, foreign in ((caltech, 2, scenes), (tiny, 2, scenes), (scenes, 1, voc)):
        own = pictures.labels % step == 0
        made = trials(rows_of(pictures)[own], pictures.labels[own], rows_of(foreign), random)
        for n, trial in enumerate(made):
            yield (trial, centred(trial), narrowed(trial, random))[n % 3]


def _measured(data: Path, repeats: int, seed: int) -> dict[str, Table]:
    import numpy as np

    from core.query.vectors import Numbers
    from lab.commands.eval.fit import catalogue_and_photos
    from lab.evaluation import classes

    random = np.random.default_rng(seed)
    grocery = encode_dataset(catalogue_and_photos(data / "grocery", [])).pictures
    caltech = encode_folder(5, data / "caltech", None, None).pictures
    caltech = caltech.part(np.flatnonzero(caltech.labels % 2) + 1)
    voc, things = encode_objects(data / "voc-b/images", data / "voc-b/boxes.csv")
    shop, objects, strangers = map(classes.rows_of, (grocery, caltech, voc.pictures))

    def some(pictures: "Labelled", count: int) -> Numbers:
        """Each class's first picture, which is the catalogue's, and others by chance."""
        members = (pictures.members(each) - 1 for each in np.unique(pictures.labels))
        return np.concatenate(
            [np.r_[m[0], random.permutation(m[1:])[: count - 1]] for m in members]
        )

    def mean(measure: Callable[..., dict[str, float]], *given: object) -> dict[str, float]:
        runs = [measure(*given) for _ in range(repeats)]
        return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}

    def recognised(pictures: "Labelled", count: int) -> dict[str, float]:
        rows, others = (shop, strangers) if pictures is grocery else (objects, shop)
        return classes.recognition(rows, pictures.labels, some(pictures, count), others)

    def planted() -> dict[str, float]:
        taught = some(grocery, 4)
        return classes.planted_in_classes(shop[taught], grocery.labels[taught], random)

    def sampled(pictures: "Labelled", count: int) -> dict[str, float]:
        rows, pool = shop if pictures is grocery else objects, some(pictures, count) + 1
        return classes.sampled(pictures, rows, pool, 60, int(random.integers(2**32)))

    marks = {
        thing.name: mean(classes.planted_in_marks, voc.pictures, strangers, thing, random)
        for thing in things
    }
    return {
        "classify": {f"grocery, {n} each": mean(recognised, grocery, n) for n in (1, 2, 4)}
        | {f"caltech, {n} each": mean(recognised, caltech, n) for n in (1, 5)},
        "of 20 changed labels, in the first 30": {"grocery": mean(planted)} | marks,
        "a sample of 60": {
            "grocery": mean(sampled, grocery, 4),
            "caltech": mean(sampled, caltech, 20),
        },
    }
