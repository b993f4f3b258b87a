"""Connections, transactions and migrations, for SQLite and PostgreSQL alike."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, Row, create_engine, event, exc, inspect, make_url, text

from app.errors import ConflictError, UnavailableError
from core.errors import InputError

FILE_NAME = "collection.sqlite"
FORMAT = "0001"  # The newest migration.

_LOCK_SECONDS = 60
_POSTGRES_WRITE_LOCK = 0x6C696B65
_PARAMETERS_PER_STATEMENT = 10_000

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]


def database_url(setting: str | None, data: Path) -> URL:
    if setting is None:
        return URL.create("sqlite", database=str(data.absolute() / FILE_NAME))
    try:
        url = make_url(setting)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InputError("--database must look like postgresql://USER:PASSWORD@HOST/NAME.")


def in_chunks(items: Sequence[T], size: int = _PARAMETERS_PER_STATEMENT) -> Iterator[Sequence[T]]:
    """Slices small enough for one statement's parameters."""
    for start in range(0, len(items), size):
        yield items[start : start + size]


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver's own BEGIN leaves migrations out.
    for pragma in (
        "synchronous = FULL",
        "fullfsync = ON",
        "foreign_keys = ON",
        "secure_delete = ON",
        "temp_store = MEMORY",  # Reading must work on a full disk.
        f"journal_size_limit = {64 * 2**20}",
    ):
        connection.execute(f"PRAGMA {pragma}")


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.embedded = url.get_backend_name() == "sqlite"
        self._writer = threading.Lock()
        if self.embedded:
            self._engine = create_engine(
                url, pool_size=8, max_overflow=-1, connect_args={"timeout": _LOCK_SECONDS}
            )
            event.listen(self._engine, "connect", _configure_sqlite)
        else:
            self._engine = create_engine(
                url,
                pool_size=10,
                max_overflow=10,
                pool_pre_ping=True,
                connect_args={"connect_timeout": 10},
            )

    def read(self) -> Connection:
        """A connection on which each statement sees all that was committed before it."""
        return self._engine.connect()

    @contextmanager
    def frozen(self) -> Iterator[Connection]:
        """A connection that sees one moment throughout, while writers go on."""
        with self._engine.connect() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only write transaction of any process, on disk by the time the block ends."""
        # Threads queue here, where they hold no connection and are woken at once.
        if not self._writer.acquire(timeout=_LOCK_SECONDS):
            raise UnavailableError("The collection is busy with a long change. Try again shortly.")
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(
                    "BEGIN IMMEDIATE"
                    if self.embedded
                    else f"SELECT pg_advisory_xact_lock({_POSTGRES_WRITE_LOCK})"
                )
                yield connection
        finally:
            self._writer.release()

    def format(self) -> str | None:
        """The last migration applied, or None where there is no collection."""
        if self.embedded and not Path(str(self.url.database)).exists():
            return None
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
            return found

    def migrate(self) -> None:
        """Reach the current format in one transaction; refuse a newer one untouched."""
        found = self.format()
        if found == FORMAT:
            return
        # Alembic is slow to import, and most starts have nothing to migrate.
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        scripts = ScriptDirectory(migrations_folder())
        if found and found not in {script.revision for script in scripts.walk_revisions()}:
            raise ConflictError(
                f"This collection is from a newer release (format {found}; this one reads up to "
                f"{FORMAT}). Upgrade likethese to open it."
            )
        if self.embedded:
            # SQLite does not wait its turn to change the journal.
            with FileLock(f"{self.url.database}.lock"), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.write() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", scripts.dir.replace("%", "%%"))
            command.upgrade(config, "head")

    def close(self) -> None:
        self._engine.dispose()


def migrations_folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "migrations"
    return in_wheel if in_wheel.is_dir() else package.parent / "alembic"
