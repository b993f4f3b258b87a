"""likethese restore"""

from pathlib import Path

import click

from app.cli.options import UserPath, only_collection, with_place
from app.cli.output import as_json, report_copy
from app.settings import Settings


@click.command("restore")
@click.argument("file", type=UserPath(exists=True, dir_okay=False))
@click.option(
    "--keep-keys",
    is_flag=True,
    help="Let the backup's keys work at once, even any that were revoked after it was made.",
)
@only_collection(
    "Restore only this one, and no keys. A backup of one collection can take any name."
)
@with_place()
@as_json
def command(settings: Settings, file: Path, keep_keys: bool, only: str | None) -> None:
    """Bring a backup back, into an empty data folder or database.

    Its keys come back suspended, since a backup cannot know which were revoked later.
    """
    from app.maintenance.archive import restore

    report_copy(restore(file, settings, only, keep_keys=keep_keys), "restored")
