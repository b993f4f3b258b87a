"""Originals and thumbnails, by content hash: in a folder, in object storage or in the database."""

import io
import os
import re
import shutil
import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import accumulate
from pathlib import Path
from typing import IO, BinaryIO, Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

import obstore
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.dialects.postgresql import insert

from app.settings import COLLECTIONS_FOLDER
from app.storage.database import Database
from app.storage.remote_file import remote_file
from app.storage.schema import blobs
from core.durable import atomic_path, make_folder
from core.errors import InputError

_KINDS = ("originals", "thumbnails")
_CHUNK_BYTES = 2**20
_PART_BYTES = 8 * 2**20
# How the names of credentials' variables start. Given none, obstore would ask the cloud's metadata
# address, on whatever network this machine is in; the last of each asks for that on purpose.
_CREDENTIALS = {
    "s3": (
        "AWS_ACCESS_KEY_ID",
        "AWS_CONTAINER_CREDENTIALS_",
        "AWS_SKIP_SIGNATURE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_METADATA_ENDPOINT",
    ),
    "gs": (
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_BEARER_TOKEN",
        "GOOGLE_SERVICE_ACCOUNT",
        "GOOGLE_SKIP_SIGNATURE",
        "GCE_METADATA_HOST",
    ),
    "az": (
        "AZURE_STORAGE_ACCOUNT_KEY",
        "AZURE_CLIENT_SECRET",
        "AZURE_FEDERATED_TOKEN_FILE",
        "AZURE_SKIP_SIGNATURE",
        "AZURE_STORAGE_ACCESS_KEY",
        "AZURE_STORAGE_CLIENT_SECRET",
        "AZURE_STORAGE_MASTER_KEY",
        "AZURE_STORAGE_SAS_",
        "AZURE_STORAGE_TOKEN",
        "AZURE_USE_AZURE_CLI",
        "AZURE_MSI_ENDPOINT",
    ),
}


def original_key(sha256: str) -> str:
    return f"originals/{sha256[:2]}/{sha256}"


def thumbnail_key(sha256: str) -> str:
    return f"thumbnails/{sha256[:2]}/{sha256}.jpg"


class Blobs(Protocol):
    def put(self, key: str, content: bytes | IO[bytes]) -> None:
        """Store whole or not at all, durably. A file is copied from its start, piece by piece."""

    def open(self, key: str) -> BinaryIO | None:
        """To seek in. None if there is no such file."""

    def stream(self, key: str) -> Iterator[bytes] | None:
        """None if there is no such file."""

    def exists(self, key: str) -> bool: ...

    def delete(self, key: str) -> None: ...

    def keys(self) -> Iterator[str]: ...


def read_blob(storage: Blobs, key: str) -> bytes:
    """Empty if there is no such file."""
    return b"".join(storage.stream(key) or ())


def read_chunks(file: BinaryIO, most: int = sys.maxsize) -> Iterator[bytes]:
    with file:
        while chunk := file.read(min(most, _CHUNK_BYTES)):
            most -= len(chunk)
            yield chunk


def _from_start(content: bytes | IO[bytes]) -> IO[bytes]:
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    file.seek(0)
    return file


class FolderBlobs:
    def __init__(self, root: Path, shared: Path) -> None:
        """Every collection of the server has its root in `shared`."""
        self.root = root
        base = re.escape(shared.resolve().as_posix().rstrip("/"))
        roots = f"{base}(/{COLLECTIONS_FOLDER})?(/[0-9a-f]{{32}})?"
        self._folders = re.compile(f"{roots}/({'|'.join(_KINDS)})(/|$)")

    def holds(self, path: Path) -> bool:
        """Whether it is among the stored files of any collection."""
        return self._folders.match(path.as_posix()) is not None

    def put(self, key: str, content: bytes | IO[bytes]) -> None:
        path = self.root / key
        make_folder(path.parent)
        with atomic_path(path) as partial, partial.open("wb") as file:
            shutil.copyfileobj(_from_start(content), file, _CHUNK_BYTES)

    def open(self, key: str) -> BinaryIO | None:
        with suppress(FileNotFoundError):
            return (self.root / key).open("rb")
        return None

    def stream(self, key: str) -> Iterator[bytes] | None:
        file = self.open(key)
        return file and read_chunks(file)

    def exists(self, key: str) -> bool:
        return (self.root / key).is_file()

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def keys(self) -> Iterator[str]:
        for kind in _KINDS:
            for path in self.root.glob(f"{kind}/*/*"):
                yield path.relative_to(self.root).as_posix()


