"""A folder for each class, perhaps inside or around folders for train, val and test."""

import re
from collections.abc import Iterator

from app.annotations.annotated import Annotated, Annotation
from app.annotations.source import Source
from app.exports.layouts import UNSPLIT
from app.exports.splitting import side_named

_NO_CLASS = re.compile(r"(jpeg)?images?|imgs?|photos|pictures|data|default|masks", re.IGNORECASE)


def read(source: Source) -> Iterator[Annotated]:
    folders = {name: name.split("/")[:-1] for name in source.pictures}
    splits = dict[str, str | None]()
    while True:
        tops = {parts[0] for parts in folders.values() if parts}
        outer = {parts[0] for parts in folders.values() if parts[1:]}
        # A folder `train` that holds pictures is a class.
        sides = set(filter(_is_side, tops)) if any(map(_is_side, outer)) and not splits else set()
        if sides and not _are_sides({parts[1] for parts in folders.values() if parts[1:]}):
            splits = {name: side_named(p[0]) for name, p in folders.items() if p and p[0] in sides}
            folders = {n: p[1:] if n in splits else p for n, p in folders.items()}
        elif len(tops) == 1 and all(parts[1:] for parts in folders.values() if parts):
            folders = {name: parts[1:] for name, parts in folders.items()}
        else:
            break
    classes = {parts[0] for parts in folders.values() if parts}
    if _are_sides(classes) or all(map(_NO_CLASS.fullmatch, classes)):
        return
    for name, parts in folders.items():
        inner = side_named(parts[1]) if parts[1:] else None
        found = Annotated(name, exhaustive=bool(parts), split=splits.get(name) or inner or "")
        if parts and parts[0].startswith("not ") and parts[0][4:] in classes:
            found.absent, found.exhaustive = {parts[0][4:]}, False
        elif parts and parts[0] != "none":
            found.annotations = [Annotation(parts[0])]
        yield found


def _is_side(folder: str) -> bool:
    return folder == UNSPLIT or side_named(folder) is not None


def _are_sides(folders: set[str]) -> bool:
    return len(folders) > 1 and all(map(_is_side, folders))
