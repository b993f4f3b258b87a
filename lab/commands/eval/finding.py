"""likethese eval finding"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli import training_options
from app.cli.options import UserPath
from app.cli.output import report
from lab.commands.eval.options import (
    encode_folder,
    encode_objects,
    half_option,
    headline,
    model_options,
    table_lines,
)

if TYPE_CHECKING:
    from lab.evaluation.labelled import Labelled
    from lab.evaluation.things import Thing


@click.command("finding")
@click.argument("source", type=UserPath(exists=True))
@click.option("--labels", type=training_options.FILE, help="As for `eval objects`.")
@click.option("--words", is_flag=True, help="Start from each class's name, not five examples.")
@half_option
@click.option("--concepts", type=click.IntRange(1), help="Seek only the first classes of the half.")
@click.option(
    "--size",
    type=click.IntRange(1, 20_000_000),
    help="Fill an .npz up to so many codes, with synthetic ones of the classes not sought.",
)
@click.option("--plot", type=training_options.NEW_FILE, help="Draw how true the probabilities are.")
@model_options
def command(
    source: Path,
    labels: Path | None,
    words: bool,
    half: slice,
    concepts: int | None,
    size: int | None,
    plot: Path | None,
    seed: int,
    **model: Any,
) -> None:
    """Measure the matches, their probabilities and the audit, with a simulated user.

    SOURCE holds class folders or the pictures of --labels, or is an .npz file of `codes` and
    their `labels`. The user judges the suggestions, ten at a time.

    \b
    none         the share of sessions with no match
    probability  of the pictures with about that probability, the share that is right
    held         the share of audits whose 90% interval held the truth, after 100 judgements
    done         the share that the audit accepted within 300, how many truly, and after how many
    """
    from core.errors import InputError
    from core.extras import require
    from lab.evaluation.finding import EXAMPLES, absent, measure, save_plot
    from lab.evaluation.sources import absent_things

    if plot:
        require("matplotlib", "plots")
        training_options.require_parent(plot)
    missing: list[Thing] = []
    if source.is_dir():
        if size:
            raise click.UsageError("--size needs an .npz file.")
        if labels:
            encoded, things = encode_objects(source, labels, **model)
        else:
            encoded = encode_folder(EXAMPLES + 1, source, None, None, **model)
            things = encoded.things()
        pictures = encoded.pictures
        things = [each for each in things[half] if len(each.ids) > EXAMPLES][:concepts]
        missing = encoded.with_words(absent_things()[1::2]) if words else []
    else:
        pictures, things = _from_codes(source, half, concepts, size or 0, model["tune"])
    if not things:
        raise InputError(f"no class in that half has more than {EXAMPLES} pictures")
    if words and things[0].words is None:
        raise InputError("--words needs features that understand text, such as siglip2")
    heading = {"images": len(pictures.labels), "concepts": len(things)}
    tables = measure(pictures, things, seed, by_words=words)
    if missing:
        tables["matches"] |= absent(pictures, missing)
    if plot:
        save_plot(tables["probability"], headline(heading), plot)
    lines = [line for name, table in tables.items() for line in table_lines(name, table)]
    report(heading | tables, [headline(heading), *lines])


def _from_codes(
    file: Path, half: slice, concepts: int | None, size: int, tune: list[str]
) -> tuple["Labelled", list["Thing"]]:
    import numpy as np

    from core.errors import InputError
    from core.query.engine import warm_up
    from core.query.tuning import parse_tuning
    from index.local import LocalIndex
    from lab.bench.codes import RealCodes, RealisticCodes, chunks
    from lab.evaluation.finding import EXAMPLES
    from lab.evaluation.labelled import Labelled
    from lab.evaluation.things import Thing

    real = RealCodes(file)
    codes, labels = real.codes, real.labels
    sought = [n for n, rows in enumerate(real.classes) if len(rows) > EXAMPLES][half][:concepts]
    things = [Thing(str(label), real.classes[label] + 1) for label in sought]
    if size > len(codes):
        real.classes = [rows for label, rows in enumerate(real.classes) if label not in sought]
        if not real.classes:
            raise InputError("--size needs some classes that are not sought; give --concepts")
        made = (part for _, part in chunks(RealisticCodes(real), len(codes), size))
        codes = np.concatenate([codes, *made])
        labels = np.pad(labels, (0, size - len(labels)), constant_values=-1)
    warm_up()
    return Labelled(labels, codes, real.bits, LocalIndex, tuning=parse_tuning(tune)), things
