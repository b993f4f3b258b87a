"""likethese eval objects"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli.evaluation_options import (
    encode_dataset,
    half_option,
    headline,
    model_options,
    table_lines,
)
from app.cli.output import report
from app.cli.training_options import FILE, FOLDER

if TYPE_CHECKING:
    from core.decoding.exif import Box
    from core.query.vectors import Examples

_LEAST_PICTURES = 5


@click.command("objects")
@click.argument("folder", type=FOLDER)
@click.option(
    "--labels",
    type=FILE,
    help="A CSV file with the columns file and label, and for boxes left, top, right and bottom "
    "as fractions. [default: labels.csv in FOLDER]",
)
@click.option("--exclude", multiple=True, metavar="LABEL", help="A label to leave out.")
@half_option
@click.option(
    "--queries",
    type=click.IntRange(1, 1000),
    default=5,
    show_default=True,
    help="Pictures of each label to crop, and to start from.",
)
@model_options
def command(
    folder: Path,
    labels: Path | None,
    exclude: tuple[str, ...],
    half: slice,
    queries: int,
    seed: int,
    as_json: bool,
    **model: Any,
) -> None:
    """Measure finding things in cluttered pictures, for each label that five or more hold.

    \b
    mAP small      without the pictures where the thing covers 2% or more
    box on object  of the right results in the top ten, the share whose box is centred on it
    """
    import unicodedata

    import numpy as np

    from core.datasets import Dataset
    from core.decoding import crop, decode
    from core.errors import InputError
    from core.evaluation.object_list import read_objects
    from core.evaluation.objects import Thing, measure
    from core.features.cache import unreadable
    from core.folders import display_name, walk
    from core.query.vectors import Examples

    objects = read_objects(labels or folder / "labels.csv")
    paths = [entry.path for entry in walk(folder) if not (entry.skipped or entry.error)]
    paths = sorted(set(paths) - unreadable(paths))
    names = (unicodedata.normalize("NFC", path.relative_to(folder).as_posix()) for path in paths)
    ids = {name: image_id for image_id, name in enumerate(names, 1)}
    if unknown := {name for files in objects.values() for name in files} - ids.keys():
        raise InputError(f"{min(unknown)} is labelled, but is no picture in {display_name(folder)}")
    common = (name for name, files in objects.items() if len(files) >= _LEAST_PICTURES)
    classes = tuple(sorted(set(common) - set(map(str.lower, exclude))))[half]
    if not classes:
        raise InputError(f"no label is left that {_LEAST_PICTURES} pictures or more hold")

    encoded = encode_dataset(
        Dataset(folder, classes, tuple(paths), np.zeros(len(paths), np.intp)), **model
    )
    encoder, words = encoded.encoder, encoded.class_words()

    def cropped(image_id: int, box: "Box") -> "Examples":
        path, side = paths[image_id - 1], 2 * encoder.min_side
        stored = encoder.extract([encoder.prepare(crop(path, box, min_side=side))])
        if encoded.pictures.regions:
            stored = encoder.in_place(stored, decode(path, min_side=side).image, box)
        return Examples(encoder.codes(stored), encoder.query_features(stored))

    things = [
        Thing(
            name,
            {ids[file]: boxes for file, boxes in objects[name].items()},
            words[0][number] - words[1] if words else None,
        )
        for number, name in enumerate(classes)
    ]
    table = measure(encoded.pictures, things, cropped, queries, seed)
    lines = [headline(encoded.heading), *table_lines("asked by", table)]
    report(encoded.heading | {"asked_by": table}, lines, as_json=as_json)
