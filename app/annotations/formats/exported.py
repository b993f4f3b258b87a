"""Our own datasets, whose manifest says which labels are a person's and which are guesses."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from app.annotations.annotated import Annotated, Annotation, as_posix, numbers, stem_of
from app.annotations.formats import coco, folders, yolo
from app.annotations.formats.tables import Row, rows_of
from app.annotations.source import Source
from app.exports.tables import FORMULA
from core.decoding.picture import WHOLE
from core.errors import InputError

_COLUMNS = {"file", "split", "concept", "positive", "confirmed", "box", "box_confirmed", "sha256"}


def read(source: Source) -> Iterator[Annotated]:
    """Where the label files or class folders have been edited since, they prevail."""
    if not (listed := {stem_of(each.name): each for each in _listed(source)}):
        return
    files = list(chain(coco.read(source), yolo.read(source)))
    for edited in files:
        if (own := listed.pop(stem_of(edited.name), None)) is None:
            yield edited
        elif _agrees(own, edited):
            yield _with_polygons(own, edited)
        else:
            yield replace(edited, exhaustive=False, sha256=own.sha256, original=own.original)
    for moved in () if files else folders.read(source):
        own = listed.get(stem_of(moved.name))
        if own is None or own.name not in source.pictures:
            listed.pop(stem_of(moved.name), None)
            yield replace(moved, sha256=own.sha256 if own else None)
    yield from (e for e in listed.values() if e.name in source.pictures or not source.pictures)


def _listed(source: Source) -> Iterator[Annotated]:
    for name, path in source.named("manifest.csv").items():
        found = dict[str, Annotated]()
        with path.open("rb") as file:
            if b"box_confirmed" not in file.read(1000).replace(b"\0", b""):
                continue
        for line, row in rows_of(path, name):
            try:
                if lacking := _COLUMNS - row.keys():
                    raise ValueError(f"it lacks the column {min(lacking)}")
                _add(found, row, posixpath.dirname(name))
            except (TypeError, ValueError) as error:
                raise InputError(f"{name}, line {line}: {error}.") from error
        yield from found.values()


def _add(found: dict[str, Annotated], row: Row, folder: str) -> None:
    def says(column: str) -> bool:
        return row.get(column, "").lower() == "true"

    path = as_posix(posixpath.join(folder, row["file"]))
    new = Annotated(path, folder, exhaustive=False, split=row["split"], exported=True)
    new.original, new.sha256 = _unescaped(row.get("name", "")), row["sha256"]
    picture, label = found.setdefault(stem_of(path), new), _unescaped(row["concept"])
    if not says("positive"):
        picture.absent.add(label)
        return
    left, top, right, bottom = numbers(json.loads(row["box"])) if row["box"] else WHOLE
    time = numbers([row["time"]])[0] if row.get("time") else None
    box, is_drawn = (left, top, right, bottom), says("box_confirmed")
    picture.annotations.append(Annotation(label, box, (), says("confirmed"), is_drawn, time=time))
    if not says("finished"):
        picture.unfinished.add(label)


def _unescaped(text: str) -> str:
    return re.sub("^'", "", text) if FORMULA.match(text[1:]) else text


def _agrees(own: Annotated, other: Annotated) -> bool:
    """But for rounding to pixels. A YOLO polygon does not tell the box that it was traced in."""
    across, down = other.size or (1, 1)
    slack = 1.01 / min(across, down) if other.size else 1e-5
    return len(own.annotations) == len(other.annotations) and all(
        ours.label == theirs.label
        and (
            (theirs.polygons and not other.size)
            or all(
                abs(a - b / scale) <= slack
                for a, b, scale in zip(
                    ours.box or WHOLE, theirs.box or WHOLE, (across, down) * 2, strict=True
                )
            )
        )
        for ours, theirs in zip(own.annotations, other.annotations, strict=True)
    )


def _with_polygons(own: Annotated, other: Annotated) -> Annotated:
    across, down = other.size or (1, 1)
    annotations = [
        ours._replace(
            # Four corners stand in where nothing was traced.
            polygons=[
                [(x / across, y / down) for x, y in p]
                for p in theirs.polygons
                if not _is_rectangle(p)
            ],
            crowd=theirs.crowd,
        )
        for ours, theirs in zip(own.annotations, other.annotations, strict=True)
    ]
    return replace(own, annotations=annotations)


def _is_rectangle(polygon: Sequence[tuple[float, float]]) -> bool:
    return all(len(set(axis)) <= 2 for axis in zip(*polygon, strict=True))
