"""Rows as CSV and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

Rows = Sequence[Mapping[str, Any]]

FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


def json_lines(columns: Sequence[str], pages: Iterable[Rows]) -> Iterator[bytes]:
    for page in pages:
        yield "".join(json.dumps({c: row[c] for c in columns}) + "\n" for row in page).encode()


def csv_file(columns: Sequence[str], pages: Iterable[Rows]) -> Iterator[bytes]:
    yield csv_header(columns)
    for page in pages:
        yield csv_rows(columns, page)


def csv_header(columns: Sequence[str]) -> bytes:
    # Without the byte order mark, Excel misreads every accent.
    return _lines([columns]).encode("utf-8-sig")


def csv_rows(columns: Sequence[str], rows: Rows) -> bytes:
    return _lines([_cell(row[column]) for column in columns] for row in rows).encode()


def _lines(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    # Quoted, or a spreadsheet that splits on semicolons could find a formula inside a name.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
