"""likethese classify"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from app import limits
from app.cli import label_options
from app.cli.connection import Connection, with_api
from app.cli.label_options import FILES_AT_ONCE, shown
from app.cli.options import DEVICE
from app.cli.output import as_json, report


@click.command("classify")
@label_options.files
@click.option("--id", "ids", type=int, multiple=True, help="A stored picture. Repeatable.")
@label_options.by()
@click.option(
    "--limit",
    type=click.IntRange(1, limits.PAGE_SIZE),
    default=1,
    show_default=True,
    help="How many labels for each.",
)
@with_api(DEVICE)
@as_json
def command(api: Connection, files: Sequence[Path], ids: Sequence[int], **asked: Any) -> None:
    """Say which class, or without --by which saved concept, each picture shows.

    It prints probability, label and picture. Nothing is stored.
    """
    if not (files or ids):
        raise click.UsageError("Give some files, or --id.")
    items = []
    for at in range(0, len(files), FILES_AT_ONCE):
        some = [("files", file) for file in files[at : at + FILES_AT_ONCE]]
        items += api.post_form("classify", some, **asked)["items"]
    if ids:
        items += api.post_form("classify", [], ids=",".join(map(str, ids)), **asked)["items"]
    lines = (
        f"{label['probability']:.3f}  {shown(label['name'])}  {picture}"
        for picture, item in zip([*files, *ids], items, strict=True)
        for label in item["labels"]
    )
    report({"items": items}, lines)
