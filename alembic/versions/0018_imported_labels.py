"""What imported boxes bring with them, and an index that finds a mark among 100,000."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("marks", sa.Column("polygons", sa.JSON(none_as_null=True)))
    op.add_column(
        "marks", sa.Column("crowd", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.drop_index("marks_image", "marks")
    op.create_index("marks_image", "marks", ["image_id", "session_id"])
