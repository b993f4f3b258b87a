"""What files say of their pictures."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("images", sa.Column("caption", sa.Text()))
    op.add_column("images", sa.Column("rating", sa.Integer()))
    op.add_column("images", sa.Column("latitude", sa.Double()))
    op.add_column("images", sa.Column("longitude", sa.Double()))
    op.add_column("images", sa.Column("camera", sa.Text()))
