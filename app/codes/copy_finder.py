"""Comparing each picture, once, with those before it, and storing the groups of copies."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import structlog

from app.storage import concepts, copies
from app.storage.blobs import read_blob, thumbnail_key
from app.storage.database import Connection, in_chunks
from app.storage.failures import explained
from app.storage.rows import PictureRow
from app.storage.store import Store
from core.copies.finder import copies_among
from core.copies.near import crops_among
from core.copies.pixels import Thumbnail
from core.copies.signature import LENGTH, Views, cropped_views, views_of
from core.copies.table import Candidate, SignatureTable

PICTURES_AT_ONCE = 16
_USUAL_SECONDS = 0.005
_LEAST_LIMIT_SECONDS = 4

log = structlog.get_logger()


@dataclass
class _Arrival:
    row: PictureRow
    picture: Thumbnail
    views: Views | None
    considered: set[int] = field(default_factory=set)
    copies: list[PictureRow] = field(default_factory=list)


class CopyFinder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database
        self._table = SignatureTable()
        self._last_signature = 0
        self._following = threading.Lock()
        self._comparing = threading.Lock()

    def arrived(self, ids: Sequence[int], *, time_limited: bool = False) -> None:
        """These are committed, so a failure only leaves them to the `copies` job.

        So does a time limit, once a crowd of look-alikes has cost twice what pictures usually do.
        """
        until = time.monotonic() + max(_LEAST_LIMIT_SECONDS, 2 * _USUAL_SECONDS * len(ids))
        try:
            for chunk in in_chunks(ids, PICTURES_AT_ONCE):
                if time_limited and time.monotonic() > until:
                    return
                self.compare(chunk)
        except Exception as error:
            reason = explained(error)
            log.warning("copies will be looked for later", reason=str(reason), exc_info=not reason)

    def load(self) -> None:
        """Spare the next upload the wait for the stored signatures."""
        with self._database.read() as connection:
            self._follow(connection)

    def copies_of(self, jpeg: bytes) -> list[int]:
        """For a thumbnail from outside the collection: a copy of it from each group with one."""
        picture = Thumbnail(jpeg)
        if (views := views_of(picture)) is None:
            return []
        self.load()
        return [row.id for row in self._confirmed(picture, self._table.near(views))]

    def crops_of(self, image_id: int, is_wanted: Callable[[int], object]) -> list[int]:
        """The near copies that show all or most of it, among the signatures that `load` read."""

        def thumbnail(of: int) -> Thumbnail | None:
            with self._database.read() as connection:
                rows = copies.stills(connection, [of])
            return self._thumbnail(rows[0]) if rows else None

        if not ((picture := thumbnail(image_id)) and (views := cropped_views(picture))):
            return []
        return crops_among(
            picture, (c for c in self._table.near(views) if is_wanted(c.id)), thumbnail
        )

    def compare(self, ids: Sequence[int]) -> None:
        with self._database.read() as connection:
            rows = copies.stills(connection, ids, unsigned=True)
        pictures = ((row, self._thumbnail(row)) for row in rows)
        batch = [_Arrival(row, own, views_of(own)) for row, own in pictures if own]
        if not batch:
            return
        with self._comparing:
            self.load()
            seen = self._last_signature
            with self._database.read() as connection:
                batch = _unchanged(connection, batch)
            for each in batch:
                self._look_for_copies(each)
                if each.views:
                    self._table.add(np.array([each.row.id]), each.views.signatures[:1])
            while batch and not self._stored(batch, seen):
                seen = self._last_signature
                for each in batch:
                    self._look_for_copies(each)

    def _look_for_copies(self, arrival: _Arrival) -> None:
        if arrival.views:
            near = self._table.near(arrival.views)
            fresh = [c for c in near if c.id != arrival.row.id and c.id not in arrival.considered]
            arrival.considered.update(each.id for each in fresh)
            arrival.copies += self._confirmed(arrival.picture, fresh)

    def _confirmed(self, picture: Thumbnail, candidates: list[Candidate]) -> list[PictureRow]:
        if not candidates:
            return []
        ids = [each.id for each in candidates]
        with self._database.read() as connection:
            rows = {row.id: row for row in copies.stills(connection, ids)}
            groups = copies.numbers(connection, ids)
        present = [each for each in candidates if each.id in rows]
        found = copies_among(picture, present, groups, lambda each: self._thumbnail(rows[each]))
        return [rows[each] for each in found]

    def _stored(self, batch: list[_Arrival], seen: int) -> bool:
        """False if another process has stored a possible copy since the signature `seen`."""
        with self._database.write() as writing:
            self._follow(writing)
            if self._last_signature != seen and any(map(self._has_new_candidates, batch)):
                return False
            last, joined = self._last_signature, set[int]()
            for each in _unchanged(writing, batch):
                signature = each.views.signatures[0].tobytes() if each.views else b""
                last = copies.sign(writing, each.row.id, signature)
                if ids := _still_the_same(writing, each.copies):
                    joined.add(copies.join(writing, [each.row.id, *ids]))
            for group in copies.members(writing, joined).values():
                concepts.tag_copies(writing, group)
        with self._following:
            self._last_signature = max(last, self._last_signature)
        return True

    def _has_new_candidates(self, arrival: _Arrival) -> bool:
        near = self._table.near(arrival.views) if arrival.views else []
        return bool({each.id for each in near} - arrival.considered - {arrival.row.id})

    def _follow(self, connection: Connection) -> None:
        with self._following:
            for rows in copies.signatures_after(connection, self._last_signature):
                signed = [row for row in rows if row.signature]
                joined = np.frombuffer(b"".join(row.signature for row in signed), np.int8)
                ids = np.array([row.image_id for row in signed], np.int64)
                self._table.add(ids, joined.reshape(-1, LENGTH))
                self._last_signature = rows[-1].id

    def _thumbnail(self, row: PictureRow) -> Thumbnail | None:
        """None if it is lost or damaged, which `check` mends."""
        jpeg = read_blob(self._store.blobs, thumbnail_key(row.sha256))
        with suppress(OSError):
            return Thumbnail(jpeg, max(row.width, row.height))
        return None


def _unchanged(connection: Connection, batch: list[_Arrival]) -> list[_Arrival]:
    """Any may have been edited or deleted, or compared by another."""
    rows = set(copies.stills(connection, [each.row.id for each in batch], unsigned=True))
    return [each for each in batch if each.row in rows]


def _still_the_same(connection: Connection, rows: list[PictureRow]) -> list[int]:
    return [row.id for row in copies.stills(connection, [row.id for row in rows]) if row in rows]
