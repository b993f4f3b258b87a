"""Thumbnails and previews, made so that a page full of video frames cannot starve searches."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from app.api import downloads
from app.codes.encoding import THUMBNAIL_SIDE
from app.pictures.originals import Originals, check_time, holds_video, whole_files
from app.priority import yield_to_queries
from app.storage.rows import PictureRow
from core.errors import InputError

# A frame can take seconds to reach, and a request that waits for these holds no thread.
_FRAME_DECODERS = ThreadPoolExecutor(2, "frame", yield_to_queries)


async def smaller_copy(
    request: Request,
    originals: Originals,
    image_id: int,
    side: int,
    time: float | None,
    version: str | None,
) -> Response:
    def at_hand() -> Response | PictureRow:
        row = originals.row(image_id)
        check_time(row, time)
        if reply := downloads.unchanged(request, _version(row)):
            return reply
        if side == THUMBNAIL_SIDE and (stored := originals.stored_thumbnail(row, time)):
            return downloads.rendering(stored, _version(row), version)
        if holds_video(row):
            return row
        with whole_files:
            return from_original(row)

    def from_original(row: PictureRow) -> Response:
        try:
            return downloads.rendering(originals.render(row, side, time), _version(row), version)
        except InputError:
            if stored := originals.stored_thumbnail(row, time, or_earlier=True):
                # Without an ETag, or the browser would keep it once the original is back.
                return Response(stored, media_type="image/jpeg")
            raise

    found = await run_in_threadpool(at_hand)
    if isinstance(found, Response):
        return found
    return await asyncio.wrap_future(_FRAME_DECODERS.submit(from_original, found))


def _version(row: PictureRow) -> str:
    """Changes whenever the picture looks different."""
    return row.sha256 if row.turn is None else f"{row.turn}-{row.sha256}"
