"""Connections, transactions and migrations, for SQLite and PostgreSQL alike."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy
from filelock import FileLock, Timeout
from sqlalchemy import Row, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import ConflictError, UnavailableError
from core.errors import InputError

FILE_NAME = "collection.sqlite"
FORMAT = "0006"  # The newest migration.

_OLDEST_SQLITE = (3, 35)  # For RETURNING.
_LOCK_SECONDS = 60
_POSTGRES_WRITE_LOCK = 0x6C696B65
_PARAMETERS_PER_STATEMENT = 10_000
_BUSY = "The collection is busy with a long change. Try again shortly."

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]
# Other packages pass these on, and run no SQL of their own.
Connection = sqlalchemy.Connection
URL = sqlalchemy.URL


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


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InputError(
            f"likethese needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, but this "
            f"Python has {sqlite3.sqlite_version}. Use a newer Python, or PostgreSQL (--database)."
        )


@contextmanager
def _holding(lock: "threading.Lock") -> Iterator[None]:
    if not lock.acquire(timeout=_LOCK_SECONDS):
        raise UnavailableError(_BUSY)
    try:
        yield
    finally:
        lock.release()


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
        self._next_writer = threading.Lock()
        self._writer = threading.Lock()
        if self.embedded:
            _require_recent_sqlite()
            self._next_process = FileLock(f"{url.database}.lock", _LOCK_SECONDS)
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
        """The only write transaction of any process, on disk by the time the block ends.

        Keep it short, and do long work as many. Whoever is next in line holds a second lock while
        waiting, or a writer that comes straight back for more would win every time.
        """
        with ExitStack() as held:
            # Threads queue here, where they hold no connection and are woken at once.
            with _holding(self._next_writer):
                held.enter_context(_holding(self._writer))
            connection = held.enter_context(self._engine.begin())
            if self.embedded:
                try:
                    with self._next_process.acquire(poll_interval=0.005):
                        connection.exec_driver_sql("BEGIN IMMEDIATE")
                except Timeout as error:
                    raise UnavailableError(_BUSY) from error
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_POSTGRES_WRITE_LOCK})")
            yield connection

    def damage(self) -> str | None:
        """What SQLite finds wrong with its file."""
        if not self.embedded:
            return None
        with self.read() as connection:
            verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
        return None if verdict == "ok" else str(verdict)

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
            with self._next_process, self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.write() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", scripts.dir.replace("%", "%%"))
            command.upgrade(config, "head")

    def close(self) -> None:
        self._engine.dispose()


def insert_new(writing: Connection, table: sqlalchemy.Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that passes over rows which are there already."""
    dialect = sqlite if writing.dialect.name == "sqlite" else postgresql
    return dialect.insert(table).on_conflict_do_nothing()  # type: ignore[no-any-return]


def migrations_folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "migrations"
    return in_wheel if in_wheel.is_dir() else package.parent / "alembic"
