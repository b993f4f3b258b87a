"""Records under their users' own ids."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("images", sa.Column("external_id", sa.Text()))
    given = sa.text("external_id IS NOT NULL")
    op.create_index(
        "images_external_id",
        "images",
        ["external_id"],
        unique=True,
        sqlite_where=given,
        postgresql_where=given,
    )
