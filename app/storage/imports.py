"""Records that come from .npy files, and how far each import has got.

The table `imports` has two kinds of row. Under an import's digest stands how many of its rows are
done. Under `DIGEST START STOP` stands the id that the first of those rows of a file was given.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select

from app.limits import UPLOAD_FOLDER_BYTES
from app.storage.changes import claim_ids, merged, note_change
from app.storage.database import Connection, in_chunks
from app.storage.records import IDENTITIES
from app.storage.rows import IdentityRow
from app.storage.schema import (
    features,
    images,
    imports,
    now,
    removed_tags,
    staged,
    tags,
    upload_folders,
)

Columns = dict[str, Any]


def rows_done(connection: Connection, digest: str) -> int:
    return connection.scalar(select(imports.c.rows_done).where(imports.c.digest == digest)) or 0


def set_rows_done(writing: Connection, digest: str, count: int) -> None:
    _set(writing, {digest: count})


def ids_of_rows(connection: Connection, digest: str, count: int) -> NDArray[np.uint32]:
    """For each row of a file, the id that it was last given; 0 for none."""
    ids = np.zeros(count, np.uint32)
    runs = select(imports).where(imports.c.digest.startswith(f"{digest} "))
    for key, first in connection.execute(runs.order_by(imports.c.rows_done)):
        start, stop = map(int, key.split()[1:])
        ids[start:stop] = range(first, first + stop - start)
    return ids


def _set(writing: Connection, values: Mapping[str, int]) -> None:
    writing.execute(imports.delete().where(imports.c.digest.in_(values)))
    writing.execute(imports.insert(), [{"digest": k, "rows_done": v} for k, v in values.items()])


def with_ids(connection: Connection, ids: Sequence[int]) -> dict[int, IdentityRow]:
    found = (connection.execute(IDENTITIES.where(images.c.id.in_(part))) for part in in_chunks(ids))
    return {row.id: row for rows in found for row in rows}


def insert(writing: Connection, digest: str, rows: Mapping[int, Columns]) -> range:
    """By their numbers in the file, which must ascend."""
    if not rows:
        return range(0)
    ids = claim_ids(writing, len(rows))
    blank = dict.fromkeys(name for columns in rows.values() for name in columns)
    writing.execute(
        images.insert().values(added_at=now()),
        [blank | columns | {"id": i} for i, columns in zip(ids, rows.values(), strict=True)],
    )
    id_of = dict(zip(rows, ids, strict=True))
    runs = merged(range(number, number + 1) for number in rows)
    _set(writing, {f"{digest} {run.start} {run.stop}": id_of[run.start] for run in runs})
    note_change(writing, "codes", ids)
    return ids


def replace(writing: Connection, rows: Mapping[int, Columns]) -> None:
    """By their ids. Columns that are not given stay."""
    if not rows:
        return
    alike: dict[tuple[str, ...], list[Columns]] = {}
    for image_id, columns in rows.items():
        alike.setdefault(tuple(columns), []).append(columns | {"of": image_id})
    for values in alike.values():
        writing.execute(images.update().where(images.c.id == bindparam("of")), values)
    for table in (features, staged):
        writing.execute(table.delete().where(table.c.image_id.in_(rows)))
    note_change(writing, "codes", rows)


def add_vectors(writing: Connection, vectors: Mapping[int, bytes]) -> None:
    if vectors:
        writing.execute(
            features.insert(), [{"image_id": i, "vector": v} for i, v in vectors.items()]
        )


def set_tags(writing: Connection, names: Mapping[int, Sequence[str]]) -> None:
    note_change(writing, "labels", names)
    for table in (tags, removed_tags) if names else ():
        writing.execute(table.delete().where(table.c.image_id.in_(names)))
    if rows := [{"image_id": i, "tag": tag} for i, own in names.items() for tag in set(own)]:
        writing.execute(tags.insert(), rows)


def set_folders(writing: Connection, folders: Mapping[int, str]) -> None:
    """For filters and facets. No scan follows these pictures, so they are listed like uploads."""
    note_change(writing, "labels", folders)
    if folders:
        writing.execute(upload_folders.delete().where(upload_folders.c.image_id.in_(folders)))
    fitting = (each for each in folders.items() if len(each[1].encode()) <= UPLOAD_FOLDER_BYTES)
    if rows := [{"image_id": image_id, "folder": folder} for image_id, folder in fitting]:
        writing.execute(upload_folders.insert(), rows)
