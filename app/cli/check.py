"""likethese check"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from app.cli.options import DEVICE, only_collection, with_place
from app.cli.output import as_json, report
from app.settings import Settings

if TYPE_CHECKING:
    from app.maintenance.check import Report


@click.command("check")
@click.option("--repair/--no-repair", default=True, help="Repair what is found (the default).")
@only_collection("Check only this one.")
@with_place(DEVICE)
@as_json
def command(settings: Settings, repair: bool, only: str | None) -> None:
    """Find and repair drift between the database, the stored files and the index.

    It fails if a problem remains. An original that belongs to no image is moved to the folder
    `unlisted` in its collection's folder. A server may keep running.
    """
    from app.runtime import Runtime

    with closing(Runtime(settings, create=False)) as runtime:
        found = runtime.collections.check(only, repair=repair)
    report(asdict(found), _lines(found))
    if remaining := [problem for problem in found.problems if not problem.repaired]:
        raise click.ClickException(f"{len(remaining):,} not repaired; first, {remaining[0].what}.")


def _lines(found: "Report") -> Iterator[str]:
    for problem in found.problems:
        state = "repaired" if problem.repaired else "found"
        yield f"{state}: {problem.what}. {problem.advice or ''}".strip()
    if found.unreachable:
        yield f"{found.unreachable:,} files in folders are missing or changed; their images stay"
    yield f"{found.images:,} images checked, {len(found.problems):,} problems"
