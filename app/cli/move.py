"""likethese move"""

from contextlib import closing
from pathlib import Path

import click

from app.cli.options import UserPath, only_collection, with_place
from app.cli.output import as_json, report_copy
from app.settings import Settings


@click.command("move")
@click.option("--to-database", metavar="URL", help="An empty PostgreSQL database.")
@click.option("--to-storage", metavar="URL", help="Object storage for originals and thumbnails.")
@click.option("--to-data", type=UserPath(file_okay=False), help="A folder, for SQLite.")
@only_collection("Copy only this one, and no keys.")
@with_place()
@as_json
def command(
    settings: Settings,
    to_database: str | None,
    to_storage: str | None,
    to_data: Path | None,
    only: str | None,
) -> None:
    """Copy every collection to another database and storage, keeping every id.

    Stop the server first: the old ones are left as they are, and later changes stay there.
    """
    from app.maintenance.archive import move
    from app.storage.store import Store

    if not (to_database or to_data):
        raise click.UsageError("Give --to-database URL or --to-data FOLDER.")
    destination = Settings(to_data or settings.data, to_database, to_storage)
    with closing(Store(settings, create=False)) as source, closing(Store(destination)) as target:
        report_copy(move(source, target, only), "copied")
