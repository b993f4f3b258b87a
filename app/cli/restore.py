"""likethese restore"""

from pathlib import Path

import click

from app.cli.options import UserPath, as_json, with_settings
from app.cli.output import report_copy
from app.settings import Settings


@click.command("restore")
@click.argument("file", type=UserPath(exists=True, dir_okay=False))
@click.option(
    "--keep-keys",
    is_flag=True,
    help="Let the backup's keys work at once, even any that were revoked after it was made.",
)
@with_settings()
@as_json
def command(settings: Settings, file: Path, keep_keys: bool, as_json: bool) -> None:
    """Bring a backup back, into an empty collection.

    Its keys come back suspended, since a backup cannot know which were revoked later.
    """
    from app.maintenance.archive import restore

    report_copy(restore(file, settings, keep_keys=keep_keys), "restored", as_json=as_json)
