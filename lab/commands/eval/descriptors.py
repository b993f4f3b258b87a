"""`likethese eval descriptors`: compare descriptors on classes that they have not seen."""

from pathlib import Path
from typing import Any

import click

from app.cli import output
from app.cli import training_options as options
from app.cli.options import DEVICE
from app.cli.output import as_json
from app.cli.training_options import Several
from core.descriptors.layout import LAYOUTS, Layout
from core.descriptors.learners import FEWEST_PICTURES, METHODS, check_length
from core.errors import InputError
from core.extras import require

_COUNTS = Several(click.IntRange(1))


@click.command(context_settings={"show_default": True})
@click.argument("folders", type=options.FOLDER, nargs=-1, required=True)
@click.option("--basis", type=options.FOLDER, help="Class folders to learn the descriptors from.")
@click.option("--features", help="As for serve. [default: the descriptor's, or siglip2]")
@click.option(
    "--methods",
    type=Several(click.Choice(METHODS)),
    default=",".join(METHODS),
    help="What to learn from the basis.",
)
@click.option("--bits", type=_COUNTS, default="1024", help="Code lengths for each piece.")
@click.option(
    "--thresholds",
    type=Several(click.Choice(["median", "zero"])),
    default="median",
    help="For classemes and metaclass: median, zero.",
)
@click.option("--exclude", type=Several(click.STRING), default=(), help="Basis classes to omit.")
@click.option(
    "--descriptor", "files", type=options.FILE, multiple=True, help="Also test this; repeatable."
)
@click.option(
    "--encodings",
    type=Several(click.Choice(LAYOUTS)),
    help=f"Any of {', '.join(LAYOUTS)}. [default: a descriptor's own]",
)
@options.levels_option
@options.windows_option
@click.option("--examples", type=_COUNTS, default="5", help="Training pictures for each class.")
@click.option("--repeats", type=click.IntRange(1), default=3, help="Random splits to average.")
@options.per_class_option
@click.option("--plot", type=options.NEW_FILE, help="Draw the results in this PNG, SVG or PDF.")
@options.seed_option
@DEVICE
@as_json
def command(
    folders: tuple[Path, ...],
    basis: Path | None,
    features: str | None,
    methods: tuple[str, ...],
    bits: tuple[int, ...],
    thresholds: tuple[str, ...],
    exclude: tuple[str, ...],
    files: tuple[Path, ...],
    encodings: tuple[str, ...] | None,
    levels: int,
    windows: int,
    examples: tuple[int, ...],
    repeats: int,
    per_class: int | None,
    plot: Path | None,
    seed: int,
) -> None:
    """Compare descriptors by linear SVMs trained on a few examples from each of FOLDERS.

    A folder holds class folders, or pictures and a labels.csv with the columns file and label.
    Basis classes that are named like a tested class are left out. Lists are comma-separated.
    """
    from core.datasets import class_names, load_dataset
    from core.descriptors.descriptor import Descriptor
    from core.descriptors.encoder import Encoder
    from core.descriptors.learners.catalog import Learner
    from core.features.catalog import load_extractor, locate
    from lab.evaluation.comparison import Variant, compare, variants
    from lab.evaluation.transfer import load_task, overlapping

    if plot:
        require("matplotlib", "plots")
        options.require_parent(plot)
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"{plot} must end in .png, .svg or .pdf")
    given = {file: Descriptor.load(file) for file in files}
    if features is None and files:
        features = locate(given[files[0]].features, given[files[0]].fingerprint)
    extractor = load_extractor(features or "siglip2")
    for file, descriptor in given.items():
        if descriptor.fingerprint != extractor.fingerprint:
            raise InputError(f"{file} is for {descriptor.features} features, not {extractor.name}")
        Encoder(descriptor)  # Refuses one of the wrong width.
    tasks = [load_task(folder, examples=max(examples), per_class=per_class) for folder in folders]
    compared = [Variant("features", None, binary=False)]
    report: dict[str, Any] = {"features": extractor.name}
    if basis:
        options.require_classes(basis, exclude)
        tested = [name for task in tasks for name in task.classes]
        everything = class_names(basis)
        omitted = overlapping(everything, tested).union(exclude)
        if len(everything) - len(omitted) < 2:
            raise InputError(
                f"{basis} needs at least 2 classes that are not named like tested ones"
            )
        fewest = max(FEWEST_PICTURES[method] for method in methods)
        dataset = load_dataset(basis, min_per_class=fewest, exclude=omitted)
        for method in methods:
            check_length(method, max(bits), sum(extractor.channels), len(dataset.classes))
        learner = Learner.on(dataset, extractor, seed)
        compared += variants(learner, methods, sorted(bits), thresholds)
        report |= {"basis_classes": len(dataset.classes), "left_out": sorted(omitted)}
    chosen = [Layout.of(encoding, levels, windows) for encoding in encodings or ()]
    plan = {layout: list(compared) for layout in chosen or [Layout()]}
    for file, descriptor in given.items():
        for layout in chosen or [descriptor.layout]:
            plan.setdefault(layout, []).append(Variant(str(file), descriptor))
    rows = [
        row
        for task in tasks
        for layout, group in plan.items()
        for row in compare(
            group, extractor, task, layout, examples=sorted(examples), repeats=repeats, seed=seed
        )
    ]
    output.report({**report, "results": rows}, _table(report, rows))
    if plot:
        from lab.evaluation.comparison_plot import save_plot

        save_plot(rows, f"{Path(extractor.name).name} features", plot)


def _table(report: dict[str, Any], rows: list[dict[str, Any]]) -> list[str]:
    table: list[tuple[str, ...]] = [
        ("dataset", "descriptor", "encoding", "length", "examples", "accuracy", "mAP", "P@10")
    ]
    for row in rows:
        length = f"{row['length']} {'bits' if row['binary'] else 'floats'}"
        figures = (row["accuracy"], row["map"], row["precision"].get(10))
        shown = ("-" if figure is None else f"{figure:.3f}" for figure in figures)
        names = (row["dataset"], row["descriptor"], row["encoding"])
        table.append((*names, length, str(row["examples"] or "-"), *shown))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
    if report.get("left_out"):
        lines.append(f"Left out of the basis: {', '.join(report['left_out'])}")
    return lines
