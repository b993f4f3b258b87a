"""Which collections there are, as the default one's database records it."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, select

from app.errors import ConflictError
from app.settings import DEFAULT_COLLECTION
from app.storage.database import Connection
from app.storage.rows import DeletedCollectionRow
from app.storage.schema import now
from app.storage.server_schema import collections, keys


class Entry(NamedTuple):
    """A name can be deleted and used again. A uuid never is, so files and keys go by that."""

    name: str
    uuid: str


DEFAULT = Entry(DEFAULT_COLLECTION, DEFAULT_COLLECTION)

_NAMED = select(collections.c.name, collections.c.uuid).where(collections.c.name.is_not(None))
_WITH_NAME = _NAMED.where(collections.c.name == bindparam("name"))


def entries(connection: Connection) -> list[Entry]:
    return [DEFAULT, *sorted(Entry(*row) for row in connection.execute(_NAMED))]


def named(connection: Connection, name: str) -> Entry | None:
    row = connection.execute(_WITH_NAME, {"name": name}).first()
    return Entry(*row) if row else None


def require_free(connection: Connection, name: str) -> None:
    if name == DEFAULT.name or named(connection, name):
        raise ConflictError(f"There is already a collection named {name!r}.")


def reserve(writing: Connection, uuid: str, storage: str | None) -> None:
    writing.execute(collections.insert().values(uuid=uuid, storage=storage, created_at=now()))


def publish(writing: Connection, entry: Entry) -> None:
    require_free(writing, entry.name)
    this = collections.c.uuid == entry.uuid, collections.c.deleted_at.is_(None)
    if not writing.execute(collections.update().where(*this).values(name=entry.name)).rowcount:
        raise ConflictError(f"The unfinished collection {entry.name!r} was cleared away.")


def abandon(writing: Connection, uuid: str) -> bool:
    """False if it has been published."""
    this = collections.update().where(collections.c.uuid == uuid, collections.c.name.is_(None))
    return bool(writing.execute(this.values(deleted_at=now())).rowcount)


def delete(writing: Connection, uuid: str, storage: str | None) -> None:
    this = collections.update().where(collections.c.uuid == uuid)
    writing.execute(this.values(name=None, deleted_at=now()))
    if storage:
        writing.execute(this.values(storage=storage))


def unfinished(connection: Connection, begun_before: datetime) -> list[str]:
    nameless = collections.c.name.is_(None), collections.c.deleted_at.is_(None)
    old = select(collections.c.uuid).where(*nameless, collections.c.created_at <= begun_before)
    return list(connection.scalars(old))


def deleted(connection: Connection) -> list[DeletedCollectionRow]:
    return list(
        connection.execute(select(collections).where(collections.c.deleted_at.is_not(None)))
    )


def forget(writing: Connection, uuid: str) -> None:
    writing.execute(collections.delete().where(collections.c.uuid == uuid))


def carry_grants(writing: Connection, copies: Mapping[str, str]) -> None:
    """Let keys that were limited to each of these uuids use its copy instead."""
    limited = select(keys.c.id, keys.c.collections).where(keys.c.collections.is_not(None))
    for key_id, uuids in writing.execute(limited).all():
        carried = [copies[uuid] for uuid in uuids if uuid in copies]
        writing.execute(keys.update().where(keys.c.id == key_id).values(collections=carried))
