"""likethese search-batch"""

import io
import json
from pathlib import Path
from typing import Any

import click

from app.cli.connection import Connection, with_api
from app.cli.options import DEVICE, UserPath
from core.text import read_text

_AT_ONCE = 25  # So that a batch fits its limits even if each search is at its own.


@click.command("search-batch")
@click.argument("file", type=UserPath(exists=True, dir_okay=False))
@with_api(DEVICE)
def command(api: Connection, file: Path) -> None:
    """Run many searches. Each line of FILE is the JSON of one, as POST /v1/search takes it.

    It prints a line of JSON for each, with its reply or its problem, and fails if any did.
    """
    lines = enumerate(io.StringIO(read_text(file), newline=None), 1)
    searches, failed = [_search(line, number) for number, line in lines if line.strip()], 0
    if not searches:
        raise click.ClickException(f"{file} holds no search.")
    for at in range(0, len(searches), _AT_ONCE):
        for item in api.post("search/batch", {"searches": searches[at : at + _AT_ONCE]})["items"]:
            failed += "status" in item
            click.echo(json.dumps(item))
    if failed:
        raise click.ClickException(f"{failed:,} of the {len(searches):,} searches failed.")


def _search(line: str, number: int) -> Any:
    try:
        search = json.loads(line)
        json.dumps(search, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"Line {number:,} is not JSON: {error}") from error
    return search
