"""Replies that are files."""

from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from app.collection.pictures import Original
from app.search.export import MEDIA_TYPES, Format, Scores, export, file_name
from app.service import Service


def documented(*media_types: str) -> dict[str, Any]:
    """The route options for a reply of one of these types."""
    content: dict[str, Any] = {media_type: {} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


JPEG = documented("image/jpeg")
EXPORT = documented(*MEDIA_TYPES.values())


def jpeg(content: bytes) -> Response:
    # Brief, so that a deleted picture soon leaves the browser too.
    return Response(content, 200, {"Cache-Control": "private, max-age=300"}, "image/jpeg")


def original(picture: Original) -> Response:
    name = quote(file_name(picture.name, picture.media_type), safe="")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "Content-Length": str(picture.size),
    }
    return StreamingResponse(picture.chunks, 200, headers, picture.media_type)


def exported(service: Service, scores: Scores, file_format: Format, stem: str) -> Response:
    return StreamingResponse(
        export(service.collection.database, service.pictures, scores, file_format),
        headers={"Content-Disposition": f'attachment; filename="{stem}.{file_format}"'},
        media_type=MEDIA_TYPES[file_format],
    )
