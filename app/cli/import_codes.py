"""likethese import-codes"""

from pathlib import Path

import click

from app.cli.options import UserPath, as_json, with_settings
from app.cli.output import report
from app.settings import Settings


@click.command("import-codes")
@click.argument("file", type=UserPath(exists=True, dir_okay=False))
@with_settings()
@as_json
def command(settings: Settings, file: Path, as_json: bool) -> None:
    """Load ready-made codes: a .npy of uint8[n, bits/8], in little bit order.

    Row i gets the name "i". Run it again to resume; no row is added twice.
    """
    from tqdm import tqdm

    from app.ingestion.codes import CodeFile
    from app.runtime import open_collection

    codes = CodeFile(file)
    added = 0
    with (
        open_collection(settings, create=True) as collection,
        tqdm(desc="Importing", total=codes.rows, unit=" codes", disable=None) as progress,
    ):
        for count in collection.import_codes(codes):
            added += count
            progress.update(count)
    earlier = codes.rows - added
    line = f"{added:,} codes of {codes.bits:,} bits added"
    report(
        {"added": added, "already_imported": earlier, "bits": codes.bits},
        [f"{line}; {earlier:,} were imported earlier" if earlier else line],
        as_json=as_json,
    )
