"""likethese eval finding"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli.evaluation_options import (
    encode_folder,
    half_option,
    headline,
    model_options,
    table_lines,
)
from app.cli.options import UserPath
from app.cli.output import report

if TYPE_CHECKING:
    from core.evaluation.labelled import Labelled


@click.command("finding")
@click.argument("source", type=UserPath(exists=True))
@half_option
@click.option("--concepts", type=click.IntRange(1), help="Seek only the first classes of the half.")
@click.option(
    "--size",
    type=click.IntRange(1, 20_000_000),
    help="Fill an .npz up to so many codes, with synthetic ones of the classes not sought.",
)
@model_options
def command(
    source: Path,
    half: slice,
    concepts: int | None,
    size: int | None,
    seed: int,
    as_json: bool,
    **model: Any,
) -> None:
    """Measure the matches and the audit, with a simulated user who starts from five examples.

    SOURCE holds class folders, or is an .npz file of `codes` and their `labels`.

    \b
    none   the share of sessions with no sure match
    held   the share of audits whose 90% interval held the truth
    """
    from core.evaluation.finding import EXAMPLES, measure

    if source.is_dir():
        if size:
            raise click.UsageError("--size needs an .npz file.")
        pictures = encode_folder(EXAMPLES + 1, source, None, None, **model).pictures
        labels = list(range(pictures.labels.max() + 1))[half][:concepts]
    else:
        pictures, labels = _from_codes(source, half, concepts, size or 0, model["tune"])
    heading = {"images": len(pictures.labels), "concepts": len(labels)}
    tables = measure(pictures, labels, seed)
    lines = [line for name, table in tables.items() for line in table_lines(name, table)]
    report(heading | tables, [headline(heading), *lines], as_json=as_json)


def _from_codes(
    file: Path, half: slice, concepts: int | None, size: int, tune: list[str]
) -> tuple["Labelled", list[int]]:
    import numpy as np

    from app.bench.codes import RealCodes, RealisticCodes, chunks
    from core.errors import InputError
    from core.evaluation.finding import EXAMPLES
    from core.evaluation.labelled import Labelled
    from core.query.engine import warm_up
    from core.query.tuning import parse_tuning
    from index.local import LocalIndex

    real = RealCodes(file)
    codes, labels = real.codes, np.full(len(real.codes), -1)
    for label, rows in enumerate(real.classes):
        labels[rows] = label
    sought = [n for n, rows in enumerate(real.classes) if len(rows) > EXAMPLES][half][:concepts]
    if not sought:
        raise InputError(f"{file} has no class of more than {EXAMPLES} codes in that half")
    if size > len(codes):
        real.classes = [rows for label, rows in enumerate(real.classes) if label not in sought]
        if not real.classes:
            raise InputError("--size needs some classes that are not sought; give --concepts")
        made = (part for _, part in chunks(RealisticCodes(real), len(codes), size))
        codes = np.concatenate([codes, *made])
        labels = np.pad(labels, (0, size - len(labels)), constant_values=-1)
    warm_up()
    return Labelled(labels, codes, real.bits, LocalIndex, tuning=parse_tuning(tune)), sought
