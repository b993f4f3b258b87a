"""How well a descriptor serves classes that it was not trained on."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.datasets import Labels, load_dataset, places_in_class
from core.errors import InputError
from core.features.cache import unreadable
from core.text import read_text
from lab.evaluation import classify

LABELS_FILE = "labels.csv"
FEWEST_LABELLED = 10
DEPTHS = (1, 2, 5, 10, 15, 25, 50)

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Task:
    """Test pictures, with one class each or, from a labels file, any number."""

    name: str
    classes: tuple[str, ...]
    paths: tuple[Path, ...]
    members: classify.Members
    one_class_each: bool

    def splits(self, examples: int, repeats: int, seed: int) -> Iterator[tuple[Rows, Labels, Rows]]:
        """Training rows, their folds, and test rows; the same for every descriptor."""
        for repeat in range(repeats):
            random = np.random.default_rng([seed, repeat])
            if self.one_class_each:
                labels = self.members.argmax(1)
                places = places_in_class(labels, random)
                train, test = places < examples, places >= self.members.sum(0)[labels] // 2
            else:
                places = random.permutation(len(self.paths))
                test = places >= len(places) * 2 // 3
                train = ~test
            yield np.flatnonzero(train), places[train] % classify.FOLDS, np.flatnonzero(test)


def load_task(root: Path, *, examples: int, per_class: int | None = None) -> Task:
    """Half of each class folder is kept for testing, so each needs twice `examples`."""
    name = root.resolve().name
    if not (root / LABELS_FILE).is_file():
        found = load_dataset(root, min_per_class=2 * examples, per_class=per_class)
        return Task(name, found.classes, found.paths, found.members, one_class_each=True)
    pairs = _read_labels(root / LABELS_FILE)
    bad = unreadable(sorted({root / file for file, _ in pairs}))
    pairs = [(file, label) for file, label in pairs if root / file not in bad]
    files, rows = np.unique([file for file, _ in pairs], return_inverse=True)
    labels, columns = np.unique([label for _, label in pairs], return_inverse=True)
    members = np.zeros((len(files), len(labels)), np.bool_)
    members[rows, columns] = True
    common = (members.sum(0) >= FEWEST_LABELLED) & ~members.all(0)
    if not common.any():
        raise InputError(
            f"{root / LABELS_FILE} needs a label on {FEWEST_LABELLED} pictures, and not on all"
        )
    paths = tuple(root / file for file in files.tolist())
    return Task(name, tuple(labels[common].tolist()), paths, members[:, common], False)


def measure(
    values: NDArray[Any], task: Task, *, examples: int, repeats: int, seed: int
) -> dict[str, Any]:
    """Linear SVMs on `values`, a row for each picture: the means over `repeats` splits."""
    quality = classify.accuracy if task.one_class_each else classify.mean_average_precision
    qualities, averages, precisions = [], [], []
    for train, folds, test in task.splits(examples, repeats, seed):
        scores = classify.svm_scores(
            values[train], task.members[train], values[test], folds, quality
        )
        answers = task.members[test]
        qualities.append(quality(scores, answers))
        averages.append(classify.mean_average_precision(scores, answers))
        hits = classify.ranked_hits(scores, answers)
        deepest = hits.sum(0).max()  # Past this, precision falls however good the ranking.
        precisions.append({depth: hits[:depth].mean() for depth in DEPTHS if depth <= deepest})
    return {
        "examples": examples if task.one_class_each else None,
        "accuracy": float(np.mean(qualities)) if task.one_class_each else None,
        "map": float(np.mean(averages)),
        "precision": {
            depth: float(np.mean([each[depth] for each in precisions]))
            for depth in min(precisions, key=len)
        },
        "each_repeat": qualities,
    }


def overlapping(basis: Iterable[str], tested: Collection[str]) -> set[str]:
    """The basis classes named like a tested one: `lesser_panda` for `panda`, and the reverse."""

    def words(name: str) -> set[str]:
        return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", name.casefold())} or {
            name
        }

    targets = [words(name) for name in tested]
    return {name for name in basis if any(words(name) <= t or t <= words(name) for t in targets)}


def _read_labels(path: Path) -> list[tuple[str, str]]:
    try:
        text = read_text(path)
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {path} as a CSV file: {error}") from error
    rows = [(line, cells) for line, cells in rows if any(cells)]
    header = [cell.casefold() for cell in rows[0][1]] if rows else []
    if header.count("file") != 1 or header.count("label") != 1:
        raise InputError(f"{path} must start with the header file,label")
    pairs = []
    for line, cells in rows[1:]:
        named = dict(zip(header, cells, strict=False))
        if any(cells[len(header) :]) or not named.get("file") or not named.get("label"):
            raise InputError(f"{path}, line {line}: expected one file and one label")
        if not (path.parent / named["file"]).is_file():
            raise InputError(f"{path}, line {line}: there is no file {named['file']!r}")
        pairs.append((named["file"], " ".join(named["label"].casefold().split())))
    return pairs
