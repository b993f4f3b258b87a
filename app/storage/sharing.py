"""Records that a manifest gave the same file.

A path belongs to one picture, its holder. The other records name that in `files_of`, and go
through whatever it does: edits, moves, going missing and coming back.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import func, select

from app.storage.changes import note_change
from app.storage.database import IDS, Connection, rows_among
from app.storage.schema import files, images

HOLDER = func.coalesce(images.c.files_of, images.c.id).label("holder")


def sharers(connection: Connection, holders: Collection[int]) -> list[int]:
    listing = select(images.c.id).where(images.c.files_of.is_not(None), images.c.files_of.in_(IDS))
    return [each for (each,) in rows_among(connection, listing, holders)]


def is_shared(connection: Connection, image_id: int) -> bool:
    """Whether its files are another record's too."""
    holder = select(HOLDER).where(images.c.id == image_id).correlate(None).scalar_subquery()
    sharer = select(images.c.id).where(images.c.files_of == holder).limit(1)
    return connection.scalar(sharer) is not None


def hand_over(writing: Connection, leaving: Sequence[int]) -> None:
    """Each one's files go to a record that shares them and stays. For one statement's ids."""
    heirs = (
        select(images.c.files_of, func.max(images.c.id))
        .where(images.c.files_of.in_(leaving), images.c.id.not_in(leaving))
        .group_by(images.c.files_of)
    )
    for holder, heir in writing.execute(heirs).all():
        writing.execute(images.update().where(images.c.files_of == holder).values(files_of=heir))
        writing.execute(images.update().where(images.c.id == heir).values(files_of=None))
        for column in files.c["image_id", "companion_of"]:
            writing.execute(files.update().where(column == holder).values({column: heir}))
        note_change(writing, "labels", [heir])


def leave_files(writing: Connection, image_id: int) -> None:
    """A file that no other record shares is then like that of a deleted picture."""
    hand_over(writing, [image_id])
    note_change(writing, "labels", [image_id])
    writing.execute(images.update().where(images.c.id == image_id).values(files_of=None))
    for column in files.c["image_id", "companion_of"]:
        writing.execute(files.update().where(column == image_id).values({column: None}))
