"""Which type a column of texts has. All its cells decide, so that it is the same in every row."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from app import notation
from app.notation import DOUBTS, MEASURES, NOTATIONS, Meaning, Notation
from core.errors import InputError

NO_VALUE = re.compile(r"n/?a|nan|null|none|-|#[a-z/0]+[!?]?", re.IGNORECASE)
_TRUTH = {"true": True, "false": False}


class NumberCell(str):
    """A number from a workbook. Its point is a decimal point, whatever follows it."""


class Reader(NamedTuple):
    read: Callable[[str], dict[str, Any]]
    """From a cell to the metadata that it gives."""
    warning: str | None = None


class Column:
    def __init__(self, name: str, *, between_commas: bool = False) -> None:
        self.name = name
        self.cells = 0
        self._between_commas = between_commas
        self._counts = Counter[str]()
        self._first: dict[str, str] = {}
        self._units: set[str] = set()

    def see(self, value: Any, line: int = 0) -> None:
        if value is None or (isinstance(value, str) and NO_VALUE.fullmatch(value)):
            return
        self.cells += 1
        for kind in self._kinds(value):
            self._counts[kind] += 1
            if kind not in self._first:
                self._first[kind] = f"line {line:,} has {value!r:.40}"

    def _kinds(self, value: Any) -> Iterator[str]:
        if not isinstance(value, str):
            yield "JSON number" if type(value) in (int, float) else "JSON"
            return
        yield "text"
        reading = notation.read(value)
        for meaning in NOTATIONS:
            yield meaning if reading and reading.meaning == meaning else f"not {meaning}"
        if reading:
            self._units.add(reading.unit)
            if reading.is_doubtful and isinstance(value, NumberCell):
                yield "decimal-point"
            elif reading.is_doubtful:
                yield f"doubtful {reading.meaning}"
            else:
                yield from filter(None, reading.values)
            if notation.ISO_DATE.match(value):
                yield "ISO"
            yield from (mark for mark in ".," if mark in value)
        elif notation.CODE.fullmatch(value):
            yield "code"
        elif value.lower() in _TRUTH:
            yield "truth"
        elif value.startswith(("[", "{")) and _nested(value) is not None:
            yield "nested"

    def reader(self, stated: str | None, held: "Column") -> Reader:
        """`held` has seen values that the collection has under this key."""
        if stated:
            meaning: Meaning = "date" if stated in ("date", *NOTATIONS["date"]) else "number"
            return self._each(str) if stated == "text" else self._converter(meaning, stated)
        if held._mostly("JSON number") or held._mostly("ISO"):
            return self._converter("date" if held._mostly("ISO") else "number", insist=True)
        meaning = "date" if self._mostly("date") else "number"
        shown = {self._shown(meaning)} - {None}
        if held._mostly("text"):
            # Filters read such texts too, as long as all of them are written one way.
            shown |= {held._shown(meaning)} - {None}
            if len(shown) == 2:
                return self._converter(meaning, insist=True)
        elif self._counts["code"] or notation.names_identifier(self.name) or not self.cells:
            return self._each(str)
        elif self._counts["truth"] == self.cells:
            return self._each(lambda text: _TRUTH.get(text.lower()))
        elif self._counts["nested"] == self.cells:
            return self._each(_nested)
        elif self._mostly("date") or self._holds_plain_numbers():
            return self._converter(meaning)
        return self._each(str) if shown else self._as_written(meaning)

    def _as_written(self, meaning: Meaning) -> Reader:
        doubt = self._mostly(meaning) and self._doubt(meaning)
        return self._each(str, f"{doubt} Until then it is kept as text." if doubt else None)

    def _holds_plain_numbers(self) -> bool:
        is_quantity, counts = notation.names_quantity(self.name), self._counts
        if any(self._units) or not self._mostly("number"):
            return False
        if self._between_commas and counts["decimal-comma"] and not is_quantity:
            return False  # "38,40" may be two sizes.
        # One "ask us" must not cost every other price its type. Sizes such as 38, 40, XL are text.
        return is_quantity or bool(counts["."] or counts[","] or not counts["not number"])

    def _converter(
        self, meaning: Meaning, stated: str | None = None, *, insist: bool = False
    ) -> Reader:
        written = stated if stated in NOTATIONS[meaning] else self._shown(meaning)
        # Where the comma is the decimal mark, spreadsheets separate cells with semicolons.
        if not written and self._between_commas and meaning == "number" and not self._counts["."]:
            written = "decimal-point"
        if not written and (doubt := self._doubt(meaning)):
            if insist or stated:
                raise InputError(f"{doubt} Nothing was changed.")
            return self._as_written(meaning)
        # As bare numbers, 5 kg and 700 g would compare wrongly.
        with_units = bool(stated) or len(self._units - {""}) == 1

        def convert(text: str) -> dict[str, Any]:
            reading = notation.read(text)
            if reading is None or reading.meaning != meaning or (reading.unit and not with_units):
                return {self.name: None if NO_VALUE.fullmatch(text) else text}
            value = reading.value("decimal-point" if isinstance(text, NumberCell) else written)
            if meaning == "date":
                iso = (value if ":" in text else value.date()).isoformat()
                return {self.name: text if notation.ISO_DATE.match(text) else iso}
            beside = f"{self.name}_{'unit' if reading.unit in MEASURES else 'currency'}"
            return {self.name: value} | ({beside: reading.unit} if reading.unit else {})

        if not (others := self._counts[f"not {meaning}"]):
            return Reader(convert)
        holds = f"The column {self.name!r} holds {meaning}s, but {self._first[f'not {meaning}']}."
        return Reader(convert, f"{holds} Such cells ({others:,}) are kept as text.")

    def _each(self, read: Callable[[str], Any], warning: str | None = None) -> Reader:
        return Reader(lambda text: {self.name: read(text)}, warning)

    def _mostly(self, kind: str) -> bool:
        return 2 * self._counts[kind] > self.cells

    def _shown(self, meaning: Meaning) -> Notation | None:
        """By the cells that can be read in only one way, if they agree."""
        shown = [each for each in NOTATIONS[meaning] if self._counts[each]]
        return shown[0] if len(shown) == 1 else None

    def _doubt(self, meaning: Meaning) -> str | None:
        if not (example := self._first.get(f"doubtful {meaning}")):
            return None
        one, other = (shlex.quote(f"{self.name}={each}") for each in NOTATIONS[meaning])
        return (
            f"In the column {self.name!r}, {example}, which {DOUBTS[meaning]}. "
            f"Say which with --type {one} or --type {other}."
        )


def _nested(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
