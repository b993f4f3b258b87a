"""Lists of themes. Each is kept as it was found, so that its themes hold still while in use."""

from collections.abc import Collection

from sqlalchemy import delete, select

from app.errors import NotFoundError
from app.filter import Filter, ThemeKey
from app.storage import sessions
from app.storage.database import Connection, insert_new
from app.storage.rows import ThemesRow
from app.storage.schema import now, themes

KEPT = 1000


def is_stored(connection: Connection, digest: str) -> bool:
    return bool(connection.scalar(select(themes.c.digest).where(themes.c.digest == digest)))


def holding(connection: Connection, theme: ThemeKey) -> ThemesRow:
    row = connection.execute(select(themes).where(themes.c.digest == theme.digest)).one_or_none()
    if row is None or theme.number >= len(row.sampled):
        raise unknown()
    return row


def unknown() -> NotFoundError:
    return NotFoundError("There is no such theme, or no longer. List the themes again.")


def require(connection: Connection, wanted: Filter | None) -> None:
    for theme in wanted.theme_keys() if wanted else ():
        holding(connection, theme)


def add(
    writing: Connection, digest: str, epoch: str, centres: bytes, sampled: Collection[list[int]]
) -> None:
    """The oldest lists make room, but for those that a session's filter names."""
    row = {"digest": digest, "epoch": epoch, "centres": centres, "sampled": sampled}
    writing.execute(insert_new(writing, themes).values(**row, found_at=now()))
    latest_first = select(themes.c.digest).order_by(themes.c.found_at.desc())
    if old := set(writing.scalars(latest_first.offset(KEPT))):
        filters = (Filter(**session.filter) for session in sessions.with_filters(writing))
        old -= {theme.digest for wanted in filters for theme in wanted.theme_keys()}
        writing.execute(delete(themes).where(themes.c.digest.in_(old)))
