"""The facets of all tables together, at the cost of only those that have been read again."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from app.filtering.table import Facets


class FacetSum:
    def __init__(self) -> None:
        self._parts: Sequence[Facets] = ()
        self._sum = Facets(Counter(), Counter(), Counter())

    def of(
        self, parts: Sequence[Facets], *, less: Iterable[Facets], plus: Iterable[Facets]
    ) -> Facets:
        """`parts` has each table's, in order. `less` and `plus` correct this answer alone."""
        for old, new in zip_longest(self._parts, parts):
            if old is not new:
                _change(self._sum, less=[old] if old else [], plus=[new])
        self._parts = parts
        total = Facets(*(counts.copy() for counts in self._sum))
        _change(total, less=less, plus=plus)
        return total


def _change(total: Facets, *, less: Iterable[Facets], plus: Iterable[Facets]) -> None:
    for sign, parts in ((1, plus), (-1, less)):
        for part in parts:
            for counts, own in zip(total, part, strict=True):
                for name, count in own.items():
                    if changed := counts.get(name, 0) + sign * count:
                        counts[name] = changed
                    else:
                        del counts[name]
