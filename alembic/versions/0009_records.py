"""Records under their users' own ids, and the files that are uploaded with a picture."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _index(name: str, columns: list[str], condition: str, **options: Any) -> None:
    where = sa.text(condition)
    op.create_index(name, "images", columns, sqlite_where=where, postgresql_where=where, **options)


def upgrade() -> None:
    op.add_column("images", sa.Column("external_id", sa.Text()))
    op.add_column("images", sa.Column("files_of", Id))
    op.add_column("images", sa.Column("listed", sa.JSON(none_as_null=True)))
    op.drop_index("images_sha256", "images")
    _index("images_external_id", ["external_id"], "external_id IS NOT NULL", unique=True)
    _index("images_files_of", ["files_of"], "files_of IS NOT NULL")
    _index("images_sha256", ["sha256"], "sha256 IS NOT NULL AND external_id IS NULL", unique=True)
    _index("images_content", ["sha256", "id"], "sha256 IS NOT NULL")
    op.create_table(
        "attachments",
        sa.Column("image_id", Id, sa.ForeignKey("images.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
    )
    op.create_index("attachments_sha256", "attachments", ["sha256"])
