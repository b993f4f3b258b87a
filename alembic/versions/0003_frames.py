"""Regions and video: a picture's frames, and where a crop was cut."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("encodings", sa.Column("regions", sa.Integer()))
    op.add_column("images", sa.Column("duration", sa.Double()))
    op.add_column("marks", sa.Column("box", sa.JSON(none_as_null=True)))
    op.add_column("marks", sa.Column("time", sa.Double()))
    op.add_column("marks", sa.Column("uncropped", sa.LargeBinary()))
    op.create_table(
        "frames",
        sa.Column("epoch", sa.Text(), primary_key=True),
        sa.Column("image_id", Id, sa.ForeignKey("images.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("time", sa.Double()),
        sa.Column("boxes", sa.LargeBinary(), nullable=False),
        sa.Column("codes", sa.LargeBinary(), nullable=False),
        sa.Column("whole", sa.LargeBinary()),
        sa.Column("regions", sa.LargeBinary(), nullable=False),
    )
    op.create_index("frames_image", "frames", ["image_id"])
