"""Which theme of a list each picture is in: that of the nearest centre."""

import hashlib
import threading
from dataclasses import dataclass, field

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from app.codes.current import View
from app.errors import DiskFullError
from app.filter import ThemeKey
from app.storage import themes
from app.storage.changes import codes_changed_since
from app.storage.database import Database
from app.storage.failures import explained
from core.query.themes import Centres
from core.query.vectors import Ids

_IDS_AT_ONCE = 2**13
_REMEMBERED = 16


@dataclass(eq=False)
class _List:
    centres: Centres
    sampled: list[Ids]
    revision: int | None = None
    numbers: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    """Of each id's theme, as of `revision`."""


class ThemeMembers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._lists: LRUCache[tuple[str, str], _List] = LRUCache(_REMEMBERED)

    def keep(self, view: View, centres: Centres, sampled: list[Ids]) -> str:
        """Returns the list's digest. While the disk is full, only this process knows it."""
        epoch, packed = view.encoding.epoch, centres.usual.tobytes() + centres.codes.tobytes()
        content = epoch.encode() + centres.codes.tobytes() + np.concatenate(sampled).tobytes()
        name = hashlib.sha256(content).hexdigest()[:16]
        with self._lock:
            self._lists.setdefault((epoch, name), _List(centres, sampled))
        with self._database.read() as connection:
            if themes.is_stored(connection, name):
                return name
        try:
            with self._database.write() as connection:
                themes.add(connection, name, epoch, packed, [ids.tolist() for ids in sampled])
        except Exception as error:
            if not isinstance(explained(error), DiskFullError):
                raise
        return name

    def typical(self, view: View, theme: ThemeKey) -> Ids:
        """The sampled pictures that it was found in, the most typical first."""
        with self._lock:
            return self._holding(view, theme).sampled[theme.number]

    def numbers(self, view: View, theme: ThemeKey) -> NDArray[np.uint8]:
        """For each id, the number of its theme in this one's list."""
        with self._lock:
            known, state = self._holding(view, theme), view.state
            if known.revision is None:
                spans = [state.ids]
            elif known.revision < state.revision:
                with self._database.frozen() as connection:
                    spans = codes_changed_since(connection, known.revision)
            else:
                return known.numbers
            numbers = np.pad(known.numbers, (0, state.next_id - len(known.numbers)))
            for span in spans:
                for start in span[::_IDS_AT_ONCE]:
                    ids = np.arange(start, min(start + _IDS_AT_ONCE, span.stop, state.next_id))
                    codes = view.corpus.pictures.codes(ids, np.zeros_like(ids))
                    numbers[ids] = known.centres.likeness(codes, view.encoding.bits).argmax(axis=1)
            known.revision, known.numbers = state.revision, numbers
            return numbers

    def _holding(self, view: View, theme: ThemeKey) -> _List:
        key = view.encoding.epoch, theme.digest
        if key not in self._lists:
            self._lists[key] = self._read(view, theme)
        if theme.number >= len(self._lists[key].sampled):
            raise themes.unknown()
        return self._lists[key]

    def _read(self, view: View, theme: ThemeKey) -> _List:
        with self._database.read() as connection:
            row = themes.holding(connection, theme)
        sampled = [np.array(ids, np.int64) for ids in row.sampled]
        if row.epoch == view.encoding.epoch:
            usual = np.frombuffer(row.centres, np.float32, len(sampled))
            codes = np.frombuffer(row.centres, np.uint8, offset=usual.nbytes)
            return _List(Centres(codes.reshape(len(sampled), -1), usual), sampled)
        # The codes have been made anew, but the same pictures still show where the centres are.
        left = [ids[view.index.contains(ids)] for ids in sampled]
        ids = np.concatenate(left)
        groups = np.split(np.arange(len(ids)), np.cumsum(list(map(len, left)))[:-1])
        codes = view.corpus.pictures.codes(ids, np.zeros_like(ids))
        return _List(Centres.of(codes, view.encoding.bits, groups), sampled)
