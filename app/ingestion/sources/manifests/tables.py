"""Tables as numbered rows, and those that are text: CSV and JSON Lines, as people save them."""

import csv
import json
import math
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from app.notation import read
from core.errors import InputError
from core.text import UNDECODED, open_text

PATH_COLUMNS = (
    *("path", "paths", "file_path", "image_path", "img_path", "file", "image_file"),
    *("file_name", "image", "picture", "photo"),
)
OWN_COLUMNS = (*PATH_COLUMNS, "name", "external_id", "tags", "metadata")
_KNOWN = {name.replace("_", ""): name for name in OWN_COLUMNS} | {"tag": "tags"}
_ROW_LENGTH = 2**20
_LINES_IN_A_ROW = 1_000
_TITLE_LINES = 10

Line = tuple[int, str]
Fields = dict[str, Any]
Parsed = tuple[int, Fields | str]
"""A line's number, and its fields or what is wrong with it."""
Cells = tuple[int, list[str] | str]
_Place = TypeVar("_Place")


class Table:
    """Gives its rows as often as asked. Their values are those of JSON."""

    files: list[Path]
    columns: list[str]
    """Empty where each row names its own."""
    remarks: list[str]

    def __iter__(self) -> Iterator[Parsed]:
        raise NotImplementedError


