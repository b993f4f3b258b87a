"""A CSV file that says what pictures hold, and perhaps where."""

import csv
import io
import unicodedata
from pathlib import Path

from core.decoding.exif import Box
from core.errors import InputError
from core.folders import display_name
from core.text import read_text

_EDGES = ("left", "top", "right", "bottom")
_ROUNDING = 0.01  # By which a box may overstep its picture.

Objects = dict[str, dict[str, list[Box] | None]]
"""For each label, the files that hold it, with any boxes; None where all its objects are hard."""


def read_objects(path: Path) -> Objects:
    """Its columns are `file` and `label`, and for boxes all four edges as fractions.

    A `difficult` of 1 marks an object that counts neither way, as in PASCAL VOC.
    """
    name = display_name(path)
    try:
        text = unicodedata.normalize("NFC", read_text(path))
        delimiter = max(",;\t", key=text[:100].count)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in reader]
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {name}: {error}") from error
    (_, first), *numbered = [(n, row) for n, row in enumerate(rows, 1) if any(row)] or [(1, [])]
    header = [cell.lower() for cell in first]
    if not {"file", "label"} <= set(header):
        raise InputError(
            f"{name} must begin with the columns file and label, "
            f"and begins with {','.join(first)[:80]!r}"
        )
    objects = Objects()
    for number, row in numbered:
        cells = dict(zip(header, row, strict=False))
        try:
            if any(row[len(header) :]):
                raise ValueError("it has more cells than there are columns")
            if not (cells.get("file") and cells.get("label")):
                raise ValueError("it needs a file and a label")
            files = objects.setdefault(cells["label"].lower(), {})
            boxes = files.setdefault(cells["file"], None) or []
            if cells.get("difficult") == "1":
                continue
            files[cells["file"]] = boxes
            if any(edges := [cells.get(edge, "") for edge in _EDGES]):
                boxes.append(_box(edges))
        except ValueError as error:
            raise InputError(f"{name}, row {number}: {error}") from error
    return objects


def _box(cells: list[str]) -> Box:
    edges = list(map(float, cells)) if all(cells) else []
    if edges and all(-_ROUNDING <= edge <= 1 + _ROUNDING for edge in edges):
        left, top, right, bottom = (min(1.0, max(0.0, edge)) for edge in edges)
        if left < right and top < bottom:
            return left, top, right, bottom
    raise ValueError(f"a box is left, top, right and bottom as fractions, not {', '.join(cells)}")
