"""How many crops the rule for near copies finds, and how many distinct pictures it pairs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from core.copies.near import crops_among
from core.copies.pixels import Thumbnail
from core.copies.signature import cropped_views, views_of
from core.copies.table import SignatureTable
from core.decoding import thumbnail
from lab.evaluation.duplicates import full_size
from lab.evaluation.edits import crops
from lab.evaluation.search import Table


def near_quality(
    paths: Sequence[Path], cropped: int, seed: int
) -> tuple[Table, list[tuple[Path, Path]]]:
    """With the pairs among the unedited pictures. Each of those meets all pictures and crops."""
    random = np.random.default_rng(seed)
    edits, chosen = crops(random), set(random.permutation(len(paths))[:cropped].tolist())
    table = SignatureTable()
    stored: list[tuple[int, str | None, bytes]] = []  # Its original, its edit and its thumbnail.

    def add(original: int, edit: str | None, image: Image.Image) -> None:
        stored.append((original, edit, thumbnail(image)))
        if views := views_of(Thumbnail(stored[-1][2])):
            table.add(np.array([len(stored) - 1]), views.signatures[:1])

    for original, image in enumerate(map(full_size, paths)):
        add(original, None, image)
        for name in edits if original in chosen else ():
            add(original, name, edits[name](image))
    shares = {name: {"found": 0.0, "with_another": 0.0} for name in edits}
    pairs = set()
    for at, (original, edit, jpeg) in enumerate(stored):
        if edit or not (views := cropped_views(picture := Thumbnail(jpeg))):
            continue
        others = (each for each in table.near(views) if each.id != at)
        for found in crops_among(picture, others, lambda each: Thumbnail(stored[each][2])):
            source, made_by, _ = stored[found]
            if made_by:
                shares[made_by]["found" if source == original else "with_another"] += 1 / len(
                    chosen
                )
            else:
                pairs.add((paths[min(original, source)], paths[max(original, source)]))
    return shares, sorted(pairs)
