"""Failures that are not bugs, each with a message for the user."""

import errno
import sqlite3

from obstore.exceptions import BaseError as ObjectStoreError
from sqlalchemy import exc

from core.errors import InputError
from index.interface import IndexUnavailableError


class NotFoundError(InputError):
    pass


class ConflictError(InputError):
    pass


class ReencodedError(ConflictError):
    def __init__(self) -> None:
        super().__init__("The collection was re-encoded meanwhile. Try again.")


class UnauthorizedError(InputError):
    pass


class ForbiddenError(InputError):
    pass


class StalledError(InputError):
    pass


class BusyError(InputError):
    pass


class UnavailableError(InputError):
    pass


class DiskFullError(InputError):
    def __init__(self) -> None:
        super().__init__("The disk is full. Free some space and try again; nothing was lost.")


_POSTGRES_DISK_FULL = "53100"
_SQLITE_DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


def explained(error: BaseException) -> InputError | None:
    """The user's view of a failure of the disk, the database, the storage or a shard."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFullError()
    if isinstance(error, exc.DBAPIError):
        if (
            getattr(error.orig, "sqlite_errorcode", None) in _SQLITE_DISK_FULL
            or getattr(error.orig, "sqlstate", None) == _POSTGRES_DISK_FULL
        ):
            return DiskFullError()
        if isinstance(error, exc.OperationalError) or type(error) is exc.DatabaseError:
            return UnavailableError(f"The database cannot be used: {_first_line(error.orig)}")
    if isinstance(error, exc.TimeoutError):
        return UnavailableError("The database is too busy. Try again shortly.")
    if isinstance(error, ObjectStoreError):
        return UnavailableError(f"The object storage cannot be used: {_first_line(error)}")
    if isinstance(error, IndexUnavailableError):
        return UnavailableError(str(error))
    return None


def _first_line(error: BaseException | None) -> str:
    return str(error).partition("\n")[0]
