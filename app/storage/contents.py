"""What follows from a picture's bytes alone, and so is the same for all that have them."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, bindparam, select

from app.storage import codes, copies, facts, frames, pictures
from app.storage.blobs import original_key, thumbnail_key
from app.storage.codes import Encoded
from app.storage.database import Connection
from app.storage.pictures import PRESENT, ROWS
from app.storage.rows import PictureRow
from app.storage.schema import attachments, images
from core.facts.values import Facts

_COLUMNS = ("sha256", "media_type", "size", "width", "height", "duration", "warning", "turn")
_SAME = images.c.sha256 == bindparam("sha256")
_PRESENT = ROWS.where(_SAME, PRESENT).order_by(images.c.id).limit(1)
_ANY = ROWS.where(_SAME).order_by(images.c.id).limit(1)
_SHOWN = select(images.c.id).where(_SAME, PRESENT).limit(1)
_UPLOADED = _SHOWN.where(images.c.uploaded)
_ATTACHED = (
    select(attachments.c.image_id).where(attachments.c.sha256 == bindparam("sha256")).limit(1)
)


@dataclass(frozen=True)
class Content:
    columns: dict[str, Any]
    encoded: Encoded
    embedded: Facts
    is_read: bool = True
    """False if it comes from a picture whose facts are yet to be read."""


def identical(connection: Connection, sha256: str) -> PictureRow | None:
    """The first picture with these bytes; a missing one only if none is present."""
    same = {"sha256": sha256}
    return connection.execute(_PRESENT, same).first() or connection.execute(_ANY, same).first()


def present_ids(connection: Connection, sha256: str) -> list[int]:
    return list(connection.scalars(_SHOWN.limit(None), {"sha256": sha256}))


def needed_keys(connection: Connection, sha256: str) -> list[str]:
    """The stored files of these bytes that any picture still has a use for."""

    def exists(query: Select[Any]) -> bool:
        return connection.scalar(query, {"sha256": sha256}) is not None

    is_stored = exists(_UPLOADED) or exists(_ATTACHED)
    return [thumbnail_key(sha256)] * exists(_SHOWN) + [original_key(sha256)] * is_stored


def read(connection: Connection, epoch: str, row: PictureRow) -> Content:
    columns = {name: getattr(row, name) for name in _COLUMNS}
    embedded, is_read = facts.of_file(connection, row)
    return Content(columns, codes.encoded(connection, epoch, row), embedded, is_read)


def insert(writing: Connection, epoch: str, image_id: int, new: Content, **columns: Any) -> None:
    columns |= new.columns | {"code": new.encoded.code}
    pictures.insert(writing, image_id, columns, new.encoded.vector)
    frames.insert(writing, epoch, image_id, new.encoded.frames)
    facts.set_embedded(writing, image_id, new.embedded, is_new=True, is_read=new.is_read)


def replace(writing: Connection, epoch: str, image_id: int, new: Content) -> None:
    """A missing picture is then present. The caller refreshes its facts."""
    before = writing.execute(ROWS.where(images.c.id == image_id)).one()
    is_alike = (before.code, before.media_type) == (new.encoded.code, new.columns["media_type"])
    # Another picture, or one that was stripped of all its metadata, withdraws no keyword.
    if not is_alike or new.embedded == Facts():
        facts.forget_unlisted(writing, image_id, new.embedded)
    pictures.update(writing, image_id, **{"turn": None} | new.columns)
    pictures.set_present(writing, image_id)
    facts.set_embedded(writing, image_id, new.embedded, is_read=new.is_read)
    copies.unsign(writing, image_id)
    codes.set_encoded(writing, epoch, image_id, new.encoded)
