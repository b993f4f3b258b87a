"""Copying a whole collection between any two stores: the heart of backup, restore and move."""

from collections.abc import Callable, Iterator

from sqlalchemy import Connection, Table, func, select, text
from tqdm import tqdm

from app.collection.images import delete_image
from app.collection.pictures import picture_rows, stored_keys
from app.errors import ConflictError
from app.storage import schema
from app.storage.blobs import read_blob
from app.storage.database import AnyRow
from app.storage.store import Store, log_change, read_state

# The target has its own identity, change log and stored files.
_NOT_COPIED = (schema.collection, schema.changes, schema.blobs, schema.trash, schema.staged)
_COPIED = [table for table in schema.schema.sorted_tables if table not in _NOT_COPIED]
_NUMBERED = (schema.sessions, schema.marks, schema.concepts, schema.keys)
_ROWS_AT_ONCE = 1000


def require_empty(connection: Connection) -> None:
    if not read_state(connection).unused:
        raise ConflictError("The destination already holds a collection. Choose an empty one.")


def copy_database(source: Store, target: Store) -> None:
    """The source as it is at one moment, into an empty target, in one transaction."""
    with source.database.frozen() as reading, target.database.write() as writing:
        require_empty(writing)
        state = read_state(reading)
        for table in reversed(_COPIED):
            writing.execute(table.delete())
        with tqdm(desc="Copying the database", unit=" rows", disable=None) as progress:
            for table in _COPIED:
                rows = reading.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
                for part in rows.partitions():
                    writing.execute(table.insert(), [row._asdict() for row in part])
                    progress.update(len(part))
        for table in _NUMBERED:
            _set_last_id(writing, table, _last_id(reading, table))
        writing.execute(schema.collection.update().values(next_id=state.next_id, epoch=state.epoch))
        log_change(writing, range(1, state.next_id))


def copy_files(
    listed: Store, read: Callable[[str], bytes], write: Callable[[str, bytes], None]
) -> Iterator[AnyRow]:
    """Copy the stored files of the images in `listed`; yields those whose upload is missing."""
    for row in tqdm(picture_rows(listed.database), "Copying files", unit=" images", disable=None):
        content = b""
        for key in stored_keys(row):
            if content := read(key):
                write(key, content)
        # The original comes last. A thumbnail can be made again.
        if row.uploaded and not content:
            yield row


def copy_files_while_serving(
    source: Store, copy: Store, write: Callable[[str, bytes], None]
) -> list[str]:
    """For a database just copied. Returns the names of uploads that the source has lost."""
    lost = []
    for row in copy_files(copy, lambda key: read_blob(source.blobs, key), write):
        still_there = select(schema.images.c.id).where(schema.images.c.id == row.id)
        with source.database.read() as connection:
            deleted_since = connection.scalar(still_there) is None
        if deleted_since:
            with copy.database.write() as connection:
                delete_image(connection, row)
        else:
            lost.append(row.name)
    return lost


def count_images(store: Store) -> int:
    with store.database.read() as connection:
        return connection.execute(select(func.count()).select_from(schema.images)).scalar_one()


def _last_id(connection: Connection, table: Table) -> int:
    """The highest id ever given out, which must not be given out again."""
    query = (
        "SELECT seq FROM sqlite_sequence WHERE name = :table"
        if connection.dialect.name == "sqlite"
        else "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id'))"
    )
    return int(connection.scalar(text(query), {"table": table.name}) or 0)


def _set_last_id(connection: Connection, table: Table, last: int) -> None:
    values = {"table": table.name, "last": last}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :last)"), values)
    elif last:
        connection.execute(
            text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"), values
        )
