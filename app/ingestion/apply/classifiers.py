"""The saved concepts' classifiers, kept in memory and in step with the change log."""

import threading
from collections.abc import Iterator
from datetime import datetime
from itertools import repeat
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from app.ingestion.apply.screening import Screen, Screens
from app.storage import concepts
from app.storage.changes import changed_since, read_state, stamp_of
from app.storage.database import Connection
from core.query.model import Model
from core.query.vectors import Codes

_KEPT_BYTES = 256 * 2**20  # For all collections together.


class Version(NamedTuple):
    """One saving of a concept."""

    id: int
    session_id: int
    epoch: str
    saved_at: datetime


_kept: LRUCache[tuple[object, Version], Model] = LRUCache(_KEPT_BYTES, lambda each: each.size)
_kept_lock = threading.Lock()


class _Classifiers:
    """Of one database, whose write lock guards them."""

    def __init__(self) -> None:
        self._seen: tuple[str, int, str | None] | None = None
        self._screens: dict[Version, Screen] = {}
        self._stacked = Screens([])

    def might_accept(
        self, writing: Connection, epoch: str, codes: Codes | None
    ) -> Iterator[tuple[Version, Model | None]]:
        self._catch_up(writing, epoch)
        hopeful = repeat(True) if codes is None else self._stacked.passed_by(codes).tolist()
        for version, is_hopeful in zip(self._screens, hopeful, strict=False):
            yield version, self._classifier(writing, version) if is_hopeful else None

    def _catch_up(self, writing: Connection, epoch: str) -> None:
        if not self._is_current(writing, epoch):
            versions = [Version(*row) for row in concepts.versions(writing, epoch)]
            with _kept_lock:
                for outdated in self._screens.keys() - versions:
                    _kept.pop((self, outdated), None)
            self._screens = {
                each: self._screens.get(each) or Screen.of(self._classifier(writing, each))
                for each in versions
            }
            self._stacked = Screens(list(self._screens.values()))
        revision = read_state(writing).revision
        self._seen = epoch, revision, stamp_of(writing, revision)

    def _is_current(self, writing: Connection, epoch: str) -> bool:
        if self._seen is None:
            return False
        _, revision, _ = self._seen
        # The stamp differs if the transaction that saw this revision was rolled back.
        is_same_history = self._seen == (epoch, revision, stamp_of(writing, revision))
        return is_same_history and changed_since(writing, revision, "concepts") == []

    def _classifier(self, writing: Connection, version: Version) -> Model:
        with _kept_lock:
            classifier = _kept.get((self, version))
        if classifier is None:
            saved = concepts.classifier(writing, version.id, version.epoch)
            assert saved is not None
            classifier = Model.from_bytes(saved)
            if classifier.size <= _KEPT_BYTES:
                with _kept_lock:
                    _kept[self, version] = classifier
        return classifier


_of_database: WeakKeyDictionary[object, _Classifiers] = WeakKeyDictionary()


def might_accept(
    writing: Connection, epoch: str, codes: Codes | None
) -> Iterator[tuple[Version, Model | None]]:
    """Each concept with its classifier, or with None if that would refuse all of these vectors."""
    own = _of_database.setdefault(writing.engine, _Classifiers())
    return own.might_accept(writing, epoch, codes)
