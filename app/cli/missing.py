"""likethese missing"""

import click

from app import limits
from app.cli.options import as_json, with_settings
from app.cli.output import report
from app.settings import Settings


@click.command("missing")
@click.option("--forget", is_flag=True, help="Delete them, with their tags, metadata and marks.")
@with_settings()
@as_json
def command(settings: Settings, forget: bool, as_json: bool) -> None:
    """List the pictures whose files are all gone, by id and last path.

    They are out of results and counts, and come back as they were when their file does.
    """
    from app.runtime import open_collection

    with open_collection(settings) as collection:
        if forget:
            count = collection.catalog.forget_missing()
            report({"forgotten": count}, [f"{count:,} missing pictures forgotten"], as_json=as_json)
            return
        page = collection.catalog.missing(limit=limits.PAGE_SIZE)
        found = page.items
        while page.next_cursor:
            page = collection.catalog.missing(after=int(page.next_cursor), limit=limits.PAGE_SIZE)
            found += page.items
    lines = (f"{image.id:>9}  {next(iter(image.paths), image.name)}" for image in found)
    report([image.model_dump(mode="json") for image in found], lines, as_json=as_json)
