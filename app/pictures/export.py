"""Any number of pictures as CSV, JSON Lines or a zip of their originals, streamed."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, Literal

from zipstream import ZipStream

from app.codes.current import CurrentCodes
from app.errors import NotFoundError
from app.pictures.catalog import Catalog
from app.pictures.originals import Originals
from app.pictures.records import Image
from app.storage.database import in_chunks
from core.folders import SUFFIXES

Format = Literal["csv", "jsonl", "zip"]
Exported = Mapping[int, Mapping[str, Any] | None]
"""For each picture's id, whatever is known of its `score`, `box` and `time`."""

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson", "zip": "application/zip"}
_COLUMNS = [
    "id",
    "name",
    "score",
    *(name for name in Image.model_fields if name not in ("id", "name")),
    "box",
    "time",
]
_UNMATCHED = dict.fromkeys(("score", "box", "time"))
_ROWS_AT_ONCE = 500
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_UNSAFE_IN_FILE_NAME = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')


class Exports:
    def __init__(self, current: CurrentCodes, catalog: Catalog, originals: Originals) -> None:
        self._current = current
        self._catalog = catalog
        self._originals = originals

    def stream(self, chosen: Exported, file_format: Format) -> Iterator[bytes]:
        if file_format == "zip":
            return _zip(self._originals, chosen)
        return (_csv if file_format == "csv" else _json_lines)(_records(self._catalog, chosen))


def file_name(name: str, media_type: str) -> str:
    """A picture's name as one harmless path component, ending in what the file really is."""
    last = PurePosixPath(name.replace("\\", "/")).name
    safe = _UNSAFE_IN_FILE_NAME.sub("_", last).strip(" .").encode()[-180:].decode(errors="ignore")
    fitting = SUFFIXES[media_type]
    return safe if safe.lower().endswith(fitting) else f"{safe or 'picture'}{fitting[0]}"


def _records(catalog: Catalog, chosen: Exported) -> Iterator[list[dict[str, Any]]]:
    for ids in in_chunks(list(chosen), _ROWS_AT_ONCE):
        page = catalog.describe(ids)
        yield [
            {**each.model_dump(mode="json"), **_UNMATCHED, **(chosen[each.id] or {})}
            for each in page
        ]


def _json_lines(pages: Iterator[list[dict[str, Any]]]) -> Iterator[bytes]:
    for page in pages:
        yield "".join(json.dumps(record) + "\n" for record in page).encode()


def _csv(pages: Iterator[list[dict[str, Any]]]) -> Iterator[bytes]:
    # Without the byte order mark, Excel misreads every accent.
    yield _csv_rows([_COLUMNS]).encode("utf-8-sig")
    for page in pages:
        yield _csv_rows([[_cell(row[column]) for column in _COLUMNS] for row in page]).encode()


def _csv_rows(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    # Quoted, or a spreadsheet that splits on semicolons could find a formula inside a name.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _zip(originals: Originals, chosen: Exported) -> Iterator[bytes]:
    archive = ZipStream()
    missing = []
    for image_id in chosen:
        try:
            original = originals.original(originals.row(image_id))
        except NotFoundError as error:
            missing.append(f"{error}\n")
            continue
        entry = f"{image_id}-{file_name(original.name, original.media_type)}"
        archive.add(original.chunks(), entry, size=original.size)
        yield from archive.all_files()
    if missing:
        archive.add("".join(missing).encode(), "missing.txt")
    yield from archive.finalize()
