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
    # Alembic would copy the whole table to add a foreign key, which SQLite does not need.
    column = f"companion_of {_ID.compile(op.get_bind().dialect)}"
    op.execute(f"ALTER TABLE files ADD COLUMN {column} REFERENCES images (id) ON DELETE SET NULL")
    op.create_index("files_companion", "files", ["companion_of"])
    op.add_column("files", sa.Column("sidecars", sa.Text()))
    op.add_column("files", sa.Column("sidecar_warning", sa.Text()))
    op.add_column("files", sa.Column("sidecar_facts", sa.JSON()))


def _image() -> sa.Column[int]:
    target = sa.ForeignKey("images.id", ondelete="CASCADE")
    return sa.Column("image_id", _ID, target, primary_key=True)
