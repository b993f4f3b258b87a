"""likethese sidecars"""

import sys
from typing import Any

import click

from app.cli.options import FILTER, with_settings
from app.cli.output import as_json, report
from app.settings import Settings


@click.command("sidecars")
@click.option("--dry-run", is_flag=True, help="Only say what would be written.")
@FILTER
@click.option(
    "--naming",
    type=click.Choice(["auto", "full", "stem"]),
    default="auto",
    show_default=True,
    help="full is IMG.CR2.xmp, as digiKam has it; stem is IMG.xmp, as Lightroom has it. "
    "auto is the stem for RAW files, and otherwise what is there or the full name.",
)
@click.option(
    "--rewrite", is_flag=True, help="Write again the keywords that other programs have taken out."
)
@with_settings()
@as_json
def command(
    settings: Settings, dry_run: bool, filter: str | None, naming: Any, rewrite: bool
) -> None:
    """Write tags, concepts, captions, ratings and dates in XMP sidecars beside the originals.

    A sidecar keeps all that it had, except what this collection wrote and no longer says.
    Originals are never changed. The exit status is 1 if any file had to be skipped.
    """
    from app.api.forms import parse_filter
    from app.runtime import open_collection

    with open_collection(settings) as collection:
        ids = collection.listing.ids(collection.current.view(), parse_filter(filter)).tolist()
        done = collection.exports.write_sidecars(ids, naming, dry_run=dry_run, rewrite=rewrite)
    created, updated = ("to create", "to update") if dry_run else ("created", "updated")
    lines = [
        *(f"{created}: {path}" for path in done.created),
        *(f"{updated}: {path}" for path in done.updated),
        *(f"skipped: {each.path}: {each.reason}" for each in done.skipped),
        f"{len(done.created):,} {created}, {len(done.updated):,} {updated}, "
        f"{done.unchanged:,} unchanged, {len(done.skipped):,} skipped",
    ]
    if done.without_files:
        lines.append(f"{done.without_files:,} images lie in no folder; export those as xmp")
    report(done.model_dump(), lines)
    sys.exit(bool(done.skipped))
