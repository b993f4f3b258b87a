"""YOLO's text files, of boxes or polygons, with the names in data.yaml or classes.txt."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from app.annotations.annotated import Annotated, Annotation, bounds, numbers, points, stem_of
from app.annotations.source import Source, glance
from app.exports.splitting import side_named
from core.errors import InputError
from core.text import read_text

NAME_FILES = ("data.yaml", "dataset.yaml", "classes.txt", "obj.names", "_darknet.labels")

_ROW = re.compile(r"\s*\d+(\.0*)?([ \t,;]+-?[\d.,]+(e[-+]?\d+)?){4}", re.IGNORECASE)
_FURTHEST = 2  # Beyond it, numbers are pixels, and not fractions that overstep the picture.


class _Names(NamedTuple):
    by_number: dict[int, str]
    is_yaml: bool
    has_keypoints: bool = False


def read(source: Source) -> Iterator[Annotated]:
    texts = {
        name: glance(path)
        for name, path in source.named(".txt").items()
        if not re.match(r"(?i)readme|licen[sc]e|classes\.txt", posixpath.basename(name))
    }
    if not any(map(_ROW.match, texts.values())):
        return
    folders = {posixpath.dirname(name) for name, text in texts.items() if _ROW.match(text)}
    names, pictures = _names(source), {_key(name): name for name in source.pictures}
    for name, text in texts.items():
        picture, folder = pictures.pop(_key(name), None), posixpath.dirname(name)
        is_among_labels = folder in folders or "labels" in folder.split("/")
        if picture or (is_among_labels and not side_named(stem_of(name))):
            found = Annotated(picture or name, folder)
            found.annotations = list(_annotations(text, name, names))
            yield found
    # Trainers take a picture without a file for a background. Without their data.yaml, it is as
    # likely that nobody has come to it yet.
    labelled = {_key(f"{folder}/-")[:-1] for folder in folders}
    for key, name in pictures.items():
        yield Annotated(name, exhaustive=names.is_yaml and key[:-1] in labelled)


def _key(name: str) -> tuple[str, ...]:
    """The same for a picture and its labels."""
    folders = (
        each for each in name.split("/")[:-1] if each.lower() not in ("images", "labels", "")
    )
    return *folders, stem_of(name)


def _names(source: Source) -> _Names:
    paths = [*source.named(".yaml", ".yml").values()]
    paths += source.named("classes.txt", ".names", ".labels").values()
    if root := source.on_disk:
        around = (folder / name for folder in (root, *root.parents[:2]) for name in NAME_FILES)
        paths = paths or [path for path in around if path.is_file()][:1]
    found = list(filter(None, map(_names_in, paths)))
    if not found:
        raise InputError(
            "These YOLO labels need a data.yaml or classes.txt that names the classes."
        )
    if any(each.by_number != found[0].by_number for each in found):
        listed = ", ".join(path.name for path in paths[:4])
        raise InputError(f"The lists of classes disagree ({listed}). Import one set at a time.")
    return found[0]


def _names_in(path: Path) -> _Names | None:
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return _Names(dict(enumerate(each.strip() for each in text.strip().splitlines())), False)
    try:
        # With this loader, the classes `no` and `007` stay text.
        given: Any = yaml.load(text, yaml.BaseLoader)
        if not (isinstance(given, dict) and (names := given.get("names"))):
            return None
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
            raise ValueError("`names` must list the classes")
        return _Names({int(number): name for number, name in pairs}, True, "kpt_shape" in given)
    except (RecursionError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from error


def _annotations(text: str, name: str, names: _Names) -> Iterator[Annotation]:
    for line, row in enumerate(text.splitlines(), 1):
        if row.strip() and not row.lstrip().startswith("#"):
            cells = re.split(r"[\s,;]+" if "." in row else r"[\s;]+", row.strip(" \t,;"))
            try:
                yield _annotation(numbers(cells), names)
            except ValueError as error:
                raise InputError(f"{name}, line {line}: {error}.") from error


def _annotation(row: list[float], names: _Names) -> Annotation:
    number, *place = row[:5] if names.has_keypoints else row
    if number != int(number) or (label := names.by_number.get(int(number))) is None:
        raise ValueError(f"class {number:g} is not among the {len(names.by_number)} that are named")
    if len(place) < 4 or max(map(abs, place)) > _FURTHEST:
        raise ValueError("a class is followed by a box or a polygon, as fractions of the picture")
    confirmed = len(place) % 2 == 0  # A model's prediction ends in its confidence.
    if len(place) >= 6:
        polygons = [points(place)]
        return Annotation(label, bounds(polygons), polygons, confirmed)
    x, y, width, height = place[:4]
    box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return Annotation(label, box, confirmed=confirmed)
