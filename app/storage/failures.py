"""Failures of the disk, the database, the object storage or a shard, as the user sees them."""

import errno

from obstore.exceptions import BaseError as ObjectStoreError
from sqlalchemy import exc

from app.errors import DiskFullError, UnavailableError
from app.storage.sqlite_files import is_disk_full
from core.errors import InputError
from index.interface import IndexUnavailableError

_POSTGRES_DISK_FULL = "53100"


def explained(error: BaseException) -> InputError | None:
    """None for a bug."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFullError()
    if isinstance(error, exc.DBAPIError):
        if is_disk_full(error.orig) or getattr(error.orig, "sqlstate", None) == _POSTGRES_DISK_FULL:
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
