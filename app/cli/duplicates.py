"""likethese duplicates"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.connection import Connection, with_api
from app.cli.export_options import export_chosen, export_option
from app.cli.options import FILTER
from app.cli.output import as_json, image_line, report, show_jobs

if TYPE_CHECKING:
    from app.collection.collection import Collection
    from app.filter import Filter


@click.command("duplicates")
@FILTER
@export_option("Instead, write all but the spare copies")
@with_api()
@as_json
def command(api: Connection, filter: str | None, target: Path | None, place: bool | None) -> None:
    """List the groups of copies, the best of each first, by id, size and path.

    Nothing is deleted.
    """
    if target:
        export_chosen(api.settings, filter, target, place, _one_of_each)
        return
    first = api.get("duplicates", filter=filter, limit=1)
    if first["waiting"]:
        from app.runtime import open_collection

        with open_collection(api.settings) as collection:
            show_jobs(collection.jobs.finish("copies"))
    groups, imported, lines = api.items("duplicates", filter=filter), first["without_pixels"], []
    for group in groups:
        lines += [image_line(x, f" {x['width']}x{x['height']}".rjust(12)) for x in group["images"]]
        more = len(group["ids"]) - len(group["images"])
        lines += [f"and {more:,} more", ""] if more else [""]
    spare = sum(len(group["ids"]) - 1 for group in groups)
    lines.append(f"{len(groups):,} groups, with {spare:,} spare copies")
    if imported:
        lines.append(f"{imported:,} imported codes have no pixels, and were not compared")
    report({"items": groups, "without_pixels": imported}, lines)


def _one_of_each(collection: "Collection", wanted: "Filter | None") -> list[int]:
    show_jobs(collection.jobs.finish("copies"))
    return collection.duplicates.one_of_each(wanted)
