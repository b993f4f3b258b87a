"""likethese import-codes"""

from pathlib import Path
from typing import Any

import click

from app.cli.import_options import again, run_import, with_columns, with_manifest, with_types
from app.cli.options import UserPath, with_settings
from app.cli.output import as_json
from app.settings import Settings


@click.command("import-codes")
@click.argument("file", type=UserPath(exists=True))
@with_manifest
@with_types
@with_columns
@again
@with_settings()
@as_json
def command(settings: Settings, file: Path, manifest: Path | None, **options: Any) -> None:
    """Load ready-made codes: a .npy of uint8[n, bits/8], in little bit order.

    Without a manifest, row i gets the name "i". Run it again to resume; no row is added twice.
    """
    from app.ingestion.sources.vectors.arrays import CodeFile

    codes = CodeFile(file, options["columns"].pop("vector", None))
    what = f"codes of {codes.bits:,} bits"
    run_import(settings, codes, manifest, what, {"bits": codes.bits}, **options)
