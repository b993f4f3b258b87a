"""What files say of their pictures."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("images", sa.Column("caption", sa.Text()))
    op.add_column("images", sa.Column("rating", sa.Integer()))
    op.add_column("images", sa.Column("latitude", sa.Double()))
    op.add_column("images", sa.Column("longitude", sa.Double()))
    op.add_column("images", sa.Column("camera", sa.Text()))
    op.drop_table("attributes")  # Filters are answered from memory.
    op.add_column("tags", sa.Column("from_file", sa.Boolean()))
    op.create_table("removed_tags", _image(), sa.Column("tag", sa.Text(), primary_key=True))
    op.create_table(
        "facts",
        _image(),
        sa.Column("is_read", sa.Boolean(), nullable=False),
        sa.Column("embedded", sa.JSON(), nullable=False),
        sa.Column("sent", sa.JSON()),
        sa.Column("name_date", sa.DateTime()),
        sa.Column("chosen", sa.JSON()),
    )
    with op.batch_alter_table("files") as files:
        target = sa.ForeignKey("images.id", name="files_companion_of_fkey", ondelete="SET NULL")
        files.add_column(sa.Column("companion_of", _ID, target))
        files.add_column(sa.Column("sidecars", sa.Text()))
        files.add_column(sa.Column("sidecar_warning", sa.Text()))
        files.add_column(sa.Column("sidecar_facts", sa.JSON()))
    op.create_index("files_companion", "files", ["companion_of"])


def _image() -> sa.Column[int]:
    target = sa.ForeignKey("images.id", ondelete="CASCADE")
    return sa.Column("image_id", _ID, target, primary_key=True)
