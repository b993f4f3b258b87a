"""The rows of CSV and JSON Lines files, as people save them, each with the number of its line."""

import csv
import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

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


def _known_name(column: str) -> str | None:
    return _KNOWN.get(re.sub(r"[\s_-]", "", column.casefold()))


def column_name(written: str) -> str:
    """Price and PRICE are price, but productId is written so on purpose."""
    name = written if re.search("[a-z][A-Z]", written) else written.lower()
    return _known_name(name) or " ".join(name.split())


def open_table(path: Path) -> "JsonLines | Csv":
    if not path.is_file():
        raise InputError(f"{path} is not a file. A manifest is read twice, so it cannot be a pipe.")
    first = next((text.strip() for _, text in _lines(path) if text.strip()), "")
    if not first:
        raise InputError(f"{path} is empty.")
    if "\0" in first or first.startswith("PK\3\4"):
        raise InputError(f"{path} is not CSV or JSON Lines. In a spreadsheet, save as CSV UTF-8.")
    if first == "{" or re.match(r"\[\s*(\{|$)", first):
        raise InputError(f"{path} is one JSON document. JSON Lines has an object on each line.")
    is_json = first.startswith("{") or path.suffix.lower() in (".jsonl", ".ndjson")
    return JsonLines(path) if is_json else Csv(path)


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


class JsonLines:
    def __init__(self, path: Path) -> None:
        self._path = path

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
        fields = {_known_name(key) or key: value for key, value in found.items()}
        return fields if len(fields) == len(found) else "two of its keys mean the same"


class Csv:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._header_line, self.separator = self._find_header()
        header = next(self._cells(), (0, "it is missing"))[1]
        if isinstance(header, str):
            raise InputError(f"The header of {path} cannot be read: {header}.")
        while not header[-1]:
            header.pop()
        self.columns = list(map(column_name, header))
        for name, count in Counter(self.columns).items():
            if name and count > 1:
                raise InputError(f"{path} has two columns for {name!r}. Rename or remove one.")

    def __iter__(self) -> Iterator[Parsed]:
        width = len(self.columns)
        for line, cells in islice(self._cells(), 1, None):
            if isinstance(cells, str):
                yield line, cells
            elif len(cells) < width or any(cells[width:]):
                yield line, f"it has {len(cells):,} cells, and the header has {width:,}"
            else:
                yield line, {n: t or None for n, t in zip(self.columns, cells, strict=False) if n}

    def _find_header(self) -> tuple[int, str]:
        """It is the first line, unless that is a title: narrower than one that names columns."""
        top = islice(
            (each for each in _lines(self._path) if each[1].strip(",; \t\n")), _TITLE_LINES
        )
        header, width = (1, ","), 0
        for line, text in top:
            if stated := re.fullmatch(r'"?sep=([,;\t|])"? *\n?', text, re.IGNORECASE):
                return line + 1, stated[1]
            unquoted = re.sub('"[^"]*"', "", text)
            separator = max("\t;,|", key=lambda each: (unquoted.count(each), each == ","))
            cells = list(filter(None, (cell.strip('" \n') for cell in text.split(separator))))
            is_named = any(map(_known_name, cells))
            if not width or (is_named and len(cells) > width and not any(map(read, cells))):
                header, width = (line, separator), len(cells)
                if is_named:
                    break
        return header

    def _cells(self) -> Iterator[tuple[int, list[str] | str]]:
        """Without blank rows. A quote that is never closed spoils only the line it is on."""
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
