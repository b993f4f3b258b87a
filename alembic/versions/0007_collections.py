"""Named collections, and keys that are limited to some of them or to searching."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("keys", sa.Column("collections", sa.JSON(none_as_null=True)))
    op.add_column(
        "keys", sa.Column("only_searches", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "collections",
        sa.Column("uuid", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), unique=True),
        sa.Column("storage", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("deleted_at", sa.DateTime()),
    )
