"""Single queries, and the features that they take as examples."""

from typing import Annotated

from fastapi import File

from app.api import public
from app.api.context import TheCaller, TheCollection
from app.api.forms import SingleUploadedSearch
from app.api.routing import FILES, READ, SEARCH, Routes
from app.api.schemas import Features, PathId, SingleSearch
from app.collection.collection import Collection
from app.keys import Caller
from app.search.pages import Paging
from app.search.schemas import Results

route = Routes("search")


def _answer(
    request: SingleSearch | SingleUploadedSearch, collection: Collection, caller: Caller
) -> Results:
    question = collection.question(public.narrowed(request.asked(), caller))
    page = collection.searcher.search(question, caller, Paging(request.limit, request.offset))
    return public.shown(page, caller)


@route("POST /v1/search", SEARCH)
def search(request: SingleSearch, collection: TheCollection, caller: TheCaller) -> Results:
    """Rank the collection by examples, words or both. The examples are left out."""
    return _answer(request, collection, caller)


@route("POST /v1/search/upload", SEARCH, FILES)
def search_by_upload(
    request: Annotated[SingleUploadedSearch, File()], collection: TheCollection, caller: TheCaller
) -> Results:
    """The same, with example files, which are not stored."""
    return _answer(request, collection, caller)


@route("GET /v1/images/{id}/features", READ)
def get_features(id: PathId, collection: TheCollection) -> Features:
    """Of the whole picture, or of a video's cover."""
    return Features(vector=collection.features(id))
