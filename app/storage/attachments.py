"""Files that were uploaded with a picture and are kept with it: a RAW, or a Live Photo's clip."""

from collections.abc import Iterator

from sqlalchemy import select

from app.storage import pictures
from app.storage.changes import note_change
from app.storage.database import Connection, Database
from app.storage.rows import AttachmentRow
from app.storage.schema import attachments


def of(connection: Connection, image_id: int) -> list[AttachmentRow]:
    own = select(attachments).where(attachments.c.image_id == image_id)
    return list(connection.execute(own.order_by(attachments.c.sha256)))


def every(database: Database) -> Iterator[AttachmentRow]:
    return database.in_key_order(select(attachments), *attachments.c["image_id", "sha256"])


def add(writing: Connection, image_id: int, **columns: object) -> None:
    writing.execute(attachments.insert(), columns | {"image_id": image_id})
    note_change(writing, "labels", [image_id])


def remove(writing: Connection, row: AttachmentRow) -> None:
    """The caller empties the trash once this is committed."""
    this = (attachments.c.image_id == row.image_id) & (attachments.c.sha256 == row.sha256)
    writing.execute(attachments.delete().where(this))
    note_change(writing, "labels", [row.image_id])
    pictures.discard_files(writing, row.sha256)
