"""What the commands that train and compare descriptors share."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from app.cli.options import UserPath
from core.descriptors.layout import MAX_LEVELS, MAX_WINDOWS
from core.errors import InputError

FOLDER = UserPath(exists=True, file_okay=False)
FILE = UserPath(exists=True, dir_okay=False)
NEW_FILE = UserPath(dir_okay=False)

seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="The same seed and pictures give the same result.",
)
per_class_option = click.option(
    "--per-class", type=click.IntRange(2), help="Use at most this many pictures of a class."
)
levels_option = click.option(
    "--levels",
    type=click.IntRange(2, MAX_LEVELS),
    default=2,
    show_default=True,
    help="Pyramid layers for spcat and splpool, counting the whole picture.",
)
windows_option = click.option(
    "--windows",
    type=click.IntRange(1, MAX_WINDOWS),
    default=25,
    show_default=True,
    help="Object proposals for objpool.",
)


class Several(click.ParamType[tuple[Any, ...]]):
    """A comma-separated list, without repeats."""

    name = "list"

    def __init__(self, item: click.ParamType[Any]) -> None:
        self._item = item

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[Any, ...]:
        if isinstance(value, tuple):
            return value
        parts = (part.strip() for part in value.split(","))
        return tuple(dict.fromkeys(self._item.convert(part, param, ctx) for part in parts))


def require_parent(path: Path) -> None:
    """Checked before the work, which may take hours."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: {path.parent} is not a folder")


def require_classes(folder: Path, names: Collection[str]) -> None:
    """A misspelt exclusion would leave the class in without a word."""
    for name in names:
        if not (folder / name).is_dir():
            raise InputError(f"--exclude: {folder} has no class folder {name!r}")
