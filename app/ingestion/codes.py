"""Loading ready-made codes from a .npy file, a megabyte at a time."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from app import limits
from app.codes.current import CurrentCodes
from app.codes.encoding import Encoding
from app.errors import ConflictError
from app.ingestion.tagging import tag_pictures
from app.storage.changes import read_state
from app.storage.codes import insert_imported, rows_imported
from core.errors import InputError
from core.query.classifier import Classifier
from core.query.vectors import Examples
from index.interface import Codes

_BYTES_AT_ONCE = 2**20  # Under the write lock.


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


def import_codes(current: CurrentCodes, file: CodeFile) -> Iterator[int]:
    """Yields the size of each batch added. Rows that an earlier run added are passed over."""
    digest = file.digest()
    encoding = _matching_encoding(current, file)
    while True:
        current.store.require_room()
        with current.store.database.write() as connection:
            encoding.require_current(connection)
            done = rows_imported(connection, digest)
            if done == file.rows:
                return
            codes = file.read(done)
            ids = insert_imported(connection, digest, done, codes)
            tag_pictures(
                connection, encoding, ids, partial(Classifier.accepts, examples=Examples(codes))
            )
        yield len(codes)


def _matching_encoding(current: CurrentCodes, file: CodeFile) -> Encoding:
    with current.store.database.write() as connection:
        state = read_state(connection)
        if state.epoch is not None:
            encoding = Encoding.read(connection, current.models)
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