class ObjectBlobs:
    def __init__(self, url: str) -> None:
        credentials = _CREDENTIALS[urlsplit(url).scheme]
        if not any(value and name.startswith(credentials) for name, value in os.environ.items()):
            raise InputError(
                "The object storage needs credentials in the environment, such as "
                f"{credentials[0]}. To use a cloud machine's own identity, set {credentials[-1]}."
            )
        # obstore's `client_options` would drop all that the environment sets, such as ALLOW_HTTP.
        cloud = credentials[0].partition("_")[0]
        # Silence ends a request, but a long reply must not, and that limit cannot be turned off.
        os.environ.setdefault(f"{cloud}_READ_TIMEOUT", "30s")
        os.environ.setdefault(f"{cloud}_TIMEOUT", "1year")
        # The default of three minutes would leave an upload hanging instead of answering 503.
        self._store = obstore.store.from_url(
            url, retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=10)}
        )

    def put(self, key: str, content: bytes | IO[bytes]) -> None:
        self._store.put(key, _from_start(content), chunk_size=_PART_BYTES, max_concurrency=4)

    def open(self, key: str) -> BinaryIO | None:
        def fetch(start: int, count: int) -> bytes:
            return bytes(self._store.get_range(key, start=start, length=count))

        with suppress(FileNotFoundError):
            return remote_file(self._store.head(key)["size"], fetch)
        return None

    def stream(self, key: str) -> Iterator[bytes] | None:
        with suppress(FileNotFoundError):
            return map(bytes, self._store.get(key).stream(_CHUNK_BYTES))
        return None

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._store.head(key))
        return False

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(key)

    def keys(self) -> Iterator[str]:
        for kind in _KINDS:
            for page in self._store.list(kind):
                yield from (entry["path"] for entry in page)

    def erase(self) -> None:
        for page in self._store.list(chunk_size=1000):
            with suppress(FileNotFoundError):
                self._store.delete([entry["path"] for entry in page])


def _part_key(key: str, number: int) -> str:
    return f"{key}#{number:06}" if number else key


def _later_parts(key: str) -> ColumnElement[bool]:
    return blobs.c.key.between(_part_key(key, 1), _part_key(key, 999_999))


class DatabaseBlobs:
    """Lets processes that share only a PostgreSQL database see the same files.

    A value is sent whole and holds at most 1 GB, so a large file goes on in further rows.
    """

    def __init__(self, database: Database) -> None:
        self.database = database.second_pool

    def put(self, key: str, content: bytes | IO[bytes]) -> None:
        file = _from_start(content)
        first = insert(blobs).values(key=key, content=file.read(_PART_BYTES))
        with self.database.read() as connection, connection.begin():
            # The first row's lock makes two writers of one file take turns.
            connection.execute(
                first.on_conflict_do_update(
                    index_elements=["key"], set_={"content": first.excluded.content}
                )
            )
            connection.execute(blobs.delete().where(_later_parts(key)))
            for number, part in enumerate(iter(lambda: file.read(_PART_BYTES), b""), 1):
                connection.execute(blobs.insert(), {"key": _part_key(key, number), "content": part})

    def open(self, key: str) -> BinaryIO | None:
        rows = select(blobs.c.key, func.octet_length(blobs.c.content))
        with self.database.read() as connection:
            found = connection.execute(rows.where((blobs.c.key == key) | _later_parts(key)))
            sizes = [size for _, size in sorted(map(tuple, found))]
        starts = [0, *accumulate(sizes)]

        def fetch(start: int, count: int) -> bytes:
            number = bisect_right(starts, start) - 1
            piece = func.substr(blobs.c.content, start - starts[number] + 1, count)
            with self.database.read() as connection:
                data = connection.scalar(select(piece).where(blobs.c.key == _part_key(key, number)))
            if not data:
                raise FileNotFoundError(key)
            return bytes(data)

        return remote_file(starts[-1], fetch) if sizes else None

    def stream(self, key: str) -> Iterator[bytes] | None:
        with self.database.read() as connection:
            content = connection.scalar(select(blobs.c.content).where(blobs.c.key == key))
        if content is None or len(content) != _PART_BYTES:
            return None if content is None else iter([content])
        file = self.open(key)
        return file and read_chunks(file)

    def exists(self, key: str) -> bool:
        with self.database.read() as connection:
            return connection.scalar(select(blobs.c.key).where(blobs.c.key == key)) is not None

    def delete(self, key: str) -> None:
        with self.database.read() as connection, connection.begin():
            connection.execute(blobs.delete().where(blobs.c.key == key))
            connection.execute(blobs.delete().where(_later_parts(key)))

    def keys(self) -> Iterator[str]:
        with self.database.read() as connection:
            first_parts = select(blobs.c.key).where(~blobs.c.key.contains("#"))
            return iter(connection.scalars(first_parts).all())


def open_blobs(url: str | None, uuid: str, data: Path, shared: Path, database: Database) -> Blobs:
    if url is None:
        return FolderBlobs(data, shared) if database.embedded else DatabaseBlobs(database)
    return _stored_at(url, uuid)


def erase_blobs(url: str, uuid: str) -> None:
    found = _stored_at(url, uuid)
    if isinstance(found, ObjectBlobs):
        found.erase()
    elif found.root.exists():
        shutil.rmtree(found.root)


def _stored_at(url: str, uuid: str) -> FolderBlobs | ObjectBlobs:
    # Each collection keeps to its own prefix, or one would sweep away another's files.
    parts = urlsplit(url)
    if parts.scheme == "file":
        shared = Path(url2pathname(parts.path))
        return FolderBlobs(shared / uuid, shared)
    if parts.scheme not in _CREDENTIALS or "@" in parts.netloc:
        raise InputError(
            "--storage must look like s3://BUCKET/PREFIX (or gs://, az://, file:///FOLDER), "
            "with credentials in the environment."
        )
    return ObjectBlobs(f"{url.rstrip('/')}/{uuid}")
