"""What import-codes and import-vectors share."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli.options import UserPath
from app.cli.output import printable, report, wants_json
from app.settings import Settings

if TYPE_CHECKING:
    from app.ingestion.sources.vectors.arrays import ArrayFile
    from app.ingestion.sources.vectors.imports import Tally

_FAILURES_IN_JSON = 1000

with_manifest = click.option(
    "--manifest",
    type=UserPath(exists=True, dir_okay=False),
    help="CSV, JSON Lines, Parquet or .xlsx with a row for each of FILE's: path, name, "
    "external_id, tags, and other columns as metadata. By default, FILE's own other columns.",
)
_TYPES = ("text", "number", "decimal-point", "decimal-comma", "day-first", "month-first")


def _types(_context: click.Context, _option: click.Parameter, given: tuple[str]) -> dict[str, str]:
    types = dict(each.rpartition("=")[::2] for each in given)
    if "" in types or not set(types.values()) <= set(_TYPES):
        raise click.BadParameter(f"write COLUMN=TYPE, with one of {', '.join(_TYPES)}.")
    return types


with_types = click.option(
    "--type",
    "types",
    multiple=True,
    metavar="COLUMN=TYPE",
    callback=_types,
    help=f"How to read a column of the manifest: {', '.join(_TYPES)}. Repeatable.",
)
_FIELDS = (
    *("path", "name", "external_id", "tags", "caption", "rating", "taken_at"),
    *("place", "latitude", "longitude", "vector"),
)


def _columns(
    _context: click.Context, _option: click.Parameter, given: tuple[str]
) -> dict[str, str]:
    columns = dict(each.partition("=")[::2] for each in given)
    if "" in columns.values() or not set(columns) <= set(_FIELDS):
        raise click.BadParameter(f"write FIELD=COLUMN, with one of {', '.join(_FIELDS)}.")
    return columns


with_columns = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=COLUMN",
    callback=_columns,
    help=f"The column that holds one of these: {', '.join(_FIELDS)}. Repeatable.",
)
again = click.option(
    "--again", is_flag=True, help="Also go over the rows that this very import has done before."
)


def run_import(
    settings: Settings,
    file: "ArrayFile",
    manifest: Path | None,
    what: str,
    facts: dict[str, Any],
    *,
    types: dict[str, str],
    columns: dict[str, str],
    again: bool,
) -> None:
    from tqdm import tqdm

    from app.ingestion.sources.manifests.manifest import Manifest
    from app.ingestion.sources.vectors.imports import Import
    from app.runtime import open_collection

    listed, table = None, None if manifest else file.table()
    if manifest or table:
        listed = Manifest(manifest or file.path, types=types, columns=columns, table=table)
    elif types or columns:
        raise click.UsageError("--type and --column are for the columns of a --manifest.")
    job = Import(file, listed, again=again)
    tally, failures = job.tally, list[dict[str, Any]]()
    with (
        open_collection(settings, create=True) as collection,
        tqdm(desc="Importing", total=file.rows, unit=" rows", disable=None) as progress,
    ):
        for _ in collection.run_import(job):
            progress.update(tally.done - progress.n)
            for failure in tally.latest_failures:
                if not wants_json():
                    progress.write(printable(f"failed: {failure}"))
                if len(failures) < _FAILURES_IN_JSON:
                    failures.append(failure._asdict())
    warnings = list(job.manifest.warnings) if job.manifest else []
    if tally.without_picture:
        warnings.append(
            f"{tally.without_picture:,} rows can be searched but not shown, as their paths lead "
            f"to no picture. The first is on {tally.first_without_picture}."
        )
    data = {"added": tally.added, "already_imported": tally.already_imported} | facts
    if listed or tally.failed or tally.replaced:
        data |= {"replaced": tally.replaced, "failed": tally.failed}
        data |= {"failures": failures, "warnings": warnings}
    report(data, _lines(tally, what, warnings))
    if failures and tally.failed == file.rows:
        raise click.ClickException(f"No row could be imported. The first: {failures[0]['reason']}.")


def _lines(tally: "Tally", what: str, warnings: list[str]) -> Iterator[str]:
    yield from (f"warning: {warning}" for warning in warnings)
    others = {
        "replaced": tally.replaced,
        "were imported earlier": tally.already_imported,
        "failed": tally.failed,
    }
    counts = (f"{count:,} {words}" for words, count in others.items() if count)
    yield "; ".join([f"{tally.added:,} {what} added", *counts])
