"""Access keys. Only their hashes are stored; they are random, so a plain hash is enough."""

import hashlib
import secrets
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.errors import NotFoundError, UnauthorizedError
from app.storage.database import AnyRow, Database
from app.storage.schema import keys, now


class Caller(NamedTuple):
    key_id: int | None
    can_write: bool


LOCAL_USER = Caller(None, can_write=True)


def _digest(key: str) -> str:
    return hashlib.sha256(key.strip().encode()).hexdigest()


def _insert(writing: Connection, name: str, can_write: bool) -> tuple[int, str]:
    key = f"lt_{secrets.token_hex(24)}"
    new = keys.insert().values(
        name=name, digest=_digest(key), can_write=can_write, created_at=now()
    )
    return writing.execute(new.returning(keys.c.id)).scalar_one(), key


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, *, can_write: bool) -> tuple[int, str]:
        """The key's id, and the key itself, which cannot be read again."""
        with self._database.write() as connection:
            return _insert(connection, name, can_write)

    def create_first(self) -> str | None:
        """A read-write key, if the collection has never had one."""
        with self._database.write() as connection:
            if connection.scalar(select(keys.c.id).limit(1)) is None:
                return _insert(connection, "first key", can_write=True)[1]
        return None

    def all(self) -> list[AnyRow]:
        public = select(*(column for column in keys.c if column.name != "digest"))
        with self._database.read() as connection:
            return list(connection.execute(public.order_by(keys.c.id)))

    def revoke(self, key_id: int) -> None:
        live = keys.update().where(keys.c.id == key_id, keys.c.revoked_at.is_(None))
        with self._database.write() as connection:
            if not connection.execute(live.values(revoked_at=now())).rowcount:
                raise NotFoundError(f"There is no key with id {key_id} to revoke.")

    def caller(self, key: str) -> Caller:
        live = select(keys).where(keys.c.digest == _digest(key), keys.c.revoked_at.is_(None))
        with self._database.read() as connection:
            row = connection.execute(live).first()
        if row is None:
            raise UnauthorizedError("That key is wrong or has been revoked.")
        return Caller(row.id, row.can_write)
