"""Audits, words to avoid, and what a concept was taught."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("sessions", sa.Column("without", sa.Text()))
    op.add_column("concepts", sa.Column("taught", sa.Text()))
    op.create_table(
        "draws",
        sa.Column(
            "session_id", Id, sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("pictures", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("next_id", sa.BigInteger(), nullable=False),
        sa.Column("among", sa.BigInteger(), nullable=False),
        sa.Column("known", sa.Integer(), nullable=False),
        sa.Column("marks", sa.Integer(), nullable=False),
    )
