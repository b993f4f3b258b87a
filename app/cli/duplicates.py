"""likethese duplicates"""

from pathlib import Path

import click

from app import limits
from app.cli.connection import connect
from app.cli.export_options import export_option, format_of, place_option, save_export
from app.cli.options import as_json, with_settings
from app.cli.output import report, show_jobs
from app.settings import Settings


@click.command("duplicates")
@click.option("--filter", "wanted", metavar="JSON", help="A filter, as in the REST API.")
@export_option("Instead, write all but the spare copies")
@place_option
@with_settings()
@as_json
def command(
    settings: Settings, wanted: str | None, target: Path | None, place: bool | None, as_json: bool
) -> None:
    """List the groups of copies, the best of each first, by id, size and path.

    Nothing is deleted.
    """
    if target:
        kept = _export(settings, wanted, target, place)
        report({"exported": kept}, [f"{kept:,} images written to {target}"], as_json=as_json)
        return
    with connect(settings) as api:
        if api.get("duplicates", filter=wanted, limit=1)["waiting"]:
            from app.runtime import open_collection

            with open_collection(settings) as collection:
                show_jobs(collection.jobs.finish("copies"))
        page = api.get("duplicates", filter=wanted, limit=limits.PAGE_SIZE)
        groups, imported = page["items"], page["without_pixels"]
        while cursor := page["next_cursor"]:
            page = api.get("duplicates", filter=wanted, limit=limits.PAGE_SIZE, cursor=cursor)
            groups += page["items"]
    lines = []
    for group in groups:
        for image in group["images"]:
            size = f"{image['width']}x{image['height']}"
            lines.append(
                f"{image['id']:>9} {size:>11}  {next(iter(image['paths']), image['name'])}"
            )
        more = len(group["ids"]) - len(group["images"])
        lines += [f"and {more:,} more", ""] if more else [""]
    spare = sum(len(group["ids"]) - 1 for group in groups)
    lines.append(f"{len(groups):,} groups, with {spare:,} spare copies")
    if imported:
        lines.append(f"{imported:,} imported codes have no pixels, and were not compared")
    report({"items": groups, "without_pixels": imported}, lines, as_json=as_json)


def _export(settings: Settings, wanted: str | None, target: Path, place: bool | None) -> int:
    """Returns how many images were written."""
    from app.api.forms import parse_filter
    from app.runtime import open_collection

    chosen = parse_filter(wanted)
    file_format = format_of(target)
    with open_collection(settings) as collection:
        show_jobs(collection.jobs.finish("copies"))
        kept = collection.duplicates.one_of_each(chosen)
        save_export(
            collection.exports.stream(dict.fromkeys(kept), file_format, place=place), target
        )
    return len(kept)
