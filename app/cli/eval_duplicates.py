"""likethese eval duplicates"""

from typing import Any

import click

from app.cli.evaluation_options import encode_folder, headline, shared_options, table_lines
from app.cli.output import report


@click.command("duplicates")
@shared_options
def command(seed: int, as_json: bool, **data: Any) -> None:
    """Measure near-duplicate folding. FOLDER holds class folders.

    One picture of each class is edited in several ways. Distances are medians, as shares of the
    distance between unrelated pictures.
    """
    import numpy as np

    from core.evaluation.duplicates import EDITS, EditedFeatures, folding_quality
    from core.evaluation.search import draw_trials

    encoded = encode_folder(1, **data)
    ids = np.concatenate([trial.positives for trial in draw_trials(encoded.pictures, 1, 1, seed)])
    copies = encoded.variants(EditedFeatures(encoded.encoder.extractor), ids, pooled=False).codes
    table = folding_quality(encoded.pictures, ids, copies.reshape(len(ids), len(EDITS), -1))
    lines = [headline(encoded.heading), *table_lines("copy", table)]
    report(encoded.heading | {"copies": table}, lines, as_json=as_json)
