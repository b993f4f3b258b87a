"""Replies that are files."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from app.collection.collection import Collection
from app.pictures.export import MEDIA_TYPES, Format, Scores, file_name
from app.pictures.originals import Original

_VERSION_LENGTH = 16


def documented(*media_types: str) -> dict[str, Any]:
    """The route options for a reply of one of these types."""
    content: dict[str, Any] = {media_type: {} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


JPEG = documented("image/jpeg")
EXPORT = documented(*MEDIA_TYPES.values())


def jpeg(content: bytes) -> Response:
    # Brief, so that a deleted picture soon leaves the browser too.
    return Response(content, 200, {"Cache-Control": "private, max-age=300"}, "image/jpeg")


def rendering(
    request: Request, sha256: str, asked: str | None, read: Callable[[], bytes]
) -> Response:
    """An edit keeps the id, so a browser may keep only a copy whose URL names the content."""
    version = sha256[:_VERSION_LENGTH]
    if asked == version:
        return jpeg(read())
    headers = {"ETag": f'W/"{version}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(None, 304, headers)
    return Response(read(), 200, headers, "image/jpeg")


def original(picture: Original) -> Response:
    name = quote(file_name(picture.name, picture.media_type), safe="")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "Content-Length": str(picture.size),
    }
    return StreamingResponse(picture.chunks, 200, headers, picture.media_type)


def exported(collection: Collection, scores: Scores, file_format: Format, stem: str) -> Response:
    return StreamingResponse(
        collection.export(scores, file_format),
        headers={"Content-Disposition": f'attachment; filename="{stem}.{file_format}"'},
        media_type=MEDIA_TYPES[file_format],
    )
