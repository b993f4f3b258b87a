"""likethese mistakes"""

from typing import Any

import click

from app import limits
from app.cli import label_options
from app.cli.connection import Connection, with_api
from app.cli.label_options import shown
from app.cli.options import FILTER
from app.cli.output import as_json, report, show_jobs


@click.command("mistakes")
@label_options.by_or_concept
@FILTER
@click.option(
    "--limit",
    type=click.IntRange(1, limits.PAGE_SIZE),
    default=100,
    show_default=True,
    help="How many.",
)
@with_api()
@as_json
def command(api: Connection, **asked: Any) -> None:
    """List the labels that are probably wrong: probability, id, label, suggestion and name.

    `likethese label` keeps or corrects one.
    """
    if any(job["kind"] == "copies" and job["waiting"] for job in api.get("jobs")["items"]):
        from app.runtime import open_collection

        with open_collection(api.settings) as collection:
            show_jobs(collection.jobs.finish("copies"))
    found = api.get("mistakes", **asked)
    lines = [
        f"{each['probability']:.3f} {each['id']:>9}  {shown(each['label'])} -> "
        f"{shown(each['suggested'])}  {each['name']}"
        for each in found["items"]
    ]
    report(found, [*lines, f"{len(lines):,} listed, of {found['labelled']:,} labels"])
