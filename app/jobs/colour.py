"""Seeing again the pictures that were indexed flat, too bright or too dark.

Those are among the pictures that lack their facts, and that lack is the only sign of them. So for
the formats that can hold such colour, this job reads the facts too, once the colour is right.
"""

from collections.abc import Sequence

from PIL import ImageChops, ImageStat

from app.codes.encoded import encode_picture
from app.codes.encoding import Encoding
from app.jobs.facts import Facts
from app.storage import codes, contents, copies, lacking
from app.storage.blobs import read_blob, thumbnail_key
from app.storage.database import Connection
from app.storage.rows import PictureRow
from core.decoding import decode, read_still
from core.decoding.raster import has_plain_colour
from core.errors import InputError

_UNNOTICED = 2  # Of 255, on average. Two decodings of one picture differ by less.


class Colour(Facts):
    kind = "colour"
    batch_size = 16

    def lacking(self, connection: Connection, spans: Sequence[range]) -> list[int]:
        return lacking.colour(connection, spans)

    def run(self, encoding: Encoding, rows: Sequence[PictureRow]) -> None:
        for row in rows:
            if thumbnail := self._other_thumbnail(row):
                self._replace(encoding, row, thumbnail)
        super().run(encoding, rows)

    def _other_thumbnail(self, row: PictureRow) -> bytes | None:
        """A new one, if the picture now looks unlike the stored one."""
        try:
            with self.originals.original(row).file as file:
                if has_plain_colour(read_still(file)):
                    return None
            thumbnail = self.originals.make_thumbnail(row)
            before = decode(read_blob(self.store.blobs, thumbnail_key(row.sha256))).image
        except InputError:
            return None
        now = decode(thumbnail).image
        apart = ImageStat.Stat(ImageChops.difference(now, before.resize(now.size))).mean
        return thumbnail if max(apart) > _UNNOTICED else None

    def _replace(self, encoding: Encoding, row: PictureRow, thumbnail: bytes) -> None:
        encoded = encode_picture(encoding, self.originals.frames(row, min_side=encoding.min_side))
        with self.writing(encoding, [row]) as (writing, unchanged):
            if unchanged:
                for each in contents.present_ids(writing, row.sha256):
                    copies.unsign(writing, each)
                    codes.set_encoded(writing, encoding.epoch, each, encoded)
                self.store.blobs.put(thumbnail_key(row.sha256), thumbnail)
