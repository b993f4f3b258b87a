"""The labels that a person has kept or corrected."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "checked_labels",
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column(
            "image_id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            sa.ForeignKey("images.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("label", sa.Text(), nullable=False),
    )
    op.create_index("checked_labels_image", "checked_labels", ["image_id"])
