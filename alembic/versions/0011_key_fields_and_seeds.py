"""The fields that a search-only key may use, and examples that nobody judged."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("keys", sa.Column("fields", sa.JSON(none_as_null=True)))
    op.add_column(
        "marks", sa.Column("seed", sa.Boolean(), nullable=False, server_default=sa.false())
    )
