"""likethese search"""

from typing import Any

import click

from app.cli.options import DEVICE, as_json, with_settings
from app.cli.output import report
from app.cli.query_options import WithFileLists, asked, query_options, result_lines, with_paths
from app.settings import Settings


@click.command("search", cls=WithFileLists)
@query_options
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@with_settings(DEVICE)
@as_json
def command(settings: Settings, limit: int, as_json: bool, **query: Any) -> None:
    """Rank the collection by example files, words or both, and print score, id and path."""
    from app.keys import LOCAL_USER
    from app.runtime import open_collection
    from app.search.pages import Paging

    wanted = asked(**query)
    with open_collection(settings) as collection:
        found = collection.searcher.search(collection.question(wanted), LOCAL_USER, Paging(limit))
        results = with_paths(collection, found.results)
    data = found.model_dump(mode="json") | {"results": results}
    report(data, result_lines(results), as_json=as_json)
