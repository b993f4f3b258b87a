"""A table with a row for each label or box, or with a column of 0 and 1 for each class."""

import json
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from app.annotations.annotated import Annotated, Annotation, numbers, size_of, stem_of
from app.annotations.source import Source
from app.exports.splitting import side_in_file_name, side_named
from app.ingestion.sources.manifests.formats import open_manifest
from app.ingestion.sources.manifests.tables import PATH_COLUMNS
from core.decoding.exif import Box
from core.errors import InputError

Row = dict[str, str]

_FILES = *PATH_COLUMNS, "external_id", "image_name", "name", "image_id", "img", "id"
_LABELS = "label", "labels", "class", "class_name", "label_name", "category", "concept", "choice"
_SPLITS = "split", "set", "subset"
_EDGES = "left top right bottom", "xmin ymin xmax ymax", "x1 y1 x2 y2"
_CORNERS = (
    "x y w h",
    "x y width height",
    "bboxx bboxy bboxwidth bboxheight",
    "left top width height",
)
_CENTRES = "xcenter ycenter width height", "xcenter ycenter w h", "cx cy w h"
_LARGEST_FRACTION = 2
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")


def read(source: Source, by: str | None = None) -> Iterator[Annotated]:
    """In a folder, tables of other things are passed over."""
    for name, path in (
        source.files if source.is_one_file else source.named(".csv", ".tsv")
    ).items():
        if source.is_one_file or holds_labels(path, by):
            yield from read_table(path, name, by)


def holds_labels(path: Path, by: str | None = None) -> bool:
    try:
        first = next(
            (row for _, row in open_manifest(path, _LABELS) if not isinstance(row, str)), {}
        )
    except InputError:
        return False
    columns = _Columns(_plain_row(first), by)
    return bool(columns.file and (columns.label or path.name == "_classes.csv"))


def read_table(path: Path, name: str, by: str | None = None) -> list[Annotated]:
    """`by` may be the column of the labels."""
    rows, found = list(rows_of(path, name)), dict[str, Annotated]()
    columns = _Columns(rows[0][1] if rows else {}, by)
    flags = [] if columns.label else columns.flags([row for _, row in rows])
    if rows and not (columns.file and (columns.label or flags)):
        raise InputError(
            f"{name} needs the columns file and label, and has {', '.join(rows[0][1])[:100]}."
        )
    for line, row in rows:
        try:
            if not (written := row.get(columns.file or "")):
                raise ValueError("it needs a file")
            if written not in found:
                found[written] = columns.picture(written, row, name)
            ticked = [Annotation(each) for each in flags if row[each].lower() in _YES]
            found[written].annotations += ticked + columns.annotations(row)
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}.") from error
    boxes = (each.box for picture in found.values() for each in picture.annotations if each.box)
    in_pixels = any(max(box) > _LARGEST_FRACTION for box in boxes)
    for picture in found.values():
        picture.in_pixels = in_pixels
        # Among boxes, a blank row is a background. Among classes, it is not labelled yet.
        picture.exhaustive = bool(picture.annotations or columns.box or flags)
    return list(found.values())


def rows_of(path: Path, name: str) -> Iterator[tuple[int, Row]]:
    for line, row in open_manifest(path, _LABELS):
        if isinstance(row, str):
            raise InputError(f"{name}, line {line}: {row}.")
        yield line, _plain_row(row)


def _plain_row(row: dict[str, Any]) -> Row:
    texts = ("" if v is None else v if isinstance(v, str) else json.dumps(v) for v in row.values())
    return {k: unicodedata.normalize("NFC", text) for k, text in zip(row, texts, strict=True)}


def _bare(column: str) -> str:
    return re.sub(r"[\s_-]", "", column.casefold())


class _Columns:
    def __init__(self, row: Row, by: str | None) -> None:
        self._names = {_bare(column): column for column in row}
        self.label = self._first([by, *_LABELS] if by else _LABELS)
        self._names.pop(_bare(self.label or ""), None)
        self.file, self._split = self._first(_FILES), self._first(_SPLITS)
        self._difficult = self._first(["difficult"])
        ways = (way for way in (*_EDGES, *_CORNERS, *_CENTRES) if self._has(way))
        self.box = next(ways, None)
        sizes = "imagewidth imageheight", "imgwidth imgheight", "width height"
        self._size = next(
            (way for way in sizes if self._has(way) and way not in (self.box or "")), None
        )

    def flags(self, rows: Sequence[Row]) -> list[str]:
        others = [name for name in self._names.values() if name not in (self.file, self._split)]
        are_flags = all(row.get(n, "").lower() in _YES + _NO for row in rows for n in others)
        return others if are_flags else []

    def picture(self, written: str, row: Row, name: str) -> Annotated:
        given = row.get(self._split or "")
        split = side_named(given) or given if given else side_in_file_name(stem_of(name))
        size = size_of(*self._cells(row, self._size)) if self._size and self.box else None
        return Annotated(written, posixpath.dirname(name), size=size, split=split)

    def annotations(self, row: Row) -> list[Annotation]:
        label, box = row.get(self.label or "", ""), self._box(row)
        labels = json.loads(label) if re.match(r'\[\s*["\]{]|\{\s*"', label) else [label]
        if not (isinstance(labels, list) and all(isinstance(each, str) for each in labels)):
            raise ValueError("its label holds a tool's own JSON; export as COCO instead")
        if box and not label:
            raise ValueError("its box needs a label")
        difficult = row.get(self._difficult or "", "").lower() in _YES
        return [Annotation(each, box, difficult=difficult) for each in labels if each]

    def _box(self, row: Row) -> Box | None:
        if not (self.box and any(cells := self._cells(row, self.box))):
            return None
        left, top, right, bottom = numbers(cells)
        if self.box in _CENTRES:
            left, top = left - right / 2, top - bottom / 2
        if self.box not in _EDGES:
            right, bottom = left + right, top + bottom
        if left > right or top > bottom:
            raise ValueError(f"a box is {self.box}, which {' '.join(cells)} cannot be")
        return left, top, right, bottom

    def _first(self, names: Sequence[str]) -> str | None:
        return next(filter(None, (self._names.get(_bare(each)) for each in names)), None)

    def _has(self, way: str) -> bool:
        return self._names.keys() >= set(way.split())

    def _cells(self, row: Row, way: str) -> list[str]:
        return [row.get(self._names[each], "") for each in way.split()]
