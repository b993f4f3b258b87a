"""Records: pictures with an external id, which are their own whoever else has their bytes."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from app.errors import ConflictError
from app.storage import pictures
from app.storage.database import IDS, Connection, rows_among
from app.storage.pictures import MISSING, ROWS
from app.storage.rows import IdentityRow, PictureRow
from app.storage.schema import files, former_contents, images

IDENTITIES = select(*images.c["id", "external_id", "sha256", "missing_since"])

_CANDIDATES = 1000
_WITH_EXTERNAL_ID = ROWS.where(images.c.external_id == bindparam("external_id"))
_HOLDS_FILES = images.c.external_id.is_not(None) & images.c.files_of.is_(None)
_LAST_AT = ROWS.where(_HOLDS_FILES, MISSING, images.c.last_path == bindparam("path")).limit(1)
_SEEN_AT = (
    select(images.c.id, files.c.path)
    .join_from(files, images, images.c.id == files.c.image_id)
    .where(_HOLDS_FILES, files.c.sha256 == bindparam("sha256"))
    .limit(_CANDIDATES)
)
_LOST_AT = (
    select(images.c.id, images.c.last_path)
    .where(_HOLDS_FILES, MISSING, images.c.sha256 == bindparam("sha256"))
    .limit(_CANDIDATES)
)


def with_external_id(connection: Connection, external_id: str) -> PictureRow | None:
    """A missing picture too."""
    return connection.execute(_WITH_EXTERNAL_ID, {"external_id": external_id}).first()


def with_external_ids(connection: Connection, names: Sequence[str]) -> dict[str, IdentityRow]:
    """Missing pictures too."""
    given = IDENTITIES.where(images.c.external_id.is_not(None), images.c.external_id.in_(IDS))
    return {row.external_id: row for row in rows_among(connection, given, names)}


def set_external_id(writing: Connection, image_id: int, external_id: str) -> None:
    if (other := with_external_id(writing, external_id)) and other.id != image_id:
        raise ConflictError(f"Image {other.id} already has the external_id {external_id!r}.")
    pictures.update(writing, image_id, external_id=external_id)
    # A file that turns up with bytes which it once had must not take it over.
    writing.execute(former_contents.delete().where(former_contents.c.image_id == image_id))


def missing_at(connection: Connection, path: bytes) -> PictureRow | None:
    return connection.execute(_LAST_AT, {"path": path}).first()


def last_seen(connection: Connection, sha256: str) -> list[tuple[int, bytes, bool]]:
    """The records that have these bytes in a folder: an id, a path, and whether it is missing."""
    return [
        (image_id, path, query is _LOST_AT)
        for query in (_SEEN_AT, _LOST_AT)
        for image_id, path in connection.execute(query, {"sha256": sha256})
    ]
