"""Adding, listing, labelling and deleting images."""

from typing import Annotated

from fastapi import APIRouter, File, Query, Response

from app import limits
from app.api import downloads
from app.api.context import TheMetrics, TheService
from app.api.forms import FormRoute, Upload, parse_filter
from app.api.schemas import Export, ImageChange, ImagePage, PathId, Tagging, Uploaded
from app.collection.images import require_images
from app.collection.records import Facets, Image

router = APIRouter(prefix="/v1", tags=["images"], route_class=FormRoute)


@router.post("/images")
def upload_images(
    form: Annotated[Upload, File()], service: TheService, metrics: TheMetrics
) -> Uploaded:
    """When the reply comes, the images are on disk and searchable. A bad file fails alone."""
    items = list(service.pipeline.add(form.sources()))
    metrics.count_uploads(items)
    return Uploaded(items=items)


@router.get("/images")
def list_images(
    service: TheService,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_SIZE)] = 100,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,10}$")] = None,
    newest_first: bool = False,
    filter: Annotated[str | None, Query(description="A filter, as JSON.")] = None,
) -> ImagePage:
    after = int(cursor) if cursor else None
    wanted = parse_filter(filter)
    items, last = service.images.page(limit, after, wanted, newest_first=newest_first)
    total = None if cursor else service.searcher.count(wanted)
    return ImagePage(items=items, next_cursor=None if last is None else str(last), total=total)


@router.get("/images/{id}")
def get_image(id: PathId, service: TheService) -> Image:
    return service.images.get(id)


@router.patch("/images/{id}")
def change_image(id: PathId, change: ImageChange, service: TheService) -> Image:
    return service.images.change(id, change.name, change.tags, change.metadata)


@router.delete("/images/{id}", status_code=204, response_class=Response)
def delete_image(id: PathId, service: TheService) -> None:
    """A file in an indexed folder stays where it is."""
    service.images.delete(id)


@router.get("/images/{id}/thumbnail", **downloads.JPEG)
def get_thumbnail(id: PathId, service: TheService) -> Response:
    """The whole picture, upright and in sRGB, at most 384 pixels a side."""
    return downloads.jpeg(service.pictures.thumbnail(id))


@router.get("/images/{id}/preview", **downloads.JPEG)
def get_preview(id: PathId, service: TheService) -> Response:
    """Like the thumbnail, at most 1,600 pixels a side."""
    return downloads.jpeg(service.pictures.preview(id))


@router.get("/images/{id}/file", **downloads.documented("image/*"))
def get_original(id: PathId, service: TheService) -> Response:
    return downloads.original(service.pictures.original(id))


@router.get("/images/{id}/code", **downloads.documented("application/octet-stream"))
def get_code(id: PathId, service: TheService) -> Response:
    """The packed code, in little bit order."""
    return Response(service.images.code(id), media_type="application/octet-stream")


@router.post("/tags", status_code=204, response_class=Response)
def tag_images(tagging: Tagging, service: TheService) -> None:
    service.images.tag(tagging.ids, tagging.add, tagging.remove)


@router.get("/facets")
def list_facets(service: TheService) -> Facets:
    return service.images.facets()


@router.post("/export", **downloads.EXPORT)
def export_images(chosen: Export, service: TheService) -> Response:
    with service.collection.database.read() as connection:
        require_images(connection, chosen.ids)
    return downloads.exported(service, dict.fromkeys(chosen.ids), chosen.format, "selection")
