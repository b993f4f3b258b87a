"""Seeing again the pictures that were indexed flat, too bright or too dark."""

from contextlib import suppress

from PIL import ImageChops, ImageStat

from app.codes.current import CurrentCodes
from app.codes.encoded import encode_picture
from app.pictures.originals import Originals
from app.storage import codes, contents, copies
from app.storage.blobs import read_blob, thumbnail_key
from app.storage.database import AnyRow
from core.decoding import decode, read_still
from core.decoding.raster import has_plain_colour
from core.errors import InputError

_MEDIA_TYPES = ("image/png", "image/tiff", "image/avif", "image/heif")
_UNNOTICED = 2  # Of 255, on average. Two decodings of one picture differ by less.


def recolour(current: CurrentCodes, originals: Originals, row: AnyRow) -> None:
    """If it now looks unlike its thumbnail, it gets a new one and new codes."""
    store, encoding = current.store, current.encoding()
    if row.media_type not in _MEDIA_TYPES or not encoding.has_model:
        return
    with suppress(InputError):
        if thumbnail := _other_thumbnail(
            originals, row, read_blob(store.blobs, thumbnail_key(row.sha256))
        ):
            encoded = encode_picture(encoding, originals.frames(row, min_side=encoding.min_side))
            store.require_room()
            with store.database.write() as writing:
                encoding.require_current(writing)
                if ids := contents.present_ids(writing, row.sha256):
                    for each in ids:
                        copies.unsign(writing, each)
                        codes.set_encoded(writing, encoding.epoch, each, encoded)
                    store.blobs.put(thumbnail_key(row.sha256), thumbnail)


def _other_thumbnail(originals: Originals, row: AnyRow, stored: bytes) -> bytes | None:
    with originals.original(row).file as file:
        if has_plain_colour(read_still(file)):
            return None
    thumbnail = originals.make_thumbnail(row)
    now, before = decode(thumbnail).image, decode(stored).image
    apart = ImageStat.Stat(ImageChops.difference(now, before.resize(now.size))).mean
    return thumbnail if max(apart) > _UNNOTICED else None
