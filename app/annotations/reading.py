"""Telling which format a set of labels is in, and reading it."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from app.annotations.annotated import Annotated, as_posix, stem_of
from app.annotations.formats import coco, exported, folders, tables, voc, yolo
from app.annotations.source import Source, glance
from app.exports.splitting import side_named
from app.fields import Name
from core.errors import InputError

_NAME = TypeAdapter[str](Name)
_FOLDERS_GLANCED_AT, _FILES_GLANCED_AT = 30, 3
_SIGNS = {
    ".xml": rb"<annotation[\s>]",
    ".json": rb'"(categories|annotations|licenses|images)"\s*:\s*\[',
}


def read_labels(source: Source, by: str | None = None) -> tuple[str, list[Annotated]]:
    """The first format that it holds, as a set often has its labels in several."""
    readers: dict[str, Callable[[Source], Iterator[Annotated]]] = {
        "likethese": exported.read,
        "coco": coco.read,
        "voc": voc.read,
        "yolo": yolo.read,
        "csv": partial(tables.read, by=by),
        "folders": folders.read,
    }
    if source.is_one_file and source.named(".json", ".xml"):
        del readers["csv"]
    for name, read in readers.items():
        if found := list(read(source)):
            _spell_labels_alike(found)
            _find_splits(found, source)
            return name, found
    raise InputError(
        "No labels were found there. These can be read: COCO JSON, YOLO, VOC XML, a CSV file with "
        "the columns file and label, and pictures in a folder for each class."
    )


def _spell_labels_alike(pictures: list[Annotated]) -> None:
    """As concepts' names, which are unique in any letter case."""
    first: dict[str, str] = {}

    @cache
    def spelled(label: str) -> str:
        name = _NAME.validate_python(label)
        return first.setdefault(name.casefold(), name)

    for each in pictures:
        try:
            each.annotations = [a._replace(label=spelled(a.label)) for a in each.annotations]
            each.absent, each.unfinished = (
                set(map(spelled, each.absent)),
                set(map(spelled, each.unfinished)),
            )
        except ValidationError as error:
            raise InputError(
                f"{each.name}: a class's name is not valid. {error.errors()[0]['msg']}."
            ) from error


def _find_splits(pictures: list[Annotated], source: Source) -> None:
    """From lists such as train.txt, or else from the folders."""
    listed = {
        stem_of(as_posix(line)): side
        for name, path in source.named(".txt").items()
        if (side := side_named(stem_of(name)))
        for line in glance(path).splitlines()
    }
    for each in pictures:
        # A picture's own folder may be its class.
        classes = {annotation.label for annotation in each.annotations}
        own = [part for part in each.name.split("/")[:-1] if part not in classes]
        around = [*each.folder.split("/"), *own[-2:]] if each.split is None else []
        sides = map(side_named, [*around, posixpath.basename(source.root)])
        each.split = each.split or next(filter(None, sides), listed.get(stem_of(each.name)))


def has_labels(folder: Path) -> bool:
    """At a glance, since it may be a library of millions."""
    for inner, below, names in islice(os.walk(folder), _FOLDERS_GLANCED_AT):
        below.sort(key=lambda name: not re.search("(?i)label|annot", name))
        if set(names) & set(yolo.NAME_FILES) or len(set(map(side_named, below)) - {None}) > 1:
            return True
        for suffix in (*_SIGNS, ".csv"):
            own = (Path(inner, name) for name in sorted(names) if name.lower().endswith(suffix))
            if any(map(_is_label_file, islice(own, _FILES_GLANCED_AT))):
                return True
    return False


def _is_label_file(path: Path) -> bool:
    with suppress(OSError):
        if (sign := _SIGNS.get(path.suffix.lower())) and path.is_file():
            with path.open("rb") as file:
                return bool(re.search(sign, file.read(4096)))
        return tables.holds_labels(path)
    return False
