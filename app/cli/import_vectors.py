"""likethese import-vectors"""

from pathlib import Path
from typing import Any

import click

from app.cli.import_options import again, run_import, with_columns, with_manifest, with_types
from app.cli.options import UserPath, with_settings
from app.cli.output import as_json
from app.settings import Settings


@click.command("import-vectors")
@click.argument("file", type=UserPath(exists=True))
@with_manifest
@with_types
@with_columns
@again
@with_settings()
@as_json
def command(settings: Settings, file: Path, manifest: Path | None, **options: Any) -> None:
    """Load your own embeddings: a .npy, .npz or Parquet file, or a folder of such shards.

    Run it again to resume; no row is added twice. A row whose external_id is known replaces that
    record. A bad row is named and passed over.
    """
    from app.ingestion.sources.vectors.arrays import VectorFile

    vectors = VectorFile(file, options["columns"].pop("vector", None))
    what, facts = f"vectors of {vectors.width:,} numbers", {"width": vectors.width}
    run_import(settings, vectors, manifest, what, facts, **options)
