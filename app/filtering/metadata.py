"""The columns of metadata keys. Only keys that are asked for are read and kept."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from app import limits, notation
from app.filtering.columns import Column, Kind, Mask, equality_key, rough_number
from app.notation import Meaning, Notation

Entries = Iterable[tuple[int, dict[str, Any]]]
"""Rows, each with its metadata."""

_DIGIT = re.compile(r"\d")


class Stored(NamedTuple):
    """Values as they are: entries themselves, or the members of their lists."""

    role: Literal["whole", "member"]
    kind: Kind
    reads_as: Meaning | Literal["unknown date", "digits"] | None = None
    """Of a text. "digits" has some, but is like neither a number nor a date."""


class Derived(NamedTuple):
    """What texts mean, and numbers so large that a float only orders them."""

    meaning: Meaning
    unit: str = ""
    """Of a date: "clock", or for one with an offset both "local clock" and "instant"."""
    notation: Notation | None = None
    is_doubtful: bool = False
    """Whether the same rows are also there under the other notation."""


Series = Stored | Derived
Columns = dict[Series, Column]


def microseconds(moment: datetime, *, in_utc: bool = False) -> int:
    since = moment.replace(tzinfo=None) - datetime.min
    offset = moment.utcoffset() if in_utc else None
    return (since - (offset or timedelta())) // timedelta(microseconds=1)


def values_at(value: Any, path: str) -> Iterator[Any]:
    """A dot leads into an object, or into each object of a list. A key may have dots itself."""
    if isinstance(value, list):
        if members := [each for member in value for each in values_at(member, path)]:
            yield [one for each in members for one in (each if isinstance(each, list) else [each])]
    elif isinstance(value, dict):
        if path in value:
            yield value[path]
        elif "." in path:
            heads = (key for key in value if path.startswith(key) and path[len(key)] == ".")
            inner = (each for key in heads for each in values_at(value[key], path[len(key) + 1 :]))
            yield from islice(inner, 1)


class Metadata:
    def __init__(self, entries: Callable[[], Entries]) -> None:
        self._entries = entries
        self._keys: LRUCache[str, Columns] = LRUCache(limits.CONDITIONS)

    def __getitem__(self, key: str) -> Columns:
        self.read([key])
        return self._keys[key]

    def read(self, keys: Collection[str]) -> None:
        """Any number of keys take one pass."""
        if unread := [key for key in keys if self._keys.get(key) is None]:
            self._keys.update(_columns(self._entries(), unread))

    def held(self) -> dict[str, Columns]:
        return dict(self._keys)

    def inherit(self, earlier: dict[str, Columns], stale: Mask, changed: Entries) -> None:
        """Take over what was `held`, reading only the `changed` entries of the `stale` rows."""
        for key, fresh in _columns(changed if earlier else (), earlier).items():
            parts = defaultdict(list)
            for series, (values, rows) in earlier[key].items():
                parts[series].append(Column(values[~stale[rows]], rows[~stale[rows]]))
            for series, column in fresh.items():
                parts[series].append(column)
            merged = {series: Column.merged(columns) for series, columns in parts.items()}
            self._keys[key] = {series: c for series, c in merged.items() if len(c.rows)}


def first_rows(columns: Columns, among: Mask, known: Collection[Series]) -> dict[Series, int]:
    """For each series that is not yet `known`, one of its rows."""
    found: dict[Series, NDArray[np.uint16]] = {
        series: rows[among[rows]] for series, (_, rows) in columns.items() if series not in known
    }
    return {series: int(rows.min()) for series, rows in found.items() if len(rows)}


def _columns(entries: Entries, keys: Collection[str]) -> dict[str, Columns]:
    gathered: dict[str, dict[Series, tuple[Any, Any]]] = {key: {} for key in keys}
    for row, metadata in entries:
        for key, its in gathered.items():
            for value in values_at(metadata, key):
                for series, kept in _series_of(value):
                    if series not in its:
                        its[series] = array("H"), array("d") if type(kept) is float else []
                    rows, values = its[series]
                    rows.append(row)
                    values.append(kept)
    return {
        key: {series: Column.of(*pairs) for series, pairs in its.items()}
        for key, its in gathered.items()
    }


def _series_of(value: Any, role: Any = "whole") -> Iterator[tuple[Series, Any]]:
    kind, kept = equality_key(value)
    if kind == "text" and _DIGIT.search(value):
        if reading := notation.read(value):
            yield Stored(role, kind, reading.meaning), kept
            yield from _derived(reading)
        else:
            is_dated = notation.is_meant_as_date(value)
            yield Stored(role, kind, "unknown date" if is_dated else "digits"), kept
        return
    yield Stored(role, kind), kept
    if kind == "other" and type(value) in (int, float):
        yield Derived("number"), rough_number(value)
    elif role == "whole" and isinstance(value, list):
        for member in value:
            yield from _series_of(member, "member")


def _derived(reading: notation.Reading) -> Iterator[tuple[Derived, Any]]:
    for written, value in reading.values.items():
        if reading.meaning == "number":
            scales = {reading.standard_unit: rough_number(value)}
        elif value.tzinfo:
            scales = {
                "local clock": microseconds(value),
                "instant": microseconds(value, in_utc=True),
            }
        else:
            scales = {"clock": microseconds(value)}
        for unit, kept in scales.items():
            yield Derived(reading.meaning, unit, written, reading.is_doubtful), kept
