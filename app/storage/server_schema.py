"""The tables that belong to a server, whichever of its collections is asked.

Only those in the default collection's database are used.
"""

from sqlalchemy import Boolean, Column, DateTime, ForeignKey, Table, Text, false

from app.storage.schema import Id, Json, schema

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
    Column("collections", Json),  # The uuids of those that it may use; null for all.
    Column("only_searches", Boolean, nullable=False, server_default=false()),
    Column("fields", Json),  # All that a search-only key may use; null for none.
    sqlite_autoincrement=True,
)

# All but the default one. A row has no name while its collection is being made, or once deleted.
collections = Table(
    "collections",
    schema,
    Column("uuid", Text, primary_key=True),
    Column("name", Text, unique=True),
    Column("storage", Text),  # Where to erase its files, once its own database is gone.
    Column("created_at", DateTime, nullable=False),
    Column("deleted_at", DateTime),
)

# Browsers that have signed in with a key.
sign_ins = Table(
    "sign_ins",
    schema,
    Column("digest", Text, primary_key=True),
    Column("key_id", Id, ForeignKey("keys.id", ondelete="CASCADE"), nullable=False),
    Column("expires_at", DateTime, nullable=False),
)
