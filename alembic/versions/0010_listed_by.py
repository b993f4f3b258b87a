"""Which of a picture's sources have listed each keyword."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("facts", sa.Column("listed_by", sa.JSON(none_as_null=True)))
