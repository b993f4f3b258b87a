"""What the collection holds: its copies and its themes."""

from typing import Annotated

from fastapi import Query, Response

from app.api import downloads
from app.api.context import TheCollection
from app.api.forms import parse_filter
from app.api.routing import READ, Routes
from app.api.schemas import Cursor, FilterText, PageSize
from app.exports.formats import Format
from app.filter import ThemeId
from app.pictures.duplicates import GroupPage
from app.search.themes import Theme, ThemeList

route = Routes("overview")


@route("GET /v1/duplicates", READ)
def list_duplicates(
    collection: TheCollection,
    limit: PageSize = 100,
    cursor: Cursor = None,
    filter: FilterText = None,
) -> GroupPage:
    """Groups of copies of one picture. With a filter, only the copies that it lets through."""
    after = int(cursor) if cursor else None
    return collection.duplicates.page(parse_filter(filter), after=after, limit=limit)


@route("GET /v1/duplicates/export", READ, **downloads.EXPORT)
def export_one_of_each(
    collection: TheCollection,
    format: Format = "csv",
    filter: FilterText = None,
    place: downloads.WithPlace = None,
) -> Response:
    """Every picture within the filter, but of each group of copies only the best."""
    kept = collection.duplicates.one_of_each(parse_filter(filter))
    chunks = collection.exports.stream(dict.fromkeys(kept), format, place=place)
    return downloads.exported(chunks, format, "one-of-each")


@route("GET /v1/themes", READ)
def list_themes(
    collection: TheCollection,
    limit: Annotated[int, Query(ge=1, le=1000, description="At most; 100 is the most found.")] = 24,
    filter: FilterText = None,
) -> ThemeList:
    """Clusters of like pictures, the largest first. A theme's `filter` lists its pictures."""
    return collection.themes.find(parse_filter(filter), limit)


@route("GET /v1/themes/{theme_id}", READ)
def get_theme(theme_id: ThemeId, collection: TheCollection, filter: FilterText = None) -> Theme:
    """A theme that was listed, with its pictures of now that the filter lets through."""
    return collection.themes.get(theme_id, parse_filter(filter))
