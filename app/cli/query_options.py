"""What the commands that search share: how a query is given, and how results are printed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app import limits
from app.cli.options import UserPath

if TYPE_CHECKING:
    from app.collection.collection import Collection
    from app.search.question import Asked
    from app.search.records import Result

_FILE_LISTS = ("--like", "--unlike")
_FILES: dict[str, Any] = {
    "multiple": True,
    "type": UserPath(exists=True, dir_okay=False),
    "metavar": "FILE...",
}
_OPTIONS = (
    click.option("--like", help="What to find.", **_FILES),
    click.option("--unlike", help="What not to.", **_FILES),
    click.option("--text", metavar="WORDS", help="What to find, in words; needs siglip2 features."),
    click.option("--without", metavar="WORDS", help="What to avoid, likewise."),
    click.option("--filter", "wanted", metavar="JSON", help="A filter, as in the REST API."),
)


def query_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


class WithFileLists(click.Command):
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


def asked(
    like: Sequence[Path],
    unlike: Sequence[Path],
    text: str | None,
    without: str | None,
    wanted: str | None,
    positives: Sequence[int] = (),
) -> "Asked":
    from app.api.forms import parse_filter, parse_words
    from app.search.question import Asked, ExampleFile

    files = [
        ExampleFile(str(path), partial(FileIO, path), positive)
        for paths, positive in ((like, True), (unlike, False))
        for path in paths
    ]
    text, without = parse_words("text", text), parse_words("without", without)
    return Asked(positives, files=files, text=text, without=without, filter=parse_filter(wanted))


def with_paths(collection: "Collection", results: Sequence["Result"]) -> list[dict[str, Any]]:
    from app.storage.database import in_chunks

    places = {
        image.id: image.paths[0]
        for ids in in_chunks([result.id for result in results], limits.PAGE_SIZE)
        for image in collection.catalog.describe(ids)
        if image.paths
    }
    return [each.model_dump(mode="json") | {"path": places.get(each.id)} for each in results]


def result_lines(results: Sequence[dict[str, Any]]) -> Iterator[str]:
    return (f"{r['score']:8.3f} {r['id']:>9}  {r['path'] or r['name']}" for r in results)
