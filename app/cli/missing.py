"""likethese missing"""

import click

from app.cli.connection import Connection, with_api
from app.cli.output import as_json, image_line, report


@click.command("missing")
@click.option("--forget", is_flag=True, help="Delete them, with their tags, metadata and marks.")
@with_api()
@as_json
def command(api: Connection, forget: bool) -> None:
    """List the pictures whose files are all gone, by id and last path.

    They are out of results and counts, and come back as they were when their file does.
    """
    if forget:
        count = api.get("missing", limit=1)["total"]
        api.delete("missing")
        report({"forgotten": count}, [f"{count:,} missing pictures forgotten"])
    else:
        images = api.items("missing")
        report(images, map(image_line, images))
