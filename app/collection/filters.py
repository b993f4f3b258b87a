"""Which images a search or a listing may return."""

import hashlib
import json
import os
from datetime import date, datetime, time
from typing import Any

import numpy as np
from bitarray import bitarray
from pydantic import Field, model_validator
from sqlalchemy import Column, ColumnElement, Connection, func, or_, select

from app import limits
from app.errors import NotFoundError
from app.fields import Folder, Metadata, Request, Tags
from app.storage.schema import attributes, concepts, files, images, members, tags


class Filter(Request):
    """An image must meet every condition."""

    tags: Tags = []
    concepts: Tags = Field([], description="Names of saved concepts.")
    folder: Folder | None = Field(
        None, description="A full path, or the start of a name, as in `2024/june`; with subfolders."
    )
    taken_from: date | None = Field(None, description="The first day included.")
    taken_to: date | None = Field(None, description="The last day included.")
    metadata: Metadata = Field({}, description="Top-level entries that must be equal.")

    @model_validator(mode="after")
    def _sensible(self) -> "Filter":
        if self.taken_from and self.taken_to and self.taken_from > self.taken_to:
            raise ValueError("taken_from is after taken_to")
        if len(self.metadata) > limits.TAGS:
            raise ValueError(f"a filter takes at most {limits.TAGS} metadata entries")
        return self


def attribute_digest(key: str, value: Any) -> str:
    # JSON has one kind of number, so 2024.0 must equal 2024.
    plain = json.loads(json.dumps(value), parse_float=_plain_number)
    return hashlib.sha256(json.dumps([key, plain], sort_keys=True).encode()).hexdigest()[:32]


def _plain_number(digits: str) -> float:
    number = float(digits)
    return int(number) if number.is_integer() else number


def _starts_with(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    # LIKE ignores case on SQLite alone.
    return func.substr(column, 1, len(prefix)) == prefix


def _in_folder(folder: str) -> ColumnElement[bool]:
    relative = folder.rstrip("/") + "/"
    on_disk = or_(
        _starts_with(files.c.folder + os.sep, folder.rstrip(os.sep) + os.sep),
        _starts_with(files.c.name, relative),
    )
    uploaded = select(images.c.id).where(
        images.c.sha256.is_not(None), _starts_with(images.c.name, relative)
    )
    return images.c.id.in_(select(files.c.image_id).where(on_disk).union(uploaded.correlate(None)))


def _has_all(column: Column[Any], values: set[Any]) -> ColumnElement[bool]:
    # One subquery however many values: PostgreSQL takes minutes to plan hundreds of joins.
    image_id = column.table.c.image_id
    holders = select(image_id).where(column.in_(values))
    if len(values) > 1:
        holders = holders.group_by(image_id).having(func.count() == len(values))
    return images.c.id.in_(holders)


def conditions(connection: Connection, wanted: Filter | None) -> list[ColumnElement[bool]]:
    """The filter as conditions on the images table."""
    if wanted is None:
        return []
    named = select(concepts.c.name, concepts.c.id).where(concepts.c.name.in_(wanted.concepts))
    saved = dict(connection.execute(named).all()) if wanted.concepts else {}
    if unknown := set(wanted.concepts).difference(saved):
        raise NotFoundError(f"There is no concept named {min(unknown)!r}.")
    required: list[tuple[Column[Any], set[Any]]] = [
        (tags.c.tag, set(wanted.tags)),
        (attributes.c.digest, {attribute_digest(*entry) for entry in wanted.metadata.items()}),
        (members.c.concept_id, set(saved.values())),
    ]
    found = [_has_all(column, values) for column, values in required if values]
    if wanted.folder:
        found.append(_in_folder(wanted.folder))
    if wanted.taken_from:
        found.append(images.c.taken_at >= datetime.combine(wanted.taken_from, time.min))
    if wanted.taken_to:
        found.append(images.c.taken_at <= datetime.combine(wanted.taken_to, time.max))
    return found


def mask(connection: Connection, wanted: Filter) -> bitarray | None:
    """The filter as a bit for each id, or None if it lets everything through."""
    where = conditions(connection, wanted)
    if not where:
        return None
    ids = np.fromiter(connection.scalars(select(images.c.id).where(*where)), np.int64)
    packed = np.zeros(ids.max(initial=0) // 8 + 1, np.uint8)
    np.bitwise_or.at(packed, ids >> 3, (1 << (ids & 7)).astype(np.uint8))
    return bitarray(packed.tobytes(), endian="little")
