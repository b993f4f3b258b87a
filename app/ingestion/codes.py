"""Loading ready-made codes from a .npy file, a few megabytes at a time."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, select

from app import limits
from app.collection.collection import Collection
from app.collection.encoding import Encoding
from app.errors import ConflictError
from app.search.tagging import tag_new_images
from app.storage.schema import images, imports, now
from app.storage.store import claim_ids, read_state
from core.errors import InputError
from core.query import Examples
from index.interface import Codes

_BYTES_AT_ONCE = 4 * 2**20


class CodeFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        mapped = self._map()
        if mapped.dtype != np.uint8 or mapped.ndim != 2 or not mapped.shape[1]:
            raise InputError(
                f"{path} holds {mapped.dtype}{list(mapped.shape)}; codes are uint8[n, bits/8], "
                "as from numpy.packbits(bits, axis=1, bitorder='little')."
            )
        self.rows, self.bits = len(mapped), mapped.shape[1] * 8
        if self.bits > limits.CODE_BITS:
            raise InputError(
                f"{path} has {self.bits:,}-bit codes; the limit is {limits.CODE_BITS:,}."
            )

    def read(self, start: int) -> Codes:
        # Mapped anew each time, so that the pages already read are let go.
        count = _BYTES_AT_ONCE // max(128, self.bits // 8)
        return np.array(self._map()[start : start + count], order="C")

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _map(self) -> Codes:
        try:
            return np.lib.format.open_memmap(self.path, mode="r")
        except (ValueError, EOFError) as error:
            raise InputError(f"{self.path} is not a whole .npy file: {error}") from error


def import_codes(collection: Collection, file: CodeFile) -> Iterator[int]:
    """Yields the size of each batch added. Rows that an earlier run added are passed over."""
    digest = file.digest()
    encoding = _matching_encoding(collection, file)
    this_import = imports.c.digest == digest
    while True:
        collection.store.require_room()
        with collection.database.write() as connection:
            encoding.require_current(connection)
            done = connection.scalar(select(imports.c.rows_done).where(this_import)) or 0
            if done == file.rows:
                return
            codes = file.read(done)
            _insert(connection, encoding, done, codes)
            connection.execute(imports.delete().where(this_import))
            connection.execute(imports.insert().values(digest=digest, rows_done=done + len(codes)))
        yield len(codes)


def _matching_encoding(collection: Collection, file: CodeFile) -> Encoding:
    with collection.database.write() as connection:
        state = read_state(connection)
        if state.epoch is not None:
            encoding = Encoding.read(connection, collection.settings.models)
            if encoding.bits == file.bits:
                return encoding
            if not state.unused:
                raise ConflictError(
                    f"{file.path} has {file.bits:,}-bit codes, "
                    f"but this collection's have {encoding.bits:,} bits."
                )
        encoding = Encoding.imported(file.bits)
        encoding.install(connection)
        return encoding


def _insert(writing: Connection, encoding: Encoding, first_row: int, codes: Codes) -> None:
    ids = claim_ids(writing, len(codes))
    writing.execute(
        images.insert().values(added_at=now()),
        [
            {"id": image_id, "name": str(row), "code": code.tobytes()}
            for row, (image_id, code) in enumerate(zip(ids, codes, strict=True), first_row)
        ],
    )
    tag_new_images(writing, encoding, ids, Examples(codes, None))
