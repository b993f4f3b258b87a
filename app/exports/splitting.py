"""Which side of a dataset each group of copies goes to."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, permutations

from app.exports.formats import DatasetOptions

_CANDIDATES_A_SIDE = 4

_Pair = dict[int, str]
"""Two groups of a class, and their different sides."""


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

    def side_of(self, group: int) -> str:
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
