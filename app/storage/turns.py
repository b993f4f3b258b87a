"""Pictures that a sidecar turns further than their files do.

`images.turn` is the turn that a picture's size, codes and boxes have had; null is none. Where its
sidecars now ask for another, `turn_due` holds that until the model has seen the picture again.
Thumbnails are shared by all pictures with the same bytes, and so are stored without the turn.
"""

from collections.abc import Sequence

from sqlalchemy import select

from app.storage.database import IDS, Connection, rows_among
from app.storage.pictures import PRESENT
from app.storage.rows import MarkRow
from app.storage.schema import facts, images, marks, sessions
from core.decoding.exif import upright_box

EXIF_IGNORED = 0
"""The `turn` of a HEIF that was indexed before its EXIF orientation was heeded."""

# The file's own orientation is known only once its facts have been read.
_DUE = (
    select(images.c.id).join(facts).where(images.c.turn_due.is_not(None), PRESENT, facts.c.is_read)
)


def due_ids(connection: Connection, among: Sequence[int] | None = None) -> list[int]:
    if among is None:
        return list(connection.scalars(_DUE))
    return [each for (each,) in rows_among(connection, _DUE.where(images.c.id.in_(IDS)), among)]


def boxes(connection: Connection, image_id: int) -> list[MarkRow]:
    """Retired marks too, as an undo brings them back."""
    drawn = select(*marks.c["id", "session_id", "box", "polygons"]).where(
        marks.c.image_id == image_id
    )
    return [mark for mark in connection.execute(drawn) if mark.box]


def turn_boxes(writing: Connection, image_id: int, turn: int) -> None:
    for mark in boxes(writing, image_id) if turn != 1 else ():
        polygons = mark.polygons and [
            [upright_box((x, y, x, y), turn)[:2] for x, y in part] for part in mark.polygons
        ]
        set_mark(writing, mark.id, box=upright_box(tuple(mark.box), turn), polygons=polygons)
        judging = sessions.update().where(sessions.c.id == mark.session_id)
        writing.execute(judging.values(version=sessions.c.version + 1))


def set_mark(writing: Connection, mark_id: int, **columns: object) -> None:
    writing.execute(marks.update().where(marks.c.id == mark_id).values(columns))
