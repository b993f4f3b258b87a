"""The filter in SQL: as conditions, as a listing, and as a mask for the scan."""

import os
from datetime import datetime, time
from typing import Any

import numpy as np
from bitarray import bitarray
from sqlalchemy import Column, ColumnElement, func, or_, select

from app.errors import NotFoundError
from app.filter import Filter
from app.storage.database import Connection
from app.storage.labels import attribute_digest
from app.storage.pictures import PRESENT
from app.storage.schema import attributes, concepts, files, images, members, tags, upload_folders


def _starts_with(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    # LIKE ignores case on SQLite alone.
    return func.substr(column, 1, len(prefix)) == prefix


def _in_folder(folder: str) -> ColumnElement[bool]:
    relative = folder.rstrip("/") + "/"
    on_disk = or_(
        _starts_with(files.c.folder + os.sep, folder.rstrip(os.sep) + os.sep),
        _starts_with(files.c.name, relative),
    )
    named = select(images.c.id).where(
        images.c.sha256.is_not(None), _starts_with(images.c.name, relative)
    )
    uploaded = select(upload_folders.c.image_id).where(
        _starts_with(upload_folders.c.folder + "/", relative)
    )
    in_files = select(files.c.image_id).where(on_disk)
    return images.c.id.in_(in_files.union(named.correlate(None), uploaded))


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


def listed_ids(
    connection: Connection,
    wanted: Filter | None,
    among: range,
    *,
    newest_first: bool,
    offset: int = 0,
    limit: int,
) -> list[int]:
    listing = select(images.c.id).where(
        images.c.id >= among.start,
        images.c.id < among.stop,
        PRESENT,
        *conditions(connection, wanted),
    )
    listing = listing.order_by(images.c.id.desc() if newest_first else images.c.id)
    return list(connection.scalars(listing.offset(offset).limit(limit)))


def mask(connection: Connection, wanted: Filter) -> bitarray | None:
    """The filter as a bit for each id, or None if it lets everything through."""
    where = conditions(connection, wanted)
    if not where:
        return None
    ids = np.fromiter(connection.scalars(select(images.c.id).where(PRESENT, *where)), np.int64)
    packed = np.zeros(ids.max(initial=0) // 8 + 1, np.uint8)
    np.bitwise_or.at(packed, ids >> 3, (1 << (ids & 7)).astype(np.uint8))
    return bitarray(packed.tobytes(), endian="little")
