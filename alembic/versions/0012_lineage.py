"""What a collection shares with the one that it was restored or moved from."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("collection", sa.Column("inherited_lineage", sa.Text))
