"""likethese label"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from app.cli import label_options
from app.cli.connection import Connection, with_api
from app.cli.label_options import shown
from app.cli.output import as_json, report


@click.command("label")
@click.argument("value")
@click.argument("ids", nargs=-1, type=int, required=True)
@label_options.by_or_concept
@with_api()
@as_json
def command(
    api: Connection, value: str, ids: Sequence[int], by: str | None, concept: str | None
) -> None:
    """Give pictures a class; or with --concept, mark them true or false.

    `likethese mistakes` no longer lists them, so give the label that one has to keep it.
    """
    label = _as_stored(api, by, value) if by else click.BOOL(value)
    api.post("labels", {"ids": ids, "by": by, "concept": concept, "label": label, "checked": True})
    report({"labelled": len(set(ids))}, [f"{len(set(ids)):,} images labelled {shown(label)}"])


def _as_stored(api: Connection, key: str, value: str) -> Any:
    """A number or a truth value where pictures have that class; otherwise the text."""
    with suppress(json.JSONDecodeError):
        if isinstance(meant := json.loads(value, parse_constant=str), int | float):
            wanted = json.dumps({"metadata": {key: meant}})
            for image in api.get("images", filter=wanted, limit=1)["items"]:
                return value if image["metadata"].get(key) == value else meant
    return value
