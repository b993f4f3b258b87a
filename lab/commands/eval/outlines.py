"""likethese eval outlines"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli import training_options
from app.cli.options import DEVICE
from app.cli.output import as_json, report
from lab.commands.eval.options import encode_objects, headline, table_lines

if TYPE_CHECKING:
    from lab.evaluation.boxed import Boxed


@click.command("outlines")
@click.argument("folder", type=training_options.FOLDER)
@click.argument("labels", type=training_options.FILE)
@click.option(
    "--pictures",
    type=click.IntRange(1),
    default=400,
    show_default=True,
    help="How many to outline; with --fit, for a thing of the usual frequency.",
)
@click.option(
    "--fit",
    type=training_options.NEW_FILE,
    help="Instead fit the networks, as in core/outlines/fitted.npz, and write them here.",
)
@training_options.seed_option
@DEVICE
@as_json
def command(folder: Path, labels: Path, pictures: int, fit: Path | None, seed: int) -> None:
    """Measure boxes and outlines against the boxes in LABELS, a file as for `eval objects`.

    A box is right if it overlaps a true one by half, and no better box has found that one.
    """
    from core.outlines.fitted import shipped
    from lab.evaluation.outline_fitting import fitted_to
    from lab.evaluation.outlines import costs, measure

    if fit:
        training_options.require_parent(fit)
        wordless = _boxed(folder, labels, features="dinov2", regions=24)
        fitted_to(_boxed(folder, labels), wordless, pictures, seed).save(fit)
        return
    boxed = _boxed(folder, labels)
    heading = {"images": min(pictures, len(boxed.paths)), "classes": len(boxed.things)}
    table, times = (
        measure(boxed, pictures, shipped(), seed),
        costs(boxed, shipped()),
    )
    lines = [headline(heading), *table_lines("asked by", table), *table_lines("cost", times)]
    report(heading | {"asked_by": table, "cost": times}, lines)


def _boxed(folder: Path, labels: Path, **options: Any) -> "Boxed":
    from core.errors import InputError
    from core.features.pretrained import PretrainedFeatures
    from core.features.sam import Sam
    from core.features.weights import models_folder
    from lab.evaluation.boxed import Boxed

    encoded, things = encode_objects(folder, labels, **options)
    if not all(boxes for thing in things for boxes in thing.boxes.values()):
        raise InputError(f"each row of {labels} needs a box: left, top, right and bottom")
    model = encoded.encoder.extractor
    assert isinstance(model, PretrainedFeatures)
    sam = Sam(models_folder(None))
    return Boxed(encoded.pictures, encoded.dataset.paths, model, sam, things, encoded.cropped)
