"""Recent rankings, remembered so that later pages and exports fit the first page."""

import secrets
import threading
from collections.abc import Hashable
from dataclasses import dataclass, field

from cachetools import LRUCache, TTLCache

from app.search.question import Question
from app.storage.changes import State
from core.query.engine import Answer, Cursor
from core.query.vectors import Scored

_SECONDS = 1800
_BYTES = 128 * 2**20
_BOOKMARKS = 4096


@dataclass(frozen=True, eq=False)
class Remembered:
    question: Question
    state: State
    cursor: Cursor
    matches: Scored
    suggestions: Scored
    exact: bool
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @classmethod
    def of(cls, question: Question, state: State, answer: Answer) -> "Remembered":
        return cls(question, state, answer.cursor, answer.matches, answer.suggestions, answer.exact)

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return 2**16 + self.cursor.size + self.matches.size + self.question.size


class Rankings:
    """A `reader` is whatever tells one caller's paging from another's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: TTLCache[str, Remembered] = TTLCache(
            _BYTES, _SECONDS, getsizeof=lambda ranking: ranking.size
        )
        self._bookmarks: LRUCache[Hashable, str] = LRUCache(_BOOKMARKS)

    def keep(self, ranking: Remembered) -> None:
        with self._lock:
            self._by_id.pop(ranking.id, None)
            if ranking.size <= _BYTES:
                self._by_id[ranking.id] = ranking

    def bookmark(self, reader: Hashable, ranking: Remembered, next_offset: int) -> None:
        with self._lock:
            for offset in (next_offset, None):
                self._bookmarks[reader, ranking.question.digest, offset] = ranking.id

    def with_id(self, ranking_id: str) -> Remembered | None:
        with self._lock:
            return self._by_id.get(ranking_id)

    def continued_at(self, reader: Hashable, question: Question, offset: int) -> Remembered | None:
        """The one whose last page ended there, since people can share a key; else the latest."""
        with self._lock:
            ids = (self._bookmarks.get((reader, question.digest, at), "") for at in (offset, None))
            return next(filter(None, map(self._by_id.get, ids)), None)
