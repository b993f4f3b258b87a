"""Giving regions to the pictures that lack them, as all do in a collection from before regions.

What is left to do is whatever has none, so it can be stopped at any moment.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib
import structlog

from app.codes.current import CurrentCodes
from app.codes.encoded import encode_picture
from app.codes.encoding import Encoding
from app.ingestion.pipeline import yield_to_queries
from app.pictures.originals import Originals
from app.storage import codes, frames
from app.storage.changes import codes_changed_since, read_state
from app.storage.database import AnyRow, in_chunks
from app.storage.frames import StoredFrame
from core.errors import InputError

_PICTURES_AT_ONCE = 16

log = structlog.get_logger()


class RegionFiller:
    def __init__(self, current: CurrentCodes) -> None:
        self._current = current
        self._database = current.store.database
        self._originals = Originals(current.store)
        self._seen: tuple[str, int] | None = None  # An epoch, and a revision that is done.
        self.waiting = 0

    def fill(self, go_on: Callable[[], bool]) -> None:
        """After the first call, it looks only at what has changed."""
        encoding = self._current.encoding()
        if not encoding.regions:
            self.waiting = 0
            return
        with self._database.frozen() as connection:
            state = read_state(connection)
            spans = [state.ids]
            if self._seen and self._seen[0] == encoding.epoch:
                spans = codes_changed_since(connection, self._seen[1])
            ids = codes.ids_without_frames(connection, encoding.epoch, spans)
        self.waiting = len(ids)
        with ThreadPoolExecutor(joblib.cpu_count(), "regions", yield_to_queries) as pool:
            # The newest first: those are what people look for most.
            for chunk in in_chunks(ids[::-1], _PICTURES_AT_ONCE):
                if not go_on():
                    return
                self._fill(encoding, chunk, pool)
                self.waiting -= len(chunk)
        self._seen = encoding.epoch, state.revision

    def _fill(self, encoding: Encoding, ids: Sequence[int], pool: ThreadPoolExecutor) -> None:
        def regions(row: AnyRow) -> Sequence[StoredFrame]:
            try:
                shown = self._originals.frames(row, min_side=encoding.min_side)
            except InputError as error:
                # Its drive may be unplugged, and a thumbnail is larger than the model looks at.
                if (small := self._originals.thumbnail_frames(row)) is None:
                    log.warning("a picture gets no regions", id=row.id, reason=str(error))
                    return ()
                shown = small
            return encode_picture(encoding, shown).frames

        self._current.store.require_room()
        spans = [range(each, each + 1) for each in ids]
        with self._database.read() as connection:
            # Another server may have got there first.
            rows = codes.rows_with_ids(
                connection, codes.ids_without_frames(connection, encoding.epoch, spans)
            )
        found = {row.id: stored for row, stored in zip(rows, pool.map(regions, rows), strict=True)}
        with self._database.write() as connection:
            encoding.require_current(connection)
            # One that was edited meanwhile has its own.
            still = codes.ids_without_frames(connection, encoding.epoch, spans)
            for each in still:
                frames.insert(connection, encoding.epoch, each, found.get(each, ()))
