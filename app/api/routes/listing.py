"""Listing pictures, and the values to filter them on."""

from fastapi import APIRouter

from app import limits
from app.api.context import TheCollection
from app.api.forms import parse_filter
from app.api.schemas import Cursor, FilterText, PageOffset, PageSize, UpTo
from app.api.strict import StrictRoute
from app.fields import Words
from app.pictures.records import Facets, ImagePage, Selected

router = APIRouter(prefix="/v1", tags=["images"], route_class=StrictRoute)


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
    return collection.listing.page(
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
    return collection.listing.select(
        parse_filter(filter), newest_first=newest_first, up_to=up_to, limit=limits.SELECTION
    )


@router.get("/facets")
def list_facets(collection: TheCollection, match: Words = "") -> Facets:
    """With `match`, only the tags and folders that contain it, in any letter case."""
    return collection.listing.facets(match)
