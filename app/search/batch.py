"""Many searches at once. Each runs as it would alone, but they share what is costly."""

import copy
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from app.codes.current import CurrentCodes, View
from app.storage.database import in_chunks
from core.errors import InputError
from core.query.vectors import Ids, Numbers, Vectors
from index.local import SHARED_BYTES
from index.scanner import MOST_SHARING

Search = TypeVar("Search")
Answer = TypeVar("Answer")

_SEARCHES_AT_ONCE = 32  # The text model remembers the words of so many.
_HELD_BYTES = 384 * 2**20
_HELD_SECONDS = 30  # Whoever has more searches than fit a batch sends the next one at once.


class Batches:
    def __init__(self, current: CurrentCodes) -> None:
        self._current = current
        self._lock = threading.Lock()
        self._held: View | None = None
        self._release: threading.Timer | None = None

    def run(
        self,
        searches: Sequence[Search],
        words_of: Callable[[Search], Sequence[str | None]],
        answer: Callable[[Search, View], Answer],
    ) -> list[Answer]:
        view, answers = self._held_view(), list[Answer]()
        # The index serves all the scans that are waiting in one pass, where that saves time.
        size = view.size * view.encoding.numbering.per_frame * view.encoding.bits // 8
        with ThreadPoolExecutor(MOST_SHARING if size >= SHARED_BYTES else 1) as threads:
            for some in in_chunks(searches, _SEARCHES_AT_ONCE):
                texts = [text for search in some for text in words_of(search) if text]
                with suppress(InputError):  # Each search that it concerns will say so.
                    if texts and (encoder := view.encoding.text_encoder):
                        encoder.encode(texts)
                answers += threads.map(lambda search: answer(search, view), some)
        return answers

    def _held_view(self) -> View:
        """Of now, reading each picture's features from the database only once."""
        view = self._current.view()
        with self._lock:
            if not ((held := self._held) and held.state == view.state):
                corpus = copy.copy(view.corpus)
                corpus.pictures = replace(corpus.pictures, features=_HeldFeatures(view))
                held = replace(view, corpus=corpus)
            if self._release:
                self._release.cancel()
            self._release = threading.Timer(_HELD_SECONDS, setattr, (self, "_held", None))
            self._release.daemon, self._held = True, held
            self._release.start()
            return held


class _HeldFeatures:
    """Those of whole pictures, for as long as there is room."""

    def __init__(self, view: View) -> None:
        self._read = view.corpus.pictures.features
        descriptor = view.encoding.descriptor
        width = descriptor.dimensions if descriptor else 1
        room = _HELD_BYTES // (4 * width) if descriptor and descriptor.layout.pieces == 1 else 0
        self._rows = np.empty((min(view.size, room), width), np.float32)
        self._places, self._used = np.full(view.state.next_id, -1, np.int32), 0
        self._lock = threading.Lock()

    def __call__(self, ids: Ids, vectors: Numbers) -> Vectors | None:
        if not len(self._rows) or vectors.any() or ids.max(initial=0) >= len(self._places):
            return self._read(ids, vectors)
        places = self._places[ids]
        rows, lacking = self._rows.take(places, axis=0), places < 0
        if lacking.any():
            if (read := self._read(ids[lacking], vectors[lacking])) is None:
                return None
            rows[lacking] = read
            self._hold(ids[lacking], read)
        return rows

    def _hold(self, ids: Ids, features: Vectors) -> None:
        with self._lock:
            new = np.flatnonzero(self._places[ids] < 0)[: len(self._rows) - self._used]
            places = self._used + np.arange(len(new))
            self._rows[places] = features[new]
            self._places[ids[new]], self._used = places, self._used + len(new)
