"""A collection's features, given back in the form that import-vectors takes."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from app.codes.current import CurrentCodes
from app.codes.encoding import Encoding
from app.exports import tables
from app.pictures.catalog import described
from app.storage import codes
from app.storage.database import Connection

# By the first four, a manifest's reader knows that the rest is all that it should take.
_COLUMNS = (
    *("id", "added_at", "sha256", "concepts"),
    *("name", "paths", "external_id", "tags", "metadata"),
)
_ROWS_AT_ONCE = 500


def export_vectors(
    current: CurrentCodes, array: BinaryIO, manifest: BinaryIO, *, as_csv: bool
) -> tuple[int, int]:
    """As they are at one moment, by id. Returns the array's shape."""
    with current.store.database.frozen() as connection:
        encoding = current.encoding()
        encoding.require_current(connection)
        shape = codes.count_vectors(connection), encoding.width
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(array, header)
        pages = _pages(connection, encoding, array)
        manifest.writelines((tables.csv_file if as_csv else tables.json_lines)(_COLUMNS, pages))
    return shape


def _pages(connection: Connection, encoding: Encoding, array: BinaryIO) -> Iterator[tables.Rows]:
    for vectors in codes.all_vectors(connection, _ROWS_AT_ONCE):
        array.write(encoding.unpack_vectors(list(vectors.values())).astype("<f4").tobytes())
        yield [image.model_dump(mode="json") for image in described(connection, list(vectors))]
