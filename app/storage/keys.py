"""The hashes of access keys and of browsers' sign-ins."""

from datetime import datetime
from typing import Any

from sqlalchemy import select

from app.errors import NotFoundError
from app.storage.database import Connection
from app.storage.rows import KeyRow
from app.storage.schema import now
from app.storage.server_schema import keys, sign_ins


def insert(writing: Connection, name: str, digest: str, **rights: Any) -> int:
    new = keys.insert().values(name=name, digest=digest, created_at=now(), **rights)
    key_id: int = writing.execute(new.returning(keys.c.id)).scalar_one()
    return key_id


def listing(connection: Connection) -> list[KeyRow]:
    public = select(*(column for column in keys.c if column.name != "digest"))
    return list(connection.execute(public.order_by(keys.c.id)))


def change(writing: Connection, key_id: int, **columns: Any) -> KeyRow:
    this = keys.update().where(keys.c.id == key_id, keys.c.revoked_at.is_(None))
    if changed := writing.execute(this.values(**columns).returning(keys)).first():
        return changed
    raise NotFoundError(f"There is no key with id {key_id}, or it has been revoked.")


def suspend_all(writing: Connection) -> int:
    """Returns how many had not been revoked."""
    revoked = writing.scalars(keys.update().values(suspended=True).returning(keys.c.revoked_at))
    return revoked.all().count(None)


def with_digest(connection: Connection, digest: str) -> KeyRow | None:
    return connection.execute(select(keys).where(keys.c.digest == digest)).first()


def with_id(connection: Connection, key_id: int) -> KeyRow | None:
    return connection.execute(select(keys).where(keys.c.id == key_id)).first()


def signed_in_as(connection: Connection, digest: str) -> KeyRow | None:
    live = select(keys).join(sign_ins).where(sign_ins.c.expires_at > now())
    return connection.execute(live.where(sign_ins.c.digest == digest)).first()


def sign_in(writing: Connection, digest: str, key_id: int, expires_at: datetime) -> None:
    writing.execute(sign_ins.delete().where(sign_ins.c.expires_at <= now()))
    writing.execute(sign_ins.insert().values(digest=digest, key_id=key_id, expires_at=expires_at))


def sign_out(writing: Connection, digest: str) -> None:
    writing.execute(sign_ins.delete().where(sign_ins.c.digest == digest))
