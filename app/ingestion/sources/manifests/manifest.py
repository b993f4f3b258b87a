"""Manifests: tables with a row for each picture or vector."""

import ast
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from app import limits
from app.fields import ExternalId, Folder, Metadata, Tags
from app.ingestion.sources.manifests.columns import Column
from app.ingestion.sources.manifests.facts import FACT_FIELDS, chosen_facts
from app.ingestion.sources.manifests.formats import open_manifest
from app.ingestion.sources.manifests.spelling import DiskSpelling
from app.ingestion.sources.manifests.tables import (
    OWN_COLUMNS,
    PATH_COLUMNS,
    Csv,
    Fields,
    Grid,
    Table,
    column_name,
    json_key,
)
from app.storage import filters
from app.storage.changes import read_state
from app.storage.database import Database
from core.errors import InputError

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_EXPORTED = ("paths", "name", "external_id", "tags", "metadata")
_ESCAPED_FORMULA = re.compile(r"^'(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
_HELD_VALUES = 1000  # So many of the collection's values tell the type of a key.


class Row(BaseModel):
    """None is what the manifest does not speak of; an empty cell of `tags` is no tags."""

    line: int
    path: Path | None = None
    """Absolute. Whether a file lies there has not been asked."""
    name: Folder | None = None  # As long as a path, which names often are.
    external_id: ExternalId | None = None
    tags: Tags | None = None
    metadata: Metadata | None = None
    facts: dict[str, Any] = {}


@dataclass(frozen=True)
class BadRow:
    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line:,}: {self.reason}"


