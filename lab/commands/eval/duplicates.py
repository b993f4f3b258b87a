"""likethese eval duplicates"""

from typing import Any

import click

from app.cli.output import report
from lab.commands.eval.options import (
    encode_folder,
    headline,
    queries_option,
    shared_options,
    table_lines,
)


@click.command("duplicates")
@shared_options
@queries_option
def command(seed: int, queries: int, **data: Any) -> None:
    """Measure how copies are found. FOLDER holds class folders.

    Pictures of each class are edited in several ways. Each copy should be grouped with its
    original and no other, and as an example should rank it first. Then come the groups among the
    folder's own pictures, which are mistakes unless it holds copies.
    """
    import numpy as np

    from lab.evaluation.duplicates import EditedFeatures, Grouped, copy_quality, full_size

    encoded = encode_folder(1, **data)
    pictures, paths, random = encoded.pictures, encoded.dataset.paths, np.random.default_rng(seed)
    classes = map(pictures.members, range(len(encoded.dataset.classes)))
    ids = np.concatenate([random.permutation(members)[:queries] for members in classes])
    edited = encoded.variants(EditedFeatures(encoded.encoder.extractor), ids, pooled=False)
    grouped = Grouped(map(full_size, paths))
    table = copy_quality(pictures, grouped, ids, paths, edited)
    root = encoded.dataset.root
    groups = [[str(paths[each - 1].relative_to(root)) for each in own] for own in grouped.groups]
    joined = sum(len(group) - 1 for group in groups)
    lines = [
        headline(encoded.heading),
        *table_lines("copy", table),
        "",
        f"{joined:,} of the folder's {len(paths):,} pictures were joined to another",
        *("  ".join(group) for group in groups),
    ]
    found = {"copies": table, "joined": joined, "groups": groups}
    report(encoded.heading | found, lines)
