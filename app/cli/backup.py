"""likethese backup"""

from contextlib import closing
from pathlib import Path

import click

from app.cli.options import UserPath, only_collection, with_place
from app.cli.output import as_json, report_copy
from app.settings import Settings


@click.command("backup")
@click.argument("file", type=UserPath(dir_okay=False))
@only_collection("Save only this one, and no keys.")
@with_place()
@as_json
def command(settings: Settings, file: Path, only: str | None) -> None:
    """Save every collection, and the keys, in one file. A server may keep running.

    Uploads are included; the originals in indexed folders are not.
    """
    from app.maintenance.archive import backup
    from app.storage.store import Store

    with closing(Store(settings, create=False)) as store:
        report_copy(backup(store, file, only), f"saved in {file}")
