"""likethese eval themes"""

from pathlib import Path
from typing import Any

import click

from app.cli.output import report
from app.cli.training_options import FILE
from lab.commands.eval.options import (
    encode_folder,
    encode_objects,
    headline,
    shared_options,
    table_lines,
)


@click.command("themes")
@click.option(
    "--labels", type=FILE, help="A CSV file, as for `eval objects`, instead of class folders."
)
@shared_options
def command(
    folder: Path,
    labels: Path | None,
    classes: int | None,
    per_class: int | None,
    seed: int,
    **model: Any,
) -> None:
    """Measure themes and their labels, and `looks_like`; then list the themes.

    A word fits a class if it is among the five listed words nearest to the class's name.

    \b
    purity            pictures that hold their theme's commonest class
    label fits        pictures whose theme's label fits that class, or one in half of the theme
    label stays       of the 12 largest themes, after 1% of the pictures go
    examples fit      the first word of `looks_like`, for five pictures of a class
    examples unnamed  how often they get no word
    random unnamed    how often five random pictures get none
    """
    from lab.evaluation.themes import commonest, measure

    if labels and (classes or per_class):
        raise click.UsageError("--classes and --per-class are for class folders, not --labels.")
    if labels:
        encoded, things = encode_objects(folder, labels, **model)
    else:
        encoded = encode_folder(5, folder, classes, per_class, **model)
        things = encoded.things()
    figures, themes = measure(encoded.pictures, things, seed)
    listed = [
        {"count": len(ids), "label": label, "class": commonest(things, ids).name}
        for label, ids in themes
    ]
    lines = [headline(encoded.heading), *table_lines("", {"": figures}), ""]
    lines += (f"{x['count']:>5}  {x['label'] or '':32}  {x['class']}" for x in listed)
    report(encoded.heading | figures | {"items": listed}, lines)
