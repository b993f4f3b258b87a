"""likethese search"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from app import limits
from app.cli.connection import connect
from app.cli.options import DEVICE, as_json, with_settings
from app.cli.output import report
from app.cli.query_options import WithFileLists, examples, query_options, result_lines, with_paths
from app.settings import Settings


@click.command("search", cls=WithFileLists)
@query_options
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@with_settings(DEVICE)
@as_json
def command(
    settings: Settings,
    like: Sequence[Path],
    unlike: Sequence[Path],
    limit: int,
    as_json: bool,
    **query: Any,
) -> None:
    """Rank the collection by example files, words or both, and print score, id and path."""
    files, offset = examples(like, unlike), 0
    results: list[dict[str, Any]] = []
    with connect(settings) as api:
        while offset is not None and len(results) < limit:
            size = min(limit - len(results), limits.PAGE_SIZE)
            found = api.post_form("search/upload", files, limit=size, offset=offset, **query)
            results += with_paths(api, found["results"])
            offset = found["next_offset"]
    report(found | {"results": results}, result_lines(results), as_json=as_json)
