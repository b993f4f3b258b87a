"""Manifests: CSV or JSON Lines with a row for each picture or vector."""

import ast
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from app import limits
from app.fields import ExternalId, Folder, Metadata, Tags
from app.ingestion.manifest_files import PATH_COLUMNS, Fields, is_own_export, open_table
from core.errors import InputError

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_EXPORTED = ("paths", "name", "external_id", "tags", "metadata")


class Row(BaseModel):
    """None is what the manifest does not speak of; an empty cell of `tags` is no tags."""

    line: int
    path: Path | None = None
    """Absolute. Whether a file lies there has not been asked."""
    name: Folder | None = None  # As long as a path, which names often are.
    external_id: ExternalId | None = None
    tags: Tags | None = None
    metadata: Metadata | None = None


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

    def __init__(self, path: Path, *, needs_paths: bool = False) -> None:
        self.path = path
        self.folder = str(path.absolute().parent.resolve())
        self._needs_paths = needs_paths
        self._table = open_table(path)
        self.count, self.warnings = self._table.count, self._table.warnings
        columns = self._table.columns
        if needs_paths and columns and not set(columns) & set(PATH_COLUMNS):
            raise InputError(
                f"{path} has no column named path. Its first line must name the columns, "
                f"and it has {', '.join(repr(each[:40]) for each in columns[:10])}."
            )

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
        if is_own_export(fields):
            fields = {name: fields[name] for name in _EXPORTED if name in fields}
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
            line=line, path=path, name=name, external_id=external_id, tags=tags, metadata=metadata
        )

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
        return path.parent.resolve() / path.name if ".." in text else path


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
