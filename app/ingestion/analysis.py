"""What is learned from a picture's bytes before anything is stored."""

import io
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from app.codes.encoded import unpacked
from app.codes.encoding import THUMBNAIL_SIDE, Encoding
from app.storage import codes, pictures
from app.storage.blobs import read_blob, thumbnail_key
from app.storage.rows import PictureRow
from app.storage.store import Store
from core.decoding import decode, thumbnail
from core.decoding.exif import SIDEWAYS
from core.descriptors.encoder import Prepared
from core.descriptors.frames import FrameFeatures
from core.facts.embedded import read_embedded
from core.facts.values import Facts, within_limits


@dataclass
class Analysis:
    columns: dict[str, Any]  # Of the images table.
    thumbnail: bytes
    prepared: Prepared | None
    embedded: Facts
    frames: list[tuple[float | None, FrameFeatures]] = field(default_factory=list)
    """What the model saw, and when in a video; the cover first."""


def analyse(encoding: Encoding, content: bytes) -> Analysis:
    picture = decode(content, min_side=encoding.min_side)
    embedded, warning = within_limits(read_embedded(io.BytesIO(content)))
    columns = {
        "media_type": picture.media_type,
        "size": len(content),
        "width": picture.width,
        "height": picture.height,
        "duration": None,
        "warning": picture.warning or warning,
    }
    small = thumbnail(picture.image, THUMBNAIL_SIDE)
    return Analysis(columns, small, encoding.encoder.prepare(picture.image), embedded)


def dated(found: Facts, fallback: datetime | None) -> Facts:
    return found if found.taken_at or found.utc_at else replace(found, taken_at=fallback)


def reuse_features(
    store: Store, encoding: Encoding, analysis: Analysis, former: PictureRow
) -> bool:
    """Spares the model a file of which only the metadata has changed since it held `former`."""
    shape = {name: getattr(former, name) for name in ("width", "height", "duration", "turn")}
    size = (
        (former.height, former.width) if former.turn in SIDEWAYS else (former.width, former.height)
    )
    if (*size, former.duration) != tuple(
        analysis.columns[name] for name in ("width", "height", "duration")
    ):
        return False
    if analysis.thumbnail != read_blob(store.blobs, thumbnail_key(former.sha256)):
        return False
    with store.database.frozen() as connection:
        row = pictures.with_id(connection, former.id)
        if row is None or (row.sha256, row.turn) != (former.sha256, former.turn):
            return False
        encoding.require_current(connection)
        analysis.frames = unpacked(encoding, codes.encoded(connection, encoding.epoch, row))
    analysis.columns |= shape
    return True


def extract_features(encoding: Encoding, analyses: list[Analysis]) -> None:
    """Run the model, in one batch, on those that have not been through it."""
    waiting = [analysis for analysis in analyses if analysis.prepared is not None]
    if waiting:
        prepared = [each.prepared for each in waiting if each.prepared is not None]
        frames = encoding.encoder.frames(prepared, encoding.regions)
        for analysis, frame in zip(waiting, frames, strict=True):
            analysis.prepared, analysis.frames = None, [(None, frame)]
