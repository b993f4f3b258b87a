"""Writing a batch of analysed pictures to the collection in one transaction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from app.collection.encoding import Encoding, pack_vector
from app.collection.images import merge_labels
from app.ingestion.analysis import Analysis
from app.ingestion.records import Outcome
from app.search.tagging import tag_new_images
from app.storage.blobs import original_key, thumbnail_key
from app.storage.database import AnyRow
from app.storage.schema import features, files, images, now, superseded
from app.storage.store import Store, claim_ids, log_change


@dataclass(frozen=True)
class Source:
    """A picture to add: an upload, or a file that stays in its folder."""

    name: str
    read: Callable[[], bytes]
    size: int
    file: dict[str, Any] | None = None  # Columns of the files table.
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Arrival:
    source: Source
    sha256: str
    analysis: Analysis | None  # None if the collection had this content when it was read.


def commit(store: Store, encoding: Encoding, batch: list[Arrival]) -> list[Outcome | None]:
    """An outcome for each arrival; None for a duplicate whose twin has since been deleted."""
    with store.database.write() as connection:
        encoding.require_current(connection)
        same_content = select(images).where(images.c.sha256.in_([each.sha256 for each in batch]))
        known = set(connection.scalars(same_content.with_only_columns(images.c.sha256)))
        new: dict[str, Arrival] = {}
        for arrival in batch:
            if arrival.analysis and arrival.sha256 not in known:
                new.setdefault(arrival.sha256, arrival)
        if new:
            _insert(connection, encoding, list(new.values()))
        else:
            log_change(connection)
        rows = {row.sha256: row for row in connection.execute(same_content)}
        return [
            _settle(store, connection, arrival, row, added=new.get(arrival.sha256) is arrival)
            if (row := rows.get(arrival.sha256))
            else None
            for arrival in batch
        ]


def _insert(connection: Connection, encoding: Encoding, arrivals: list[Arrival]) -> None:
    analyses = [arrival.analysis for arrival in arrivals if arrival.analysis]
    stored = np.stack([each.features for each in analyses if each.features is not None])
    codes = [code.tobytes() for code in encoding.encoder.codes(stored)]
    vectors = [pack_vector(row) for row in stored]
    ids = claim_ids(connection, len(arrivals))
    connection.execute(
        images.insert().values(added_at=now(), uploaded=False),
        [
            {"id": image_id, "name": arrival.source.name, "sha256": arrival.sha256, "code": code}
            | analysis.facts
            for image_id, arrival, analysis, code in zip(
                ids, arrivals, analyses, codes, strict=True
            )
        ],
    )
    connection.execute(
        features.insert(),
        [{"image_id": each, "vector": vector} for each, vector in zip(ids, vectors, strict=True)],
    )
    tag_new_images(connection, encoding, ids, encoding.examples(codes, vectors))


def _settle(
    store: Store, connection: Connection, arrival: Arrival, row: AnyRow, *, added: bool
) -> Outcome:
    source, blobs = arrival.source, store.blobs
    # The files were stored before the lock was taken, so a delete may have swept them away.
    if arrival.analysis and not blobs.exists(thumbnail_key(row.sha256)):
        blobs.put(thumbnail_key(row.sha256), arrival.analysis.thumbnail)
    if source.file:
        _link_file(connection, source.file, row)
    else:
        if not blobs.exists(original_key(row.sha256)):
            blobs.put(original_key(row.sha256), source.read())
        if not row.uploaded:
            connection.execute(images.update().where(images.c.id == row.id).values(uploaded=True))
    merge_labels(connection, row.id, source.tags, source.metadata)
    return Outcome(
        name=source.name, status="added" if added else "duplicate", id=row.id, warning=row.warning
    )


def _link_file(connection: Connection, file: dict[str, Any], row: AnyRow) -> None:
    same_path = files.delete().where(files.c.path == file["path"])
    former = connection.scalar(same_path.returning(files.c.image_id))
    # Content that is back in the collection no longer counts as deleted.
    connection.execute(files.update().where(files.c.sha256 == row.sha256).values(image_id=row.id))
    connection.execute(files.insert().values(**file, sha256=row.sha256, image_id=row.id))
    if former not in (None, row.id):
        connection.execute(superseded.delete().where(superseded.c.image_id == former))
        connection.execute(superseded.insert().values(image_id=former, successor_id=row.id))
