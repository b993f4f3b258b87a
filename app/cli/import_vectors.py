"""likethese import-vectors"""

from pathlib import Path
from typing import Any

import click

from app.cli.import_options import again, run_import, with_manifest, with_types
from app.cli.options import UserPath, with_settings
from app.cli.output import as_json
from app.settings import Settings


@click.command("import-vectors")
@click.argument("file", type=UserPath(exists=True, dir_okay=False))
@with_manifest
@with_types
@again
@with_settings()
@as_json
def command(settings: Settings, file: Path, manifest: Path | None, **options: Any) -> None:
    """Load your own embeddings: a .npy of floats, with one row for each picture.

    Run it again to resume; no row is added twice. A row whose external_id is known replaces that
    record. A bad row is named and passed over.
    """
    from app.ingestion.sources.vectors.arrays import VectorFile

    vectors = VectorFile(file)
    what, facts = f"vectors of {vectors.width:,} numbers", {"width": vectors.width}
    run_import(settings, vectors, manifest, what, facts, **options)
