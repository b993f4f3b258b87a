"""Which file lay at a path, and how a sidecar turns a picture.

Files and sidecars are read again, for the people, orientations and dates in them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("files", sa.Column("inode", sa.Text()))
    op.add_column("images", sa.Column("turn", sa.Integer()))
    op.add_column("images", sa.Column("turn_due", sa.Integer()))
    due = sa.text("turn_due IS NOT NULL")
    op.create_index("images_turn_due", "images", ["id"], sqlite_where=due, postgresql_where=due)
    op.execute(
        "UPDATE images SET turn = 0, turn_due = 1"
        " WHERE media_type = 'image/heif' AND sha256 IS NOT NULL"
    )
    op.execute("UPDATE facts SET is_read = false")
    op.execute("UPDATE files SET sidecars = '' WHERE sidecars IS NOT NULL")
