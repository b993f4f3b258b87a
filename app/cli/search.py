"""likethese search"""

from functools import partial
from io import FileIO
from pathlib import Path

import click

from app import limits
from app.cli.options import DEVICE, UserPath, as_json, with_settings
from app.cli.output import report
from app.settings import Settings

_FILE_LISTS = ("--like", "--unlike")


class _WithFileLists(click.Command):
    """Lets `--like` and `--unlike` take several files, as a shell's `*.jpg` gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option in _FILE_LISTS and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)


_EXAMPLE = UserPath(exists=True, dir_okay=False)


@click.command("search", cls=_WithFileLists)
@click.option("--like", multiple=True, type=_EXAMPLE, metavar="FILE...", help="What to find.")
@click.option("--unlike", multiple=True, type=_EXAMPLE, metavar="FILE...", help="What not to.")
@click.option("--text", metavar="WORDS", help="What to find, in words; needs siglip2 features.")
@click.option("--filter", "wanted", metavar="JSON", help="A filter, as in the REST API.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@with_settings(DEVICE)
@as_json
def command(
    settings: Settings,
    like: tuple[Path, ...],
    unlike: tuple[Path, ...],
    text: str | None,
    wanted: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """Rank the collection by example files, words or both, and print score, id and path."""
    from app.api.forms import parse_filter
    from app.keys import LOCAL_USER
    from app.runtime import open_collection
    from app.search.pages import Paging
    from app.search.question import Asked, ExampleFile
    from app.storage.database import in_chunks

    files = [
        ExampleFile(str(path), partial(FileIO, path), positive)
        for paths, positive in ((like, True), (unlike, False))
        for path in paths
    ]
    asked = Asked(files=files, text=text and text.strip(), filter=parse_filter(wanted))
    with open_collection(settings) as collection:
        found = collection.searcher.search(collection.question(asked), LOCAL_USER, Paging(limit))
        places = {
            image.id: image.paths[0]
            for ids in in_chunks([result.id for result in found.results], limits.PAGE_SIZE)
            for image in collection.catalog.describe(ids)
            if image.paths
        }
    data = found.model_dump(mode="json")
    for result in data["results"]:
        result["path"] = places.get(result["id"])
    lines = (f"{r.score:8.3f} {r.id:>9}  {places.get(r.id, r.name)}" for r in found.results)
    report(data, lines, as_json=as_json)
