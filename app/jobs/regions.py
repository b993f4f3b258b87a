"""Giving regions to the pictures that lack them, as all do in a collection from before regions."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib

from app.codes.encoded import encode_picture
from app.codes.encoding import Encoding
from app.jobs.job import Job
from app.storage import frames, lacking
from app.storage.database import Connection
from app.storage.frames import StoredFrame
from app.storage.rows import PictureRow
from core.errors import InputError


class Regions(Job):
    kind = "regions"

    def applies(self, encoding: Encoding) -> bool:
        return encoding.regions > 0

    def lacking(self, connection: Connection, spans: Sequence[range]) -> list[int]:
        return lacking.regions(connection, spans)

    def prepare(self, encoding: Encoding) -> None:
        encoding.warm_up()

    def run(self, encoding: Encoding, rows: Sequence[PictureRow]) -> None:
        with ThreadPoolExecutor(joblib.cpu_count(), self.kind) as pool:
            found = dict(pool.map(lambda row: (row.id, self._frames(encoding, row)), rows))
        with self.writing(encoding, rows) as (writing, unchanged):
            for row in unchanged:
                frames.insert(writing, encoding.epoch, row.id, found[row.id])

    def _frames(self, encoding: Encoding, row: PictureRow) -> Sequence[StoredFrame]:
        try:
            shown = self.originals.frames(row, min_side=encoding.min_side)
        except InputError:
            # Its drive may be unplugged, and a thumbnail is larger than the model looks at.
            if (small := self.originals.thumbnail_frames(row)) is None:
                raise
            shown = small
        return encode_picture(encoding, shown).frames
