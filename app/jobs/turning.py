"""Turning the pictures that could not be turned when their sidecars asked for it."""

from collections.abc import Sequence

from app.codes.encoding import Encoding
from app.ingestion.apply.turning import turn_pictures
from app.jobs.job import Job
from app.storage import lacking
from app.storage.database import Connection
from app.storage.rows import PictureRow


class Turning(Job):
    kind = "turning"
    batch_size = 4
    follows = ("codes", "labels")
    needs_originals = True

    def lacking(self, connection: Connection, spans: Sequence[range]) -> list[int]:
        return lacking.turn(connection, spans)

    def run(self, encoding: Encoding, rows: Sequence[PictureRow]) -> None:
        turn_pictures(self.store, encoding, [row.id for row in rows])
