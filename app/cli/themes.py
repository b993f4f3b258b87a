"""likethese themes"""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from app import limits
from app.cli.connection import Connection, connect
from app.cli.export_options import export_option, format_of, place_option, save_export
from app.cli.options import as_json, with_settings
from app.cli.output import report
from app.settings import Settings


@click.command("themes")
@click.option("--filter", "wanted", metavar="JSON", help="A filter, as in the REST API.")
@click.option("--limit", type=click.IntRange(1), default=24, show_default=True, help="How many.")
@click.option(
    "--open",
    "chosen",
    metavar="THEME",
    help="Instead, list all the pictures of one theme. Give its name, its place in the list "
    "from 1, or its id from --json.",
)
@export_option("With --open, write them")
@place_option
@with_settings()
@as_json
def command(
    settings: Settings,
    wanted: str | None,
    limit: int,
    chosen: str | None,
    target: Path | None,
    place: bool | None,
    as_json: bool,
) -> None:
    """List what the collection holds: each theme's count, name, and the ids of its examples."""
    if target and chosen is None:
        raise click.UsageError("Say with --open which theme to export.")
    with connect(settings) as api:
        if chosen is None:
            found = api.get("themes", filter=wanted, limit=min(limit, limits.PAGE_SIZE))
            report(found, _lines(found["items"]), as_json=as_json)
            return
        own = json.dumps(_theme(api, chosen, wanted)["filter"])
        if target is None:
            images = _images(api, own)
            lines = (f"{x['id']:>9}  {next(iter(x['paths']), x['name'])}" for x in images)
            report(images, lines, as_json=as_json)
            return
    count = _export(settings, own, target, place)
    report({"exported": count}, [f"{count:,} images written to {target}"], as_json=as_json)


def _lines(themes: list[dict[str, Any]]) -> list[str]:
    width = max((len(theme["label"] or "") for theme in themes), default=0)
    return [
        f"{theme['count']:>9,}  {theme['label'] or '':{width}}  {' '.join(map(str, theme['ids']))}"
        for theme in themes
    ]


def _theme(api: Connection, chosen: str, wanted: str | None) -> Any:
    if "~" in chosen:
        return api.get(f"themes/{quote(chosen, safe='')}", filter=wanted)
    themes = api.get("themes", filter=wanted, limit=limits.PAGE_SIZE)["items"]
    for place, theme in enumerate(themes, 1):
        if chosen.strip().casefold() in (str(place), theme["label"] and theme["label"].casefold()):
            return theme
    raise click.ClickException(f"None of the {len(themes)} themes is {chosen!r}.")


def _images(api: Connection, wanted: str) -> list[dict[str, Any]]:
    page = api.get("images", filter=wanted, limit=limits.PAGE_SIZE)
    images: list[dict[str, Any]] = page["items"]
    while cursor := page["next_cursor"]:
        page = api.get("images", filter=wanted, limit=limits.PAGE_SIZE, cursor=cursor)
        images += page["items"]
    return images


def _export(settings: Settings, wanted: str, target: Path, place: bool | None) -> int:
    """Returns how many images were written, which may be more than one request can name."""
    from app.api.forms import parse_filter
    from app.runtime import open_collection

    file_format = format_of(target)
    with open_collection(settings) as collection:
        ids = collection.listing.ids(collection.current.view(), parse_filter(wanted)).tolist()
        save_export(collection.exports.stream(dict.fromkeys(ids), file_format, place=place), target)
    return len(ids)
