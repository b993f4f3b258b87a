"""Outlines of objects."""

from app.api.context import TheCaller, TheCollection
from app.api.routing import READ, WRITE, Routes
from app.api.schemas import DEFAULT_LIMIT, PageOffset, PageSize, PathId
from app.outlines.schemas import Objects, Review, Sought

route = Routes("outlines")


@route("POST /v1/images/{id}/objects", READ)
def find_objects(
    id: PathId, sought: Sought, collection: TheCollection, caller: TheCaller
) -> Objects:
    """Each object that words, a session or a concept mean, after the boxes that people drew; up to
    three choices for a `point`; or the object in a `box`. The first call downloads a model."""
    return collection.finder.objects(id, sought, caller)


@route("POST /v1/concepts/{id}/outlines", WRITE)
def outline_concept(id: PathId, collection: TheCollection) -> None:
    """Outline its pictures in the background, now and as they arrive, until it changes."""
    collection.outlines.start(id)


@route("GET /v1/concepts/{id}/outlines", READ)
def review_outlines(
    id: PathId, collection: TheCollection, limit: PageSize = DEFAULT_LIMIT, offset: PageOffset = 0
) -> Review:
    """The pictures to check. Correct each in the concept's session: by `crops`, and `finished`."""
    return collection.outlines.review(id, offset, limit)
