"""Which side of a dataset each group of copies goes to."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, permutations

from app.exports.formats import DatasetOptions
from app.filtering.metadata import values_at
from app.pictures.schemas import Image
from core.errors import InputError

SIDES = "train", "val", "test"

_CANDIDATES_A_SIDE = 4
_SIDE = re.compile(
    r"(?:obj_)?(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)"
    r"(?:[_ -]?(?:\d{4}|data|set|images))?"
)

_Pair = dict[int, str]
"""Two groups of a class, and their different sides."""


def side_named(name: str) -> str | None:
    """As in `Train`, `valid` or `val2017`."""
    found = _SIDE.fullmatch(name.strip().lower())
    return found[found.lastindex or 0] if found else None


def side_in_file_name(stem: str) -> str | None:
    """As in `instances_val2017`."""
    sides = set(map(side_named, re.split(r"[\W_]+", stem))) - {None}
    return sides.pop() if len(sides) == 1 else None


def given_sides(images: Iterable[Image], by: str) -> dict[int, str]:
    """The split that a user already has: by `tags`, by `folders`, or by a metadata key."""
    found = {image.id: side for image in images if (side := _given_side(image, by))}
    if not found:
        what = by if by in ("tags", "folders") else f"metadata key {by!r}"
        raise InputError(f"None of these pictures has train, val or test in its {what}.")
    return found


def _given_side(image: Image, by: str) -> str | None:
    if by == "tags":  # A picture of a train may be in val.
        return max(filter(None, map(side_named, image.tags)), key=SIDES.index, default=None)
    if by == "folders":
        # Its name begins at the folder that was added, and its side is most likely near that.
        name, *paths = (re.split(r"[/\\]", each)[:-1] for each in (image.name, *image.paths[:1]))
        folders = [*name, *(part for path in paths for part in reversed(path))]
        return next(filter(None, map(side_named, folders)), None)
    value = next(values_at(image.metadata, by), None)
    if value not in (None, "") and not side_named(str(value)):
        raise InputError(
            f"Image {image.id} has {value!r} for {by}, which is not train, val or test."
        )
    return side_named(str(value))


class GivenSplit:
    """A picture without a side follows its copies, or else trains."""

    def __init__(self, given: Mapping[int, str], groups: Mapping[int, int]) -> None:
        self._given, self._groups = given, groups
        self._of_groups = {groups[each]: side for each, side in given.items()}
        self.sides = [side for side in SIDES if side in {"train", *given.values()}]
        self.warnings = []
        if leaks := {groups[i] for i, side in given.items() if self._of_groups[groups[i]] != side}:
            self.warnings.append(
                f"{len(leaks):,} groups of copies are on several sides, such as group {min(leaks)}"
            )
        if lacking := len(groups) - len(given):
            self.warnings.append(
                f"{lacking:,} pictures had no side, and are in train or with their copies"
            )

    def side_of(self, image_id: int) -> str:
        return self._given.get(image_id) or self._of_groups.get(self._groups[image_id], "train")

    def why_not(self, _number: int) -> None:
        return None


class Split:
    """By a draw from the seed and the group, so that no picture moves as others come and go.

    Where that would leave a class on one side, one of its groups crosses over.
    """

    def __init__(
        self,
        classes: Sequence[Iterable[int]],
        groups: Mapping[int, int],
        is_readable: Callable[[int], bool],
        options: DatasetOptions,
    ) -> None:
        """`classes` hold pictures' ids, and `groups` gives each picture's group."""
        self._options = options
        self._groups = groups
        self._is_readable = cache(is_readable)
        self._candidates = [self._extremes(each) for each in classes if options.validation]
        self._pairs: dict[int, _Pair] = {}
        for number in sorted(range(len(self._candidates)), key=lambda n: len(self._candidates[n])):
            self._pairs |= next(self._placings(number), {})
        self._fixed = _sides(self._pairs.values())
        # Where no class can be split, `val` would be of no use.
        self.sides = ["train", "val"] if self._pairs else ["train"]
        self.warnings = list[str]()

    def side_of(self, image_id: int) -> str:
        group = self._groups[image_id]
        return self._fixed.get(group) or (self._drawn_side(group) if self._pairs else "train")

    def why_not(self, number: int) -> str | None:
        """For a class that cannot be on both sides."""
        if not self._candidates or number in self._pairs:
            return None
        reasons = (
            "it has no picture that can be read",
            "it has only one picture that can be read, or only copies of one",
            "other classes need all its pictures on one side",
        )
        return reasons[min(len(self._candidates[number]), 2)]

    def _draw(self, group: int) -> float:
        digest = hashlib.sha256(f"{self._options.seed} {group}".encode()).digest()
        return int.from_bytes(digest[:6]) / 2**48

    def _drawn_side(self, group: int) -> str:
        return "val" if self._draw(group) < self._options.validation else "train"

    def _extremes(self, ids: Iterable[int]) -> list[int]:
        """The groups with the lowest and the highest draws, in that order."""
        found = set[int]()
        ranked = sorted(ids, key=lambda each: self._draw(self._groups[each]))
        for end in (ranked, reversed(ranked)):
            unseen = (each for each in end if self._groups[each] not in found)
            for image_id in islice(filter(self._is_readable, unseen), _CANDIDATES_A_SIDE):
                found.add(self._groups[image_id])
        return sorted(found, key=self._draw)

    def _placings(self, number: int) -> Iterator[dict[int, _Pair]]:
        """A pair for this class; failing that, one for which a single other class makes way."""
        for pair in self._fitting(number, self._pairs.values()):
            yield {number: pair}
        for rival in self._pairs:
            if not self._pairs[rival].keys().isdisjoint(self._candidates[number]):
                others = [pair for each, pair in self._pairs.items() if each != rival]
                for pair in self._fitting(number, others):
                    for changed in self._fitting(rival, [*others, pair]):
                        yield {number: pair, rival: changed}

    def _fitting(self, number: int, others: Iterable[_Pair]) -> list[_Pair]:
        """Those that move the fewest groups come first."""
        fixed = _sides(others)

        def moves(pair: _Pair) -> int:
            return sum(g not in fixed and self._drawn_side(g) != side for g, side in pair.items())

        pairs = ({a: "val", b: "train"} for a, b in permutations(self._candidates[number], 2))
        fitting = (p for p in pairs if all(fixed.get(g, side) == side for g, side in p.items()))
        return sorted(fitting, key=moves)


def _sides(pairs: Iterable[_Pair]) -> dict[int, str]:
    return {group: side for pair in pairs for group, side in pair.items()}
