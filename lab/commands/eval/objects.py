"""likethese eval objects"""

from pathlib import Path
from typing import Any

import click

from app.cli.output import report
from app.cli.training_options import FILE, FOLDER
from lab.commands.eval.options import (
    encode_objects,
    half_option,
    headline,
    model_options,
    table_lines,
)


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
    **model: Any,
) -> None:
    """Measure finding things in cluttered pictures, for each label that five or more hold.

    \b
    mAP small      without the pictures where the thing covers 2% or more
    box on object  of the right results in the top ten, the share whose box is centred on it
    """
    from core.errors import InputError
    from lab.evaluation.objects import measure

    encoded, things = encode_objects(folder, labels, **model)
    things = [each for each in things if each.name not in map(str.lower, exclude)][half]
    if not things:
        raise InputError("no label is left that 5 pictures or more hold")
    heading = encoded.heading | {"classes": len(things)}
    table = measure(encoded.pictures, things, encoded.cropped, queries, seed)
    lines = [headline(heading), *table_lines("asked by", table)]
    report(heading | {"asked_by": table}, lines)
