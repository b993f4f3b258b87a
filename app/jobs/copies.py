"""Comparing the pictures that were not compared with the others when they arrived."""

from collections.abc import Sequence

from app.codes.copy_finder import PICTURES_AT_ONCE
from app.codes.encoding import Encoding
from app.jobs.job import Job
from app.storage import copies
from app.storage.database import Connection
from app.storage.rows import PictureRow


class Copies(Job):
    kind = "copies"
    batch_size = PICTURES_AT_ONCE

    def lacking(self, connection: Connection, spans: Sequence[range]) -> list[int]:
        return copies.unsigned_ids(connection, spans)

    def run(self, encoding: Encoding, rows: Sequence[PictureRow]) -> None:
        self.current.copies.compare([row.id for row in rows])
