"""Where and when in a picture a vector lies."""

from typing import NamedTuple

from app.codes.encoded import unpack_boxes
from app.codes.encoding import Encoding
from app.search.schemas import Box, FrameRegions
from app.storage import frames
from app.storage.database import Connection
from core.decoding.picture import WHOLE
from core.query.vectors import Ids, Numbers


class Position(NamedTuple):
    box: Box | None = None
    time: float | None = None


def positions(
    connection: Connection, encoding: Encoding, ids: Ids, vectors: Numbers
) -> list[Position]:
    """Of the vector that matched in each picture."""
    if encoding.descriptor is None:
        return [Position()] * len(ids)
    kinds = encoding.numbering.kinds(vectors)
    places = [(i, kind.frame) for i, kind in zip(ids.tolist(), kinds, strict=True)]
    rows = frames.positions(connection, encoding.epoch, places)

    def box(boxes: bytes, region: int | None) -> Box | None:
        if not boxes:
            return None
        return WHOLE if region is None else _rounded(unpack_boxes(boxes)[region].tolist())

    return [
        Position(box(row.boxes, kind.region), row.time) if row else Position()
        for row, kind in zip(map(rows.get, places), kinds, strict=True)
    ]


def regions_of(connection: Connection, encoding: Encoding, image_id: int) -> list[FrameRegions]:
    return [
        FrameRegions(time=row.time, boxes=list(map(_rounded, unpack_boxes(row.boxes).tolist())))
        for row in frames.outline(connection, encoding.epoch, image_id)
    ]


def _rounded(box: list[float]) -> Box:
    left, top, right, bottom = (round(edge, 3) for edge in box)
    return left, top, right, bottom
