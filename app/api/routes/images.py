"""Adding, listing, labelling and deleting pictures."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, File, Query, Request, Response

from app import limits
from app.api import downloads
from app.api.context import TheCollection, TheMetrics
from app.api.forms import Upload, parse_filter
from app.api.schemas import (
    Availability,
    Chosen,
    Export,
    ImageChange,
    PageOffset,
    PageSize,
    PathId,
    Tagging,
    Uploaded,
    UpTo,
)
from app.api.strict import StrictRoute
from app.fields import Words
from app.pictures.records import Facets, Image, ImagePage, Selected

router = APIRouter(prefix="/v1", tags=["images"], route_class=StrictRoute)

Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,10}$")]
FilterText = Annotated[str | None, Query(description="A filter, as JSON.")]
Version = Annotated[
    str | None, Query(description="The first 16 characters of its `sha256` let it be cached.")
]


@router.post("/images")
def upload_images(
    form: Annotated[Upload, File()], collection: TheCollection, metrics: TheMetrics
) -> Uploaded:
    """When the reply comes, the images are on disk and searchable. A bad file fails alone."""
    items = collection.upload(form.incoming())
    metrics.count_uploads(items)
    return Uploaded(items=items)


@router.get("/images")
def list_images(
    collection: TheCollection,
    limit: PageSize = 100,
    cursor: Cursor = None,
    offset: PageOffset = 0,
    newest_first: bool = False,
    filter: FilterText = None,
    up_to: UpTo = None,
) -> ImagePage:
    return collection.catalog.page(
        parse_filter(filter),
        newest_first=newest_first,
        up_to=up_to,
        after=int(cursor) if cursor else None,
        offset=offset,
        limit=limit,
    )


@router.get("/images/ids")
def list_image_ids(
    collection: TheCollection,
    newest_first: bool = False,
    filter: FilterText = None,
    up_to: UpTo = None,
) -> Selected:
    """How many the listing holds, and the first 100,000 of its ids."""
    return collection.catalog.select(
        parse_filter(filter), newest_first=newest_first, up_to=up_to, limit=limits.SELECTION
    )


@router.post("/images/delete", status_code=204, response_class=Response)
def delete_images(chosen: Chosen, collection: TheCollection) -> None:
    collection.catalog.delete(chosen.ids)


@router.get("/images/{id}")
def get_image(id: PathId, collection: TheCollection) -> Image:
    return collection.catalog.get(id)


@router.patch("/images/{id}")
def change_image(id: PathId, change: ImageChange, collection: TheCollection) -> Image:
    return collection.catalog.change(id, change.name, change.tags, change.metadata)


@router.delete("/images/{id}", status_code=204, response_class=Response)
def delete_image(id: PathId, collection: TheCollection) -> None:
    """A file in an indexed folder stays where it is. This also forgets a missing picture."""
    collection.catalog.delete([id])


@router.get("/images/{id}/thumbnail", **downloads.JPEG)
def get_thumbnail(
    id: PathId, request: Request, collection: TheCollection, v: Version = None
) -> Response:
    """The whole picture, upright and in sRGB, at most 384 pixels a side."""
    row = collection.originals.row(id)
    return downloads.rendering(request, row.sha256, v, partial(collection.originals.thumbnail, row))


@router.get("/images/{id}/preview", **downloads.JPEG)
def get_preview(
    id: PathId, request: Request, collection: TheCollection, v: Version = None
) -> Response:
    """Like the thumbnail, at most 1,600 pixels a side."""
    row = collection.originals.row(id)
    if not collection.originals.is_available(row):
        # Without an ETag, or the browser would keep it once the original is back.
        return Response(collection.originals.thumbnail(row), media_type="image/jpeg")
    return downloads.rendering(request, row.sha256, v, partial(collection.originals.preview, row))


@router.get("/images/{id}/file", **downloads.documented("image/*"))
def get_original(id: PathId, collection: TheCollection) -> Response:
    return downloads.original(collection.originals.original(collection.originals.row(id)))


@router.get("/images/{id}/code", **downloads.documented("application/octet-stream"))
def get_code(id: PathId, collection: TheCollection) -> Response:
    """The packed code, in little bit order."""
    return Response(collection.catalog.code(id), media_type="application/octet-stream")


@router.get("/missing")
def list_missing(
    collection: TheCollection, limit: PageSize = 100, cursor: Cursor = None, offset: PageOffset = 0
) -> ImagePage:
    """Pictures whose files are all gone. Each comes back as it was when its file does."""
    return collection.catalog.missing(after=int(cursor or 0), offset=offset, limit=limit)


@router.delete("/missing", status_code=204, response_class=Response)
def forget_missing(collection: TheCollection) -> None:
    """Delete every missing picture, with its tags, metadata and marks."""
    collection.catalog.forget_missing()


@router.post("/tags", status_code=204, response_class=Response)
def tag_images(tagging: Tagging, collection: TheCollection) -> None:
    collection.catalog.tag(tagging.ids, tagging.add, tagging.remove)


@router.get("/facets")
def list_facets(collection: TheCollection, match: Words = "") -> Facets:
    """With `match`, only the tags and folders that contain it, in any letter case."""
    return collection.catalog.facets(match)


@router.post("/export", **downloads.EXPORT)
def export_images(chosen: Export, collection: TheCollection) -> Response:
    collection.catalog.require(chosen.ids)
    return downloads.exported(collection, dict.fromkeys(chosen.ids), chosen.format, "selection")


@router.post("/export/check")
def check_originals(chosen: Chosen, collection: TheCollection) -> Availability:
    """What a zip of these would lack."""
    return Availability(unavailable=collection.originals.unavailable(chosen.ids))
