"""likethese export-vectors"""

from pathlib import Path

import click

from app.cli.export_options import check_destination
from app.cli.options import UserPath, with_settings
from app.cli.output import as_json, report
from app.settings import Settings


@click.command("export-vectors")
@click.argument("file", type=UserPath(dir_okay=False))
@click.option(
    "--manifest",
    type=UserPath(dir_okay=False),
    help="Where to say what each row is: CSV if it ends in .csv, and otherwise JSON Lines.",
    show_default="FILE, ending in .jsonl",
)
@with_settings()
@as_json
def command(settings: Settings, file: Path, manifest: Path | None) -> None:
    """Write every picture's features as a .npy of float32, and a manifest of its rows.

    import-vectors reads both.
    """
    from app.exports.vectors import export_vectors
    from app.runtime import open_collection
    from core.durable import atomic_path

    manifest = manifest or file.with_suffix(".jsonl")
    if manifest.resolve() == file.resolve():
        raise click.UsageError("FILE and the manifest must be two files.")
    for out in (file, manifest):
        check_destination(out, "npy")
    with (
        open_collection(settings) as collection,
        atomic_path(file, mode=0o666) as partial_file,
        atomic_path(manifest, mode=0o666) as partial_manifest,
        partial_file.open("wb") as array,
        partial_manifest.open("wb") as table,
    ):
        as_csv = manifest.suffix.lower() == ".csv"
        rows, width = export_vectors(collection.current, array, table, as_csv=as_csv)
    report(
        {"vectors": rows, "width": width, "file": file, "manifest": manifest},
        [f"{rows:,} vectors of {width:,} numbers written to {file}, and their rows to {manifest}"],
    )
