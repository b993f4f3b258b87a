"""Moving a collection to another descriptor.

New codes gather in a staging table while the collection goes on as it was; one transaction then
swaps them in. So an interruption loses nothing, and the next run carries on from there.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Connection, func, select
from tqdm import tqdm

from app.collection.collection import Collection
from app.collection.encoding import Encoding
from app.collection.images import UnknownImageError
from app.collection.pictures import Pictures
from app.collection.replica import snapshot_path
from app.errors import ConflictError
from app.search.concepts import Concepts
from app.search.searcher import Searcher
from app.storage.database import AnyRow
from app.storage.schema import features, images, marks, staged
from core.decoding import decode

_FROM_FEATURES_AT_ONCE = 512
_FROM_PICTURES_AT_ONCE = 32

Encoded = tuple[bytes, bytes | None]  # A code, and new features unless the stored ones stay.


class Reencoder:
    def __init__(self, collection: Collection, new: Encoding) -> None:
        self._collection = collection
        self._database = collection.database
        self._pictures = Pictures(collection.store)
        self._old = collection.encoding()
        self._new = new
        old_descriptor = self._old.descriptor
        self.reuses_features = old_descriptor is not None and new.encoder.reuses(old_descriptor)
        is_staged = select(staged).where(
            staged.c.image_id == images.c.id, staged.c.epoch == new.epoch
        )
        self._waiting = (
            select(images.c.id, features.c.vector).outerjoin(features).where(~is_staged.exists())
        ).order_by(images.c.id)

    def run(self) -> None:
        if self._new.epoch != self._old.epoch:
            self._refuse_imported_codes()
            self._stage()
            while not self._swap():
                self._stage()
            snapshot_path(self._collection.settings.data).unlink(missing_ok=True)
        Concepts(self._collection, Searcher(self._collection)).retrain_outdated()

    def _refuse_imported_codes(self) -> None:
        with self._database.read() as connection:
            imported = connection.scalar(select(func.count()).where(images.c.sha256.is_(None)))
        if imported:
            raise ConflictError(
                f"{imported:,} images are imported codes, with no picture to encode again."
            )

    def _stage(self) -> None:
        batch = _FROM_FEATURES_AT_ONCE if self.reuses_features else _FROM_PICTURES_AT_ONCE
        with self._database.read() as connection:
            total = connection.scalar(select(func.count()).select_from(self._waiting.subquery()))
        after = 0
        with tqdm(desc="Re-encoding", total=total, unit=" images", disable=None) as progress:
            while True:
                with self._database.read() as connection:
                    rows = connection.execute(
                        self._waiting.where(images.c.id > after).limit(batch)
                    ).all()
                if not rows:
                    return
                encoded = self._encode(rows, self._original)
                with self._database.write() as connection:
                    self._keep(connection, rows, encoded)
                after = rows[-1].id
                progress.update(len(rows))

    def _original(self, row: AnyRow) -> bytes | None:
        try:
            return self._pictures.original(row.id).read()
        except UnknownImageError:
            return None  # Deleted meanwhile.

    def _encode(
        self, rows: Sequence[AnyRow], picture: Callable[[AnyRow], bytes | None]
    ) -> list[Encoded | None]:
        new = self._new
        if self.reuses_features and all(row.vector for row in rows):
            codes = new.encoder.codes(new.unpack_vectors([row.vector for row in rows]))
            return [(code.tobytes(), None) for code in codes]

        def encode(row: AnyRow) -> Encoded | None:
            content = picture(row)
            return new.encode(decode(content, min_side=new.min_side).image) if content else None

        new.load_model()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(encode, rows))

    def _keep(
        self, writing: Connection, rows: Sequence[AnyRow], encoded: list[Encoded | None]
    ) -> None:
        self._old.require_current(writing)
        ids = [row.id for row in rows]
        wanted = set(writing.scalars(self._waiting.where(images.c.id.in_(ids))))
        values = [
            {"image_id": image_id, "code": each[0], "vector": each[1]}
            for image_id, each in zip(ids, encoded, strict=True)
            if each and image_id in wanted
        ]
        if values:
            writing.execute(staged.insert().values(epoch=self._new.epoch), values)

    def _swap(self) -> bool:
        """False if so many pictures arrived meanwhile that writers should not wait for them."""
        ours = staged.c.epoch == self._new.epoch
        with self._database.write() as connection:
            late = connection.execute(self._waiting.limit(_FROM_PICTURES_AT_ONCE + 1)).all()
            if len(late) > _FROM_PICTURES_AT_ONCE:
                return False
            self._keep(connection, late, self._encode(late, self._original) if late else [])
            connection.execute(
                images.update()
                .where(ours, staged.c.image_id == images.c.id)
                .values(code=staged.c.code)
            )
            new_features = select(staged.c.image_id, staged.c.vector).where(
                ours, staged.c.vector.is_not(None)
            )
            replaced = new_features.with_only_columns(staged.c.image_id)
            connection.execute(features.delete().where(features.c.image_id.in_(replaced)))
            connection.execute(features.insert().from_select(features.c.keys(), new_features))
            connection.execute(staged.delete())
            self._swap_marks(connection)
            self._new.install(connection)
        return True

    def _swap_marks(self, writing: Connection) -> None:
        # The bare code of a deleted picture means nothing to the new descriptor.
        writing.execute(marks.delete().where(marks.c.code.is_not(None), marks.c.picture.is_(None)))
        examples = writing.execute(select(marks).where(marks.c.picture.is_not(None))).all()
        if examples:
            encoded = self._encode(examples, lambda mark: mark.picture)
            for mark, each in zip(examples, encoded, strict=True):
                assert each
                this = marks.update().where(marks.c.id == mark.id)
                writing.execute(this.values(code=each[0], vector=each[1] or mark.vector))
