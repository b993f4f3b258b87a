"""likethese restore"""

from pathlib import Path

import click

from app.cli.options import UserPath, as_json, with_settings
from app.cli.output import report_copy
from app.settings import Settings


@click.command("restore")
@click.argument("file", type=UserPath(exists=True, dir_okay=False))
@with_settings()
@as_json
def command(settings: Settings, file: Path, as_json: bool) -> None:
    """Bring a backup back, into an empty collection."""
    from app.maintenance.archive import restore

    report_copy(restore(file, settings), "restored", as_json=as_json)