class Manifest:
    """Gives `count` rows, good or bad, as often as asked, and holds one at a time.

    Making one reads the file through, and raises InputError if none of it can be used.
    `warnings` say which columns may not have the type that was meant.
    """

    def __init__(
        self,
        path: Path,
        *,
        needs_paths: bool = False,
        types: Mapping[str, str] = {},
        columns: Mapping[str, str] = {},
        table: Table | None = None,
    ) -> None:
        """The user stated `types`, by column, and the `columns` that are to fill fields.

        `table` is for the one that came with the vectors at `path`.
        """
        self.path = path
        self._needs_paths = needs_paths
        self._table = table = table or open_manifest(path, set(map(column_name, columns.values())))
        self.files, header = table.files, table.columns
        spelled = column_name if header else json_key
        self.types = {spelled(name): stated for name, stated in types.items()}
        self.sources = {field: spelled(name) for field, name in columns.items()}
        has = f"it has {', '.join(repr(each[:40]) for each in header[:10])}"
        if header and needs_paths and not {*header, *self.sources} & set(PATH_COLUMNS):
            raise InputError(
                f"{path} has no column named path. Its first line must name the columns, "
                f"and {has}. To use another, give --column path=NAME."
            )
        # Other tables have types of their own, so only stated ones apply to them.
        untyped = header if isinstance(table, Grid) else []
        between_commas = isinstance(table, Grid) and table.separator == ","
        self._columns = {
            name: Column(name, between_commas=between_commas)
            for name in untyped or self.types
            if name not in ("", *OWN_COLUMNS, *self.sources.values()) and not _is_own_export(header)
        }
        dates = Column(self.sources.get("taken_at", ""))
        self.count, unseen, unused = 0, set(self.types) - {dates.name}, set(self.sources.values())
        for line, fields in table:
            self.count += 1
            if not isinstance(fields, str):
                unused.difference_update(fields)
                dates.see(fields.get(dates.name), line)
                for name in self._columns.keys() & fields:
                    unseen.discard(name)
                    self._columns[name].see(fields[name], line)
        if unused := unused.difference(header):
            raise InputError(
                f"--column names {min(unused)!r}, but {path} has no such column"
                + (f": {has}." if header else ".")
            )
        if unseen:
            raise InputError(
                f"--type names {min(unseen)!r}, but {path} has no such column of metadata."
            )
        self._read_date = dates.reader(self.types.get(dates.name, "date"), dates).read
        self._choose_readers({})
        self._disk = DiskSpelling()
        self._choose_folder()

    def _choose_folder(self) -> None:
        """The paths in shards start where their program ran: the folder, or one or two above."""
        self.folder = str(self.path.absolute().parent.resolve())
        if self.path.is_dir():
            own = self.path.resolve()
            for folder in (own, *own.parents[:2]):
                self.folder = str(folder)
                first = next((row.path for row in self if isinstance(row, Row)), None)
                if first and os.path.lexists(first):
                    return
            self.folder = str(own.parent)

    def keep_types_of(self, database: Database) -> None:
        """A key that the collection has keeps its type, unless another was stated."""
        held = {name: Column(name) for name in self._columns.keys() - self.types.keys()}
        wanted = set(held)
        with database.read() as connection:
            entries = filters.read_metadata(connection, read_state(connection).ids)
            while wanted and (entry := next(entries, None)):
                for name in wanted.intersection(entry[1]):
                    held[name].see(entry[1][name])
                    if held[name].cells == _HELD_VALUES:
                        wanted.remove(name)
        self._choose_readers(held)

    def _choose_readers(self, held: Mapping[str, Column]) -> None:
        self._readers = {
            name: column.reader(self.types.get(name), held.get(name, Column(name)))
            for name, column in self._columns.items()
        }
        self.warnings = self._table.remarks + [
            r.warning for r in self._readers.values() if r.warning
        ]

    def __iter__(self) -> Iterator[Row | BadRow]:
        for line, fields in self._table:
            try:
                yield BadRow(line, fields) if isinstance(fields, str) else self._row(line, fields)
            except ValidationError as error:
                first = error.errors()[0]
                yield BadRow(
                    line, f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}"
                )
            except ValueError as error:
                yield BadRow(line, str(error))

    def _row(self, line: int, fields: Fields) -> Row:
        named = {field: fields.get(name) for field, name in self.sources.items()}
        if _is_own_export(fields):
            fields = {name: fields[name] for name in _EXPORTED if name in fields}
            if isinstance(self._table, Csv):
                fields = {name: _ESCAPED_FORMULA.sub("", t or "") for name, t in fields.items()}
        facts = self._take_named(named, fields) if named else {}
        for key, (read, _) in self._readers.items():
            if isinstance(text := _text(fields.get(key)), str):
                fields[key] = None
                # A column named `price_currency` wins over the sign of a price.
                fields.update((k, v) for k, v in read(text).items() if fields.get(k) is None)
        path = self._take_path(fields)
        name = fields.pop("name", None)
        name = _text(name.strip() if isinstance(name, str) else name)
        external_id = _text(fields.pop("external_id", None))
        if isinstance(external_id, str) and _ROUNDED.fullmatch(external_id):
            raise ValueError(
                f"a spreadsheet rounded the external_id to {external_id}; format its column as text"
            )
        tags = _tags(fields.pop("tags")) if "tags" in fields else None
        metadata = _metadata(fields) if fields else None
        return Row(
            line=line,
            path=path,
            name=name,
            external_id=external_id,
            tags=tags,
            metadata=metadata,
            facts=facts,
        )

    def _take_named(self, named: Fields, fields: Fields) -> dict[str, Any]:
        """Puts the columns that the user named in their fields' places, and returns the facts."""
        for name in self.sources.values():
            fields.pop(name, None)
        facts = {field: named.pop(field) for field in FACT_FIELDS if field in named}
        fields.update(named)
        if isinstance(when := facts.get("taken_at"), str):
            facts["taken_at"] = self._read_date(when)[self.sources["taken_at"]]
        return chosen_facts(facts)

    def _take_path(self, fields: Fields) -> Path | None:
        """A URL stays among the fields, to be kept as metadata."""
        column = next((name for name in PATH_COLUMNS if name in fields), "path")
        text = fields.get(column)
        if column == "paths" and text is not None:
            listed = _literal(text, "paths") if str(text).startswith("[") else text
            text = next(iter(listed), None) if isinstance(listed, list) else listed
        if not isinstance(text, str | None):
            raise ValueError(f"{column} is not text")
        if text and _URL.match(text):
            if self._needs_paths:
                raise ValueError(f"{column} is a URL; download the file and give its path")
            return None
        fields.pop(column, None)
        if not text:
            if self._needs_paths:
                raise ValueError("it has no path")
            return None
        if "\0" in text or len(text) > limits.PATH_LENGTH:
            raise ValueError(f"{column} cannot be a file's path")
        path = Path(self.folder, text)
        if text.startswith("~/") or ("\\" in text and not os.path.lexists(path)):
            path = Path(self.folder, os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111
        path = self._disk.find(path)
        return path.parent.resolve() / path.name if ".." in text else path


def _is_own_export(columns: list[str] | Fields) -> bool:
    return all(name in columns for name in ("id", "added_at", "sha256", "concepts"))


def _text(value: Any) -> Any:
    """JSON may have a number where text is meant."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return str(value) if type(value) is int else None if value == "" else value


def _tags(value: Any) -> Any:
    if isinstance(value, str):
        is_list = re.fullmatch(r"""\[\s*(["'\d].*)?\]""", value, re.DOTALL)
        value = _literal(value, "tags") if is_list else re.split(r"\s*[,;|\n]\s*", value)
    if isinstance(value, list):
        return [tag for tag in map(_text, value) if tag is not None]
    return [] if value is None else [_text(value)]


def _metadata(fields: Fields) -> Fields:
    stated = _literal(fields.pop("metadata", None) or {}, "metadata")
    if not isinstance(stated, dict):
        raise ValueError("metadata is not a JSON object")
    return stated | {key: value for key, value in fields.items() if value is not None}


def _literal(value: Any, column: str) -> Any:
    """JSON in a cell, or the Python that pandas writes in its place."""
    if not isinstance(value, str):
        return value
    for parse in (json.loads, lambda text: json.loads(json.dumps(ast.literal_eval(text)))):
        try:
            return parse(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise ValueError(f"{column} is not JSON")
