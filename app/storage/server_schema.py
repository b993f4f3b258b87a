"""The tables that belong to a server, whichever of its collections is asked."""

from sqlalchemy import Boolean, Column, DateTime, ForeignKey, Table, Text, false

from app.storage.schema import Id, schema

keys = Table(
    "keys",
    schema,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("can_write", Boolean, nullable=False),
    Column("created_at", DateTime, nullable=False),
    Column("revoked_at", DateTime),
    Column("suspended", Boolean, nullable=False, server_default=false()),  # By a restore.
    sqlite_autoincrement=True,
)

# Browsers that have signed in with a key.
sign_ins = Table(
    "sign_ins",
    schema,
    Column("digest", Text, primary_key=True),
    Column("key_id", Id, ForeignKey("keys.id", ondelete="CASCADE"), nullable=False),
    Column("expires_at", DateTime, nullable=False),
)
