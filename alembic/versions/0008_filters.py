"""The change log names scattered ids, and a filter's objects may be operators."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_OPERATORS = {"eq", "ne", "gt", "gte", "lt", "lte", "in", "nin", "exists"}


def upgrade() -> None:
    op.add_column("changes", sa.Column("ids", sa.LargeBinary()))
    sessions = sa.table("sessions", sa.column("id"), sa.column("filter", sa.JSON()))
    connection = op.get_bind()
    for session_id, wanted in connection.execute(sa.select(sessions)).all():
        entries = (wanted or {}).get("metadata", {})
        literal = {key: {"$eq": value} for key, value in entries.items() if _misread(value)}
        if literal:
            changed = wanted | {"metadata": entries | literal}
            connection.execute(
                sessions.update().where(sessions.c.id == session_id).values(filter=changed)
            )


def _misread(value: object) -> bool:
    return isinstance(value, dict) and any(key[:1] == "$" or key in _OPERATORS for key in value)
