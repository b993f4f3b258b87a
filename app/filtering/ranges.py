"""Ranges over a metadata key, whose numbers and dates may be written as text."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app import notation
from app.filter import Comparison, Filter
from app.filtering.columns import rough_number, text_key
from app.filtering.metadata import Columns, Derived, Series, Stored, microseconds
from app.filtering.tables import Tables
from app.notation import DOUBTS, MEASURES, NOTATIONS, Meaning, Notation, Reading
from app.storage.changes import State
from core.errors import InputError

_YEAR_OR_MONTH = re.compile(r"([1-9]\d{3})(?:-(0[1-9]|1[0-2]))?")


class Range:
    """One of `$gt`, `$gte`, `$lt` and `$lte`. Making it refuses one with no single meaning."""

    def __init__(self, asked: Comparison, held: Mapping[Series, Callable[[], str]]) -> None:
        """`held` has every series of the key in the collection, each with a way to quote one."""
        self._key, self._operator, self._bound, self._stated = asked
        self._reads_texts = self._stated != "text" and bool(
            self._stated or not notation.names_identifier(self._key)
        )
        self._derived = {s: held[s] for s in held if isinstance(s, Derived) and self._reads_texts}
        self._notations: dict[Meaning, Notation | None] = {}
        self._values: dict[Meaning, Any] = {}
        self._unit = ""
        for reading in self._readings():
            self._notations[reading.meaning] = settled = self._notation(reading)
            self._values[reading.meaning] = reading.value(settled)
            self._unit = self._unit or reading.standard_unit
        if "number" in self._values and not self._unit:
            self._require_one_unit(held)
        if self._values.keys() == {"date"} and not self._stated:
            self._require_known_dates(held)
        if self._values and not self._unit:
            self._require_comparable(held)

    @property
    def notations(self) -> tuple[Notation | None, ...]:
        """All that its answers owe to the rest of the collection."""
        return tuple(self._notations.values())

    def rows(self, columns: Columns) -> Iterator[NDArray[np.uint16]]:
        side = "low" if self._operator.startswith("$g") else "high"
        for series, column in columns.items():
            if (bound := self._bound_for(series)) is not None:
                if self._values and isinstance(bound, bytes):
                    column = column.from_digits()  # "n/a" is not after every date.
                limits: dict[str, Any] = {side: bound, f"with_{side}": self._operator.endswith("e")}
                yield column.between(**limits)

    def _readings(self) -> Iterator[Reading]:
        bound = self._bound
        if not isinstance(bound, str):
            yield Reading("number", {None: bound})
        elif self._reads_texts:
            if reading := notation.read(bound):
                yield reading
            if start := _YEAR_OR_MONTH.fullmatch(bound):
                yield Reading("date", {None: datetime(int(start[1]), int(start[2] or 1), 1)})

    def _notation(self, bound: Reading) -> Notation | None:
        """As stated, or else as the values that can be read in only one way agree."""
        choices = NOTATIONS[bound.meaning]
        if self._stated in choices:
            return self._stated
        held = [each for each in self._derived if each.notation in choices]
        doubtful = [each for each in held if each.is_doubtful]
        if not (doubtful or bound.is_doubtful):
            return None
        if len(shown := {each.notation for each in held if not each.is_doubtful}) == 1:
            return shown.pop()
        example = self._derived[doubtful[0]]() if doubtful else f"the bound is {self._bound!r}"
        raise InputError(
            f"{self._key}: {example}, which {DOUBTS[bound.meaning]}. Add "
            f'"$as": "{choices[0]}" or "$as": "{choices[1]}" beside {self._operator}.'
        )

    def _require_one_unit(self, held: Mapping[Series, Callable[[], str]]) -> None:
        units = {e.unit: held[e] for e in self._derived if e.meaning == "number" and e.unit}
        if len(units) > 1:
            (unit, one), (_, other), *_ = sorted(units.items())
            raise InputError(
                f"{self._key}: {one()} and {other()}, which are in different "
                f"{'units' if unit in MEASURES else 'currencies'}. To compare those in one of "
                f'them, give it in the bound: {{"{self._operator}": "{self._bound} {unit}"}}.'
            )

    def _require_known_dates(self, held: Mapping[Series, Callable[[], str]]) -> None:
        for series, quote in held.items():
            if isinstance(series, Stored) and series.reads_as == "unknown date":
                raise InputError(
                    f"{self._key}: {quote()}, which cannot be read as a date. Write such dates as "
                    f'2024-03-04, or add "$as": "day-first" or "$as": "month-first" beside '
                    f"{self._operator} to leave them out."
                )

    def _require_comparable(self, held: Mapping[Series, Callable[[], str]]) -> None:
        """An empty page must not hide that values such as 10k were never compared."""
        stored = (each for each in held if isinstance(each, Stored))
        unlike = next((each for each in stored if each.reads_as or each.kind == "number"), None)
        if unlike and all(self._bound_for(each) is None for each in held):
            fix = "" if self._reads_texts else ', or add "$as": "decimal-point" to read numbers'
            raise InputError(
                f"{self._key}: {held[unlike]()}, and no picture has a {min(self._values)} there. "
                f"Write the bound as the values are written{fix}."
            )

    def _bound_for(self, series: Series) -> Any:
        """None if the series is not compared."""
        if isinstance(series, Stored):
            if series.kind == "text" and isinstance(self._bound, str):
                # A text with a meaning is compared by that alone.
                is_unread = series.reads_as == "digits" or (
                    series.reads_as == "unknown date" and "number" in self._values
                )
                is_text = not self._values or (is_unread and not self._unit)
                return text_key(self._bound) if is_text else None
            if series.kind != "number":
                return None
            series = Derived("number")
        elif not self._reads_texts:
            return None
        if (value := self._values.get(series.meaning)) is None:
            return None
        if series.is_doubtful and series.notation != self._notations[series.meaning]:
            return None
        if series.meaning == "number":
            is_alike = not (self._unit and series.unit) or series.unit == self._unit
            return rough_number(value) if is_alike else None
        if series.unit == ("local clock" if value.tzinfo else "instant"):
            return None
        return microseconds(value, in_utc=series.unit == "instant")


def ranges_of(wanted: Filter | None, tables: Tables, state: State) -> dict[Comparison, Range]:
    """Those of all its parts. Raises InputError for one that has no single meaning."""
    if not wanted or not (asked := [each for part in wanted.parts() for each in part.ranges()]):
        return {}
    held = {
        key: {series: partial(tables.quote, key, image_id) for series, image_id in its.items()}
        for key, its in tables.examples(state, wanted.metadata_keys()).items()
    }
    return {each: Range(each, held[each.key]) for each in asked}
