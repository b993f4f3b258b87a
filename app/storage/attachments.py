"""Files that were uploaded with a picture and are kept with it: a RAW, or a Live Photo's clip."""

from collections.abc import Iterator

from sqlalchemy import select, tuple_

from app.storage import pictures
from app.storage.database import AnyRow, Connection, Database
from app.storage.schema import attachments

_ROWS_AT_ONCE = 1000


def of(connection: Connection, image_id: int) -> list[AnyRow]:
    own = select(attachments).where(attachments.c.image_id == image_id)
    return list(connection.execute(own.order_by(attachments.c.sha256)))


def every(database: Database) -> Iterator[AnyRow]:
    """Without holding a connection between."""
    key = attachments.c["image_id", "sha256"]
    listing = select(attachments).order_by(*key).limit(_ROWS_AT_ONCE)
    after = (0, "")
    while True:
        with database.read() as connection:
            rows = connection.execute(listing.where(tuple_(*key) > after)).all()
        if not rows:
            return
        yield from rows
        after = (rows[-1].image_id, rows[-1].sha256)


def add(writing: Connection, **columns: object) -> None:
    writing.execute(attachments.insert(), columns)


def remove(writing: Connection, row: AnyRow) -> None:
    """The caller empties the trash once this is committed."""
    this = (attachments.c.image_id == row.image_id) & (attachments.c.sha256 == row.sha256)
    writing.execute(attachments.delete().where(this))
    pictures.discard_files(writing, row.sha256)
