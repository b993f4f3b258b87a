"""likethese add"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.options import ENCODING, EXCLUDE, RAY, UserPath, as_json, with_settings
from app.cli.output import report
from app.settings import Settings

if TYPE_CHECKING:
    from app.ingestion.records import Progress


@click.command("add")
@click.argument("paths", nargs=-1, required=True, type=UserPath(exists=True, readable=False))
@with_settings(*ENCODING, EXCLUDE, RAY)
@as_json
def command(settings: Settings, paths: tuple[Path, ...], as_json: bool) -> None:
    """Index files and folders, which stay where they are.

    Run it again to resume. It fails only if some files failed and none is in the collection.
    """
    from tqdm import tqdm

    from app.runtime import open_collection

    def show(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    with (
        open_collection(settings, create=True) as collection,
        tqdm(desc="Indexing", unit=" files", disable=None) as bar,
    ):
        done = collection.add(list(paths), show)
    report(
        done.model_dump(exclude={"active", "found", "removed", "missing_folders"}),
        _lines(done),
        as_json=as_json,
    )
    if done.failed and not (done.added or done.duplicate or done.updated or done.unchanged):
        first = done.failures[0]
        raise click.ClickException(f"Nothing could be added. {first.name}: {first.reason}")


def _lines(done: "Progress") -> Iterator[str]:
    for trouble in done.warnings:
        yield f"warning: {trouble.name}: {trouble.reason}"
    for trouble in done.failures:
        yield f"failed: {trouble.name}: {trouble.reason}"
    why = ", ".join(f"{count:,} {reason}" for reason, count in sorted(done.skipped_because.items()))
    updated = f"{done.updated:,} updated, " if done.updated else ""
    yield (
        f"{done.added:,} added, {updated}"
        f"{done.duplicate:,} duplicate, {done.unchanged:,} unchanged, "
        f"{done.skipped:,} skipped{f' ({why})' if why else ''}, {done.failed:,} failed"
    )
