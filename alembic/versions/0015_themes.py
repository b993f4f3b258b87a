"""The themes that were listed, so that each can be opened again as it was."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "themes",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("epoch", sa.Text(), nullable=False),
        sa.Column("centres", sa.LargeBinary(), nullable=False),
        sa.Column("sampled", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("found_at", sa.DateTime(), nullable=False),
    )
