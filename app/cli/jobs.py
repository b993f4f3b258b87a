"""likethese jobs"""

import click

from app.cli.connection import connect
from app.cli.options import as_json, with_settings
from app.cli.output import report
from app.settings import Settings


@click.command("jobs")
@with_settings()
@as_json
def command(settings: Settings, as_json: bool) -> None:
    """Show how many pictures wait for each kind of background work, which a server does."""
    with connect(settings) as api:
        jobs = api.get("jobs")
    lines = (
        f"{job['kind']}: {job['waiting']:,} waiting, {job['done']:,} done" for job in jobs["items"]
    )
    report(jobs, lines, as_json=as_json)
