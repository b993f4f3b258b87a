"""likethese eval duplicates"""

from pathlib import Path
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
@click.option(
    "--near",
    type=click.IntRange(1),
    metavar="N",
    help="Instead, measure near copies with crops of so many pictures. Any folder will do.",
)
def command(seed: int, queries: int, near: int | None, **data: Any) -> None:
    """Measure how copies are found. FOLDER holds class folders.

    Pictures of each class are edited in several ways. Each copy should be grouped with its
    original and no other, and as an example should rank it first. Then come the groups among the
    folder's own pictures, which are mistakes unless it holds copies.
    """
    import numpy as np

    from lab.evaluation.duplicates import EditedFeatures, Grouped, copy_quality, full_size

    if near:
        _measure_near(data["folder"], near, seed)
        return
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


def _measure_near(folder: Path, cropped: int, seed: int) -> None:
    from core.features.cache import unreadable
    from core.folders import walk
    from lab.evaluation.near_copies import near_quality

    paths = [entry.path for entry in walk(folder) if not (entry.skipped or entry.error)]
    paths = sorted(set(paths) - unreadable(paths))
    table, found = near_quality(paths, cropped, seed)
    pairs = [[str(path.relative_to(folder)) for path in pair] for pair in found]
    lines = [
        *table_lines("crop", table),
        "",
        f"{len(pairs):,} pairs among the folder's {len(paths):,} pictures",
        *map("  ".join, pairs),
    ]
    report({"crops": table, "pairs": pairs}, lines)
