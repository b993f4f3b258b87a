"""Pictures outlive their files; sign-ins, receipts and the kinds of change."""

import posixpath
import secrets
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _hand_over_superseded()
    op.drop_table("superseded")
    op.execute("INSERT INTO excluded SELECT DISTINCT sha256 FROM files WHERE image_id IS NULL")
    _mark_missing()
    op.execute(
        "UPDATE images SET named = TRUE WHERE sha256 IS NOT NULL AND NOT uploaded"
        " AND missing_since IS NULL"
        " AND name NOT IN (SELECT name FROM files WHERE image_id = images.id)"
    )
    _note_upload_folders()
    op.execute("UPDATE sessions SET version = round")


def _add_columns() -> None:
    for table, column in (
        ("changes", sa.Column("kind", sa.Text(), nullable=False, server_default="codes")),
        ("images", sa.Column("named", sa.Boolean())),
        ("images", sa.Column("missing_since", sa.DateTime())),
        ("images", sa.Column("last_path", sa.LargeBinary())),
        ("sessions", sa.Column("version", sa.Integer(), nullable=False, server_default="0")),
        ("sessions", sa.Column("earlier_words", sa.JSON(none_as_null=True))),
        ("concepts", sa.Column("complete", sa.Boolean(), nullable=False, server_default=sa.true())),
        ("keys", sa.Column("suspended", sa.Boolean(), nullable=False, server_default=sa.false())),
    ):
        op.add_column(table, column)
    for name, column, having, method in (
        ("size", "size", "size", None),
        ("missing", "id", "missing_since", None),
        ("missing_code", "code", "missing_since", "hash"),
        ("missing_path", "last_path", "missing_since", "hash"),
    ):
        where = sa.text(f"{having} IS NOT NULL")
        op.create_index(
            f"images_{name}",
            "images",
            [column],
            sqlite_where=where,
            postgresql_where=where,
            postgresql_using=method,
        )
    op.create_index("sessions_updated_at", "sessions", ["updated_at"])


def _owned_by(table: str, name: str, **options: bool) -> sa.Column[int]:
    return sa.Column(name, Id, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def _add_tables() -> None:
    op.create_table(
        "upload_folders",
        _owned_by("images", "image_id", primary_key=True),
        sa.Column("folder", sa.Text(), primary_key=True),
    )
    op.create_table(
        "former_contents",
        sa.Column("sha256", sa.Text(), primary_key=True),
        _owned_by("images", "image_id"),
        sa.Column("unlike", sa.Boolean(), nullable=False),
        sa.Index("former_contents_image", "image_id"),
    )
    op.create_table("excluded", sa.Column("sha256", sa.Text(), primary_key=True))
    op.create_table(
        "receipts",
        sa.Column("digest", sa.Text(), primary_key=True),
        _owned_by("sessions", "session_id", nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Index("receipts_session", "session_id"),
        sa.Index("receipts_created_at", "created_at"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), primary_key=True),
        _owned_by("keys", "key_id", nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
    )


def _run(statement: str, **values: object) -> sa.CursorResult:
    return op.get_bind().execute(sa.text(statement), values)


def _hand_over_superseded() -> None:
    """A scan that was stopped left an edited file's labels on its old picture."""
    successors = dict(_run("SELECT image_id, successor_id FROM superseded").all())

    def has_file(image_id: int) -> bool:
        return _run("SELECT 1 FROM files WHERE image_id = :id", id=image_id).first() is not None

    for old, new in sorted(successors.items()):
        for _ in successors:  # It may have been edited again, or back.
            if not has_file(new):
                new = successors.get(new, new)
        if has_file(old) or not has_file(new):
            continue
        ids = {"old": old, "new": new}
        _run(
            "INSERT INTO tags SELECT :new, tag FROM tags WHERE image_id = :old"
            " ON CONFLICT DO NOTHING",
            **ids,
        )
        if not _run("SELECT 1 FROM attributes WHERE image_id = :new", **ids).first():
            _run(
                "INSERT INTO attributes SELECT :new, digest FROM attributes WHERE image_id = :old",
                **ids,
            )
            _run(
                "UPDATE images SET metadata = (SELECT metadata FROM images WHERE id = :old)"
                " WHERE id = :new",
                **ids,
            )
        _run(
            "UPDATE marks SET image_id = :new WHERE image_id = :old"
            " AND image_id IN (SELECT id FROM images WHERE id = :old AND NOT uploaded)"
            " AND session_id NOT IN (SELECT session_id FROM marks WHERE image_id = :new)",
            **ids,
        )


def _mark_missing() -> None:
    without_file = _run(
        "SELECT id, sha256 FROM images WHERE sha256 IS NOT NULL AND NOT uploaded"
        " AND NOT EXISTS (SELECT 1 FROM files WHERE image_id = images.id)"
    )
    images = sa.table("images", sa.column("id"), sa.column("missing_since", sa.DateTime()))
    now = datetime.now(UTC).replace(tzinfo=None)
    for image_id, sha256 in without_file.all():
        op.execute(images.update().where(images.c.id == image_id).values(missing_since=now))
        _run("INSERT INTO trash VALUES (:sha256) ON CONFLICT DO NOTHING", sha256=sha256)
        _run("UPDATE collection SET revision = revision + 1")
        _run(
            "INSERT INTO changes SELECT revision, :stamp, :first, :stop, 'codes' FROM collection",
            stamp=secrets.token_hex(8),
            first=image_id,
            stop=image_id + 1,
        )


def _note_upload_folders() -> None:
    uploads = _run("SELECT id, name FROM images WHERE sha256 IS NOT NULL AND uploaded").all()
    folders = ((image_id, posixpath.dirname(name)) for image_id, name in uploads)
    rows = [
        {"id": i, "folder": folder} for i, folder in folders if 0 < len(folder.encode()) <= 2048
    ]
    if rows:
        op.get_bind().execute(sa.text("INSERT INTO upload_folders VALUES (:id, :folder)"), rows)
