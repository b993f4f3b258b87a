"""Labelled pictures: a folder with one folder for each class."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core.errors import InputError
from core.features.cache import pass_over, unreadable
from core.folders import Entry, display_name, walk

Labels = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Dataset:
    root: Path
    classes: tuple[str, ...]
    paths: tuple[Path, ...]
    labels: Labels
    """For each path, its index in `classes`."""

    @property
    def members(self) -> NDArray[np.bool_]:
        """`[pictures, classes]`"""
        return np.asarray(self.labels[:, None] == np.arange(len(self.classes)))

    def take(self, rows: NDArray[np.intp]) -> "Dataset":
        paths = tuple(self.paths[row] for row in rows)
        return Dataset(self.root, self.classes, paths, self.labels[rows])

    def require(self, *, classes: int, per_class: int) -> None:
        """Raises unless there are this many classes, each with this many pictures."""
        if len(self.classes) < classes:
            raise InputError(
                f"{display_name(self.root)} needs at least {classes} class folders "
                f"with pictures in them, and has {len(self.classes)}"
            )
        counts = np.bincount(self.labels, minlength=len(self.classes))
        if counts.min() < per_class:
            raise InputError(
                f"{display_name(self.root / self.classes[counts.argmin()])} needs at least "
                f"{per_class} pictures, and has {counts.min()}"
            )


def load_dataset(
    root: Path,
    *,
    min_classes: int = 2,
    min_per_class: int = 1,
    per_class: int | None = None,
    exclude: Collection[str] = (),
) -> Dataset:
    """The first `per_class` readable pictures, by name, at any depth under each class folder."""
    members: dict[str, list[Path]] = {}
    for name, entry in _entries(root):
        if name not in exclude:
            if entry.error:
                pass_over(entry.path, entry.error)
            else:
                members.setdefault(name, []).append(entry.path)
    checked: set[Path] = set()
    while new := [p for paths in members.values() for p in paths[:per_class] if p not in checked]:
        checked.update(new)
        bad = unreadable(new)
        members = {name: [p for p in paths if p not in bad] for name, paths in members.items()}
    classes = tuple(sorted(name for name, paths in members.items() if paths))
    groups = [members[name][:per_class] for name in classes]
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    dataset = Dataset(root, classes, tuple(path for group in groups for path in group), labels)
    dataset.require(classes=min_classes, per_class=min_per_class)
    return dataset


def class_names(root: Path) -> set[str]:
    """The folders that hold something like a picture. Decodes nothing."""
    return {name for name, entry in _entries(root) if not entry.error}


def _entries(root: Path) -> Iterator[tuple[str, Entry]]:
    """What may be a picture or hold some, with the name of its class."""
    if not root.is_dir():
        raise InputError(f"{display_name(root)} is not a folder")
    for entry in walk(root):
        parts = entry.path.relative_to(root).parts
        if not parts:
            raise InputError(f"{display_name(root)}: {entry.error}")
        if entry.error or (len(parts) > 1 and not entry.skipped):
            yield display_name(parts[0]), entry


def train_and_test(
    train: Path, test: Path | None, *, per_class: int | None = None, seed: int = 0
) -> tuple[Dataset, Dataset]:
    """Two sets with the same numbering of classes. Without `test`, a fifth is held out."""
    training = load_dataset(train, min_per_class=2 if test else 3, per_class=per_class)
    if test is None:
        held = places_in_class(training.labels, np.random.default_rng(seed)) % 5 == 0
        return training.take(np.flatnonzero(~held)), training.take(np.flatnonzero(held))
    testing = load_dataset(test, min_classes=1)
    if unknown := set(testing.classes) - set(training.classes):
        raise InputError(
            f"{display_name(test / min(unknown))} has no class folder of that name "
            f"in {display_name(train)}"
        )
    numbers = np.array([training.classes.index(name) for name in testing.classes])
    return training, Dataset(test, training.classes, testing.paths, numbers[testing.labels])


def places_in_class(labels: Labels, random: np.random.Generator) -> NDArray[np.intp]:
    """Each row's place in a shuffle of its class: `< 5` picks five of each, `% 5` gives folds."""
    order = np.lexsort((random.random(len(labels)), labels))
    places = np.empty(len(labels), np.intp)
    places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return places
