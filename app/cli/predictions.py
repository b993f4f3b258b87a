"""likethese predictions"""

from typing import Any

import click

from app.cli import label_options
from app.cli.connection import Connection, with_api
from app.cli.label_options import shown
from app.cli.options import FILTER
from app.cli.output import as_json, report
from app.cli.query_options import min_probability


@click.command("predictions")
@label_options.by(required=True)
@FILTER
@min_probability("List only the pictures that are this likely; by default 0.5.")
@click.option("--accept", is_flag=True, help="Also give each listed picture its class.")
@with_api()
@as_json
def command(api: Connection, accept: bool, **asked: Any) -> None:
    """List the likely class of each picture that has none: probability, id, class and name."""
    pages = [api.get("predictions", **asked)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(api.get("predictions", cursor=cursor, **asked))
    items, unlabelled = [each for page in pages for each in page["items"]], pages[0]["unlabelled"]
    lines = [
        f"{image['probability']:.3f} {image['id']:>9}  {shown(each['label'])}  {image['name']}"
        for each in items
        for image in each["images"]
    ]
    for each in items if accept else ():
        given = {"ids": [image["id"] for image in each["images"]], "label": each["label"]}
        api.post("labels", given | {"by": asked["by"], "overwrite": False})
    done = "were labelled" if accept else "have a likely class"
    lines.append(f"{len(lines):,} of {unlabelled:,} unlabelled images {done}")
    report({"items": items, "unlabelled": unlabelled}, lines)
