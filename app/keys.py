"""Access keys and sign-ins. Only hashes are stored; both are random, so a plain hash is enough."""

import hashlib
import secrets
from datetime import timedelta
from typing import NamedTuple

from app.errors import NotFoundError, UnauthorizedError
from app.storage import keys
from app.storage.database import AnyRow, Connection, Database
from app.storage.schema import now

SIGN_IN_LASTS = timedelta(days=30)


class Caller(NamedTuple):
    key_id: int | None
    can_write: bool

    @property
    def only_sessions_of(self) -> int | None:
        """None for a caller who may see everyone's."""
        return None if self.can_write else self.key_id


LOCAL_USER = Caller(None, can_write=True)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _insert(writing: Connection, name: str, can_write: bool) -> tuple[int, str]:
    key = f"lt_{secrets.token_hex(24)}"
    return keys.insert(writing, name, _digest(key), can_write), key


def _caller(key: AnyRow | None) -> Caller:
    if key is None or key.revoked_at:
        raise UnauthorizedError("That key is wrong or has been revoked.")
    if key.suspended:
        raise UnauthorizedError(
            "That key was suspended when the collection was restored from a backup. "
            f"`likethese keys resume {key.id}` makes it work again."
        )
    return Caller(key.id, key.can_write)


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, *, can_write: bool) -> tuple[int, str]:
        """The key's id, and the key itself, which cannot be read again."""
        with self._database.write() as connection:
            return _insert(connection, name, can_write)

    def create_first(self) -> str | None:
        """A read-write key, if the collection has had none since it was made or restored."""
        with self._database.write() as connection:
            if all(key.suspended for key in keys.listing(connection)):
                return _insert(connection, "first key", can_write=True)[1]
        return None

    def all(self) -> list[AnyRow]:
        with self._database.read() as connection:
            return keys.listing(connection)

    def revoke(self, key_id: int) -> None:
        with self._database.write() as connection:
            if not keys.change_unrevoked(connection, key_id, revoked_at=now()):
                raise NotFoundError(f"There is no key with id {key_id} to revoke.")

    def resume(self, key_id: int) -> None:
        with self._database.write() as connection:
            if not keys.change_unrevoked(connection, key_id, suspended=False):
                raise NotFoundError(f"There is no key with id {key_id}, or it has been revoked.")

    def caller(self, key: str) -> Caller:
        with self._database.read() as connection:
            return _caller(keys.with_digest(connection, _digest(key)))

    def sign_in(self, key: str) -> str:
        """A token for a browser to keep in the key's place."""
        caller, token = self.caller(key), secrets.token_hex(32)
        assert caller.key_id is not None
        with self._database.write() as connection:
            keys.sign_in(connection, _digest(token), caller.key_id, now() + SIGN_IN_LASTS)
        return token

    def signed_in_caller(self, token: str) -> Caller:
        with self._database.read() as connection:
            key = keys.signed_in_as(connection, _digest(token))
        if key is None:
            raise UnauthorizedError("That sign-in has ended. Sign in again.")
        return _caller(key)

    def sign_out(self, token: str) -> None:
        # Read first: a caller without a key must not be able to queue for the write lock.
        with self._database.read() as connection:
            if keys.signed_in_as(connection, _digest(token)) is None:
                return
        with self._database.write() as connection:
            keys.sign_out(connection, _digest(token))