def json_value(value: Any) -> Any:
    """For a cell of a typed table."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        is_whole = isinstance(value, Decimal) and value == int(value)
        return int(value) if is_whole else float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(json_value, value))
    if isinstance(value, dict):
        return {key: json_value(each) for key, each in value.items()}
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _known_name(column: str) -> str | None:
    return _KNOWN.get(re.sub(r"[\s_-]", "", column.casefold()))


def column_name(written: str) -> str:
    """Price and PRICE are price, but productId is written so on purpose."""
    name = written if re.search("[a-z][A-Z]", written) else written.lower()
    return _known_name(name) or " ".join(name.split())


def json_key(written: str) -> str:
    return _known_name(written) or written


def named_columns(path: Path, header: Iterable[str]) -> list[str]:
    columns = list(map(column_name, header))
    for name, count in Counter(columns).items():
        if name and count > 1:
            raise InputError(f"{path} has two columns for {name!r}. Rename or remove one.")
    return columns


def names_columns(cells: list[str], known: Collection[str]) -> bool:
    return any(_known_name(cell) or column_name(cell) in known for cell in cells)


def find_header(
    lines: Iterable[tuple[_Place, list[str]]],
    known: Collection[str],
    *,
    titles_are_certain: bool = False,
) -> _Place | None:
    """It is the first line, unless that is a title: narrower than one that names columns.

    With `titles_are_certain`, a lone cell above a wider line is always a title.
    """
    header, width = None, 0
    for place, cells in islice(lines, _TITLE_LINES):
        is_named = names_columns(cells, known)
        may_follow = is_named or (titles_are_certain and width == 1)
        if not width or (may_follow and len(cells) > width and not any(map(read, cells))):
            header, width = place, len(cells)
            if is_named:
                break
    return header


def open_table(path: Path, known: Collection[str] = ()) -> "JsonLines | Csv":
    if not path.is_file():
        raise InputError(f"{path} is not a file. A manifest is read twice, so it cannot be a pipe.")
    first = next((text.strip() for _, text in _lines(path) if text.strip()), "")
    if not first:
        raise InputError(f"{path} is empty.")
    if "\0" in first or first.startswith("PK\3\4"):
        raise InputError(
            f"{path} is not CSV, JSON Lines, Parquet or .xlsx. In a spreadsheet, save as CSV UTF-8."
        )
    if first == "{" or re.match(r"\[\s*(\{|$)", first):
        raise InputError(f"{path} is one JSON document. JSON Lines has an object on each line.")
    is_json = first.startswith("{") or path.suffix.lower() in (".jsonl", ".ndjson")
    return JsonLines(path) if is_json else Csv(path, known)


def _lines(path: Path) -> Iterator[Line]:
    with open_text(path) as file:
        for number, text in enumerate(iter(lambda: file.readline(_ROW_LENGTH), ""), 1):
            rest = text
            while len(rest) == _ROW_LENGTH and not rest.endswith("\n"):
                rest = file.readline(_ROW_LENGTH)
            yield number, text


def _unreadable(text: str) -> str | None:
    if len(text) >= _ROW_LENGTH:
        return f"it is longer than {_ROW_LENGTH:,} characters"
    if UNDECODED in text:
        return "it is not UTF-8; save the file as UTF-8"
    return None


class JsonLines(Table):
    def __init__(self, path: Path) -> None:
        self._path, self.files, self.columns, self.remarks = path, [path], [], []

    def __iter__(self) -> Iterator[Parsed]:
        for line, text in _lines(self._path):
            if not text.isspace():
                yield line, _unreadable(text) or self._fields(text)

    @staticmethod
    def _fields(text: str) -> Fields | str:
        try:
            # Files joined end to end keep their marks; pandas writes NaN for "no value".
            found = json.loads(text.lstrip("\ufeff"), parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            return f"it is not JSON ({getattr(error, 'msg', 'too large')})"
        if not isinstance(found, dict):
            return "it is not a JSON object"
        fields = {json_key(key): value for key, value in found.items()}
        return fields if len(fields) == len(found) else "two of its keys mean the same"


class Grid(Table):
    """Cells of text under a header. All the cells of a column decide its type."""

    separator = ""

    def __init__(self, path: Path) -> None:
        header = next(self._cells(), (0, "it is missing"))[1]
        if isinstance(header, str):
            raise InputError(f"The header of {path} cannot be read: {header}.")
        while not header[-1]:
            header = header[:-1]
        self.files, self.columns = [path], named_columns(path, header)
        # A first column without a name is the index that pandas writes.
        nameless = [at for at, name in enumerate(header[1:], 2) if not name]
        self.remarks = [f"Column {at} has no name: left out." for at in nameless[:1]]

    def __iter__(self) -> Iterator[Parsed]:
        width = len(self.columns)
        for line, cells in islice(self._cells(), 1, None):
            if isinstance(cells, str):
                yield line, cells
            elif len(cells) < width or any(cells[width:]):
                yield line, f"it has {len(cells):,} cells, and the header has {width:,}"
            else:
                yield line, {n: t or None for n, t in zip(self.columns, cells, strict=False) if n}

    def _cells(self) -> Iterator[Cells]:
        """The header, and then each row that is not blank."""
        raise NotImplementedError


class Csv(Grid):
    def __init__(self, path: Path, known: Collection[str] = ()) -> None:
        self._path = path
        self._header_line, self.separator = self._find_header(known)
        super().__init__(path)

    def _find_header(self, known: Collection[str]) -> tuple[int, str]:
        filled = (each for each in _lines(self._path) if each[1].strip(",; \t\n"))
        top = []
        for line, text in islice(filled, _TITLE_LINES):
            if stated := re.fullmatch(r'"?sep=([,;\t|])"? *\n?', text, re.IGNORECASE):
                return line + 1, stated[1]
            unquoted = re.sub('"[^"]*"', "", text)
            separator = max("\t;,|", key=lambda each: (unquoted.count(each), each == ","))
            cells = list(filter(None, (cell.strip('" \n') for cell in text.split(separator))))
            top.append(((line, separator), cells))
        return find_header(top, known) or (1, ",")

    def _cells(self) -> Iterator[Cells]:
        """A quote that is never closed spoils only the line it is on."""
        lines = islice(_lines(self._path), self._header_line - 1, None)
        again, taken = deque[Line](), list[Line]()

        def feed() -> Iterator[str]:
            while len(taken) < _LINES_IN_A_ROW and (
                line := again.popleft() if again else next(lines, None)
            ):
                taken.append(line)
                yield line[1]

        while True:
            rows = csv.reader(feed(), delimiter=self.separator, skipinitialspace=True, strict=True)
            try:
                for row in rows:
                    if any(cells := [cell.strip() for cell in row]):
                        yield taken[0][0], _unreadable("".join(row)) or cells
                    taken.clear()
                return
            except csv.Error:
                yield taken[0][0], "a quote is misplaced or never closed, or a cell is too long"
                again.extendleft(reversed(taken[1:]))
                taken.clear()
