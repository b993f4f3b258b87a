"""The tables. Any change here needs a migration in alembic/versions."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

# Only a column declared INTEGER is SQLite's row id, which needs no separate index.
Id = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)

schema = MetaData()


def now() -> datetime:
    """The time as it is stored: UTC, without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)


def _image(*, primary_key: bool = False, on_delete: str = "CASCADE") -> Column[int]:
    target = ForeignKey("images.id", ondelete=on_delete)
    return Column("image_id", Id, target, primary_key=primary_key)


# One row. Ids and revisions are drawn from it under the write lock, so they commit in order.
collection = Table(
    "collection",
    schema,
    Column("uuid", Text, primary_key=True),
    Column("next_id", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("epoch", Text),  # Which row of `encodings` made the codes.
    Column("storage", Text),
)

encodings = Table(
    "encodings",
    schema,
    Column("epoch", Text, primary_key=True),
    Column("bits", Integer, nullable=False),
    Column("descriptor", LargeBinary),  # Null for imported codes.
)

# What an index must re-read to reach each revision. The random stamp tells apart two histories
# that reached the same revision, as after a restore.
changes = Table(
    "changes",
    schema,
    Column("revision", Id, primary_key=True, autoincrement=False),
    Column("stamp", Text, nullable=False),
    Column("first_id", BigInteger, nullable=False),
    Column("stop_id", BigInteger, nullable=False),
)

# Imported codes have only a name, a code and a time; partial indexes keep them cheap.
images = Table(
    "images",
    schema,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("code", LargeBinary, nullable=False),
    Column("added_at", DateTime, nullable=False),
    Column("sha256", Text),
    Column("uploaded", Boolean),
    Column("media_type", Text),
    Column("size", BigInteger),
    Column("width", Integer),
    Column("height", Integer),
    Column("taken_at", DateTime),
    Column("warning", Text),
    Column("metadata", Json),
    *(
        Index(
            f"images_{column}",
            column,
            unique=column == "sha256",
            sqlite_where=text(f"{column} IS NOT NULL"),
            postgresql_where=text(f"{column} IS NOT NULL"),
        )
        for column in ("sha256", "taken_at")
    ),
)

features = Table(
    "features",
    schema,
    _image(primary_key=True),
    Column("vector", LargeBinary, nullable=False),  # Little-endian float16.
)

tags = Table(
    "tags",
    schema,
    _image(primary_key=True),
    Column("tag", Text, primary_key=True),
    Index("tags_tag", "tag", "image_id"),
)

# A hash of each top-level metadata entry, so that filters mean the same on every database.
attributes = Table(
    "attributes",
    schema,
    _image(primary_key=True),
    Column("digest", Text, primary_key=True),
    Index("attributes_digest", "digest", "image_id"),
)

# Files in the user's folders. A row without an image is one that the user deleted here.
files = Table(
    "files",
    schema,
    Column("path", LargeBinary, primary_key=True),  # Bytes, as names need not be text.
    Column("folder", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("signature", Text, nullable=False),  # Changes when the file does.
    Column("device", Text, nullable=False),
    _image(on_delete="SET NULL"),
    Index("files_image", "image_id"),
    Index("files_sha256", "sha256"),
)

# Images whose file now holds another picture. They may yet turn up under another name.
superseded = Table(
    "superseded",
    schema,
    _image(primary_key=True),
    Column("successor_id", BigInteger, nullable=False),
)

# Content of deleted images whose stored files are still to be removed.
trash = Table("trash", schema, Column("sha256", Text, primary_key=True))

# Stored files, where a shared database has no object storage beside it.
blobs = Table(
    "blobs",
    schema,
    Column("key", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

imports = Table(
    "imports",
    schema,
    Column("digest", Text, primary_key=True),
    Column("rows_done", BigInteger, nullable=False),
)

# A re-encoding in progress.
staged = Table(
    "staged",
    schema,
    Column("epoch", Text, primary_key=True),
    _image(primary_key=True),
    Column("code", LargeBinary, nullable=False),
    Column("vector", LargeBinary),  # Null where the stored features stay.
    Index("staged_image", "image_id"),
)

sessions = Table(
    "sessions",
    schema,
    Column("id", Id, primary_key=True),
    Column("round", Integer, nullable=False),
    Column("text", Text),
    Column("filter", Json),
    Column("exact", Boolean, nullable=False),
    Column("fold_duplicates", Boolean, nullable=False),
    Column("rerank", Boolean, nullable=False),
    Column("owner", BigInteger),  # The key that started it.
    Column("updated_at", DateTime, nullable=False),
    sqlite_autoincrement=True,
)

# A judgement of a stored picture, or an example (a crop or an upload) that carries its own
# picture. It holds from `round` until `retired`, which is what lets a round be undone.
marks = Table(
    "marks",
    schema,
    Column("id", Id, primary_key=True),
    Column("session_id", Id, ForeignKey("sessions.id", ondelete="CASCADE"), nullable=False),
    Column("round", Integer, nullable=False),
    Column("retired", Integer),
    Column("positive", Boolean, nullable=False),
    _image(on_delete="SET NULL"),
    Column("code", LargeBinary),
    Column("vector", LargeBinary),
    Column("picture", LargeBinary),
    Index("marks_session", "session_id"),
    Index("marks_image", "image_id"),
    sqlite_autoincrement=True,
)

concepts = Table(
    "concepts",
    schema,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("session_id", Id, ForeignKey("sessions.id"), nullable=False),
    Column("epoch", Text, nullable=False),
    Column("classifier", LargeBinary, nullable=False),
    Column("saved_at", DateTime, nullable=False),
    sqlite_autoincrement=True,
)

members = Table(
    "members",
    schema,
    Column("concept_id", Id, ForeignKey("concepts.id", ondelete="CASCADE"), primary_key=True),
    _image(primary_key=True),
    Index("members_image", "image_id"),
)

keys = Table(
    "keys",
    schema,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("can_write", Boolean, nullable=False),
    Column("created_at", DateTime, nullable=False),
    Column("revoked_at", DateTime),
    sqlite_autoincrement=True,
)
