"""The outlines of concepts' pictures, and a person's word that a picture's boxes are all there."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Json = sa.JSON(none_as_null=True)


def upgrade() -> None:
    for table, flag in (("marks", "finished"), ("concepts", "outlining")):
        op.add_column(
            table, sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.create_table(
        "outlines",
        sa.Column(
            "concept_id", Id, sa.ForeignKey("concepts.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("image_id", Id, sa.ForeignKey("images.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("least_probability", sa.Double()),
        sa.Column("time", sa.Double()),
        sa.Column("guessed", Json),
        sa.Column("traced", Json, nullable=False),
    )
    op.create_index("outlines_image", "outlines", ["image_id"])
