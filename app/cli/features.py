"""likethese features"""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from app.cli import label_options
from app.cli.connection import Connection, with_api
from app.cli.label_options import FILES_AT_ONCE
from app.cli.options import DEVICE
from app.cli.output import as_json, report


@click.command("features")
@label_options.files
@click.option("--text", "texts", metavar="WORDS", multiple=True, help="Repeatable.")
@with_api(DEVICE)
@as_json
def command(api: Connection, files: Sequence[Path], texts: Sequence[str]) -> None:
    """Print the vector of each file, and then of each text, one to a line. Nothing is stored."""
    if not (files or texts):
        raise click.UsageError("Give some files, or --text.")
    items = []
    for at in range(0, len(files), FILES_AT_ONCE):
        some = [("files", file) for file in files[at : at + FILES_AT_ONCE]]
        items += api.post_form("features", some)["items"]
    for at in range(0, len(texts), FILES_AT_ONCE):
        items += api.post_form("features", [], texts=texts[at : at + FILES_AT_ONCE])["items"]
    report({"items": items}, (json.dumps(each["vector"]) for each in items))
