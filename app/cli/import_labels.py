"""likethese import-labels"""

from collections.abc import Iterator
from functools import partial as with_options
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli import label_options
from app.cli.options import UserPath, with_settings
from app.cli.output import as_json, report
from app.settings import Settings

if TYPE_CHECKING:
    from app.annotations.report import ImportedLabels

_SHOWN = 20


@click.command("import-labels")
@click.argument("path", type=UserPath(exists=True))
@label_options.by()
@click.option("--partial", is_flag=True, help="The pictures may show more than their labels say.")
@click.option("--overwrite", is_flag=True, help="Where marks or values conflict, the labels win.")
@with_settings()
@as_json
def command(settings: Settings, path: Path, by: str | None, partial: bool, overwrite: bool) -> None:
    """Import COCO, YOLO, VOC, CSV or class folders, for pictures that have been added.

    PATH is a file, a folder or a zip. Each class becomes a concept, or with --by a value of that
    key. A second run changes nothing.
    """
    from pydantic import ValidationError
    from tqdm import tqdm

    from app.annotations.report import ImportOptions
    from app.annotations.source import open_source
    from app.keys import LOCAL_USER
    from app.runtime import open_collection

    try:
        options = ImportOptions(by=by, partial=partial, overwrite=overwrite)
    except ValidationError as error:
        raise click.UsageError(f"--by: {error.errors()[0]['msg']}.") from error
    progress = with_options(tqdm, desc="Teaching", unit=" classes", disable=None, delay=1)
    with open_source(path) as source, open_collection(settings) as collection:
        done = collection.label_importer.run(source, options, LOCAL_USER, progress)
    report(done.model_dump(), _lines(done))


def _lines(done: "ImportedLabels") -> Iterator[str]:
    for each in done.classes:
        counts = each.model_dump(include={"pictures", "boxes", "negatives", "guesses"})
        said = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        yield f"{each.name}: {said or 'nothing new'}"
    if done.splits:
        yield f"split: {', '.join(f'{count:,} {side}' for side, count in done.splits.items())}"
    for kind, count in done.counts.items():
        word = {"conflicts": "conflict", "warnings": "warning"}.get(kind, kind)
        yield from (f"{word}: {each.name}: {each.reason}" for each in getattr(done, kind)[:_SHOWN])
        if count > _SHOWN:
            yield f"{word}: {count - _SHOWN:,} more; --json names up to 1,000"
    troubles = "".join(f", {count:,} {kind}" for kind, count in done.counts.items())
    yield f"{done.matched:,} pictures matched in {done.format} labels{troubles}"
