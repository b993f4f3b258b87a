"""Copies: each picture's signature, and the groups that were found."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "signatures",
        sa.Column("id", Id, primary_key=True),
        sa.Column("image_id", Id, sa.ForeignKey("images.id", ondelete="CASCADE"), nullable=False),
        sa.Column("signature", sa.LargeBinary(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("signatures_image", "signatures", ["image_id"], unique=True)
    op.create_table(
        "copies",
        sa.Column("image_id", Id, sa.ForeignKey("images.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.BigInteger(), nullable=False),
    )
    op.create_index("copies_number", "copies", ["number", "image_id"])
