"""Which collections there are, as the default one's database records it."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, select

from app.errors import ConflictError
from app.settings import DEFAULT_COLLECTION
from app.storage.database import Connection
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


def with_name(connection: Connection, name: str) -> Entry | None:
    row = connection.execute(_WITH_NAME, {"name": name}).first()
    return Entry(*row) if row else None


def require_free(connection: Connection, name: str) -> None:
    if name == DEFAULT.name or with_name(connection, name):
        raise ConflictError(f"There is already a collection named {name!r}.")


def publish(writing: Connection, entry: Entry) -> None:
    require_free(writing, entry.name)
    this = collections.c.uuid == entry.uuid, collections.c.deleted_at.is_(None)
    if not writing.execute(collections.update().where(*this).values(name=entry.name)).rowcount:
        raise ConflictError(f"The unfinished collection {entry.name!r} was cleared away.")


def carry_grants(writing: Connection, copies: Mapping[str, str]) -> None:
    """Let keys that were limited to each of these uuids use its copy instead."""
    limited = select(keys.c.id, keys.c.collections).where(keys.c.collections.is_not(None))
    for key_id, uuids in writing.execute(limited).all():
        carried = [copies[uuid] for uuid in uuids if uuid in copies]
        writing.execute(keys.update().where(keys.c.id == key_id).values(collections=carried))
