"""Single queries."""

from typing import Annotated

from fastapi import APIRouter, File

from app.api.context import TheCaller, TheCollection
from app.api.forms import UploadedSearch
from app.api.schemas import Search
from app.api.strict import StrictRoute
from app.collection.collection import Collection
from app.keys import Caller
from app.search.pages import Paging
from app.search.records import Results

router = APIRouter(prefix="/v1/search", tags=["search"], route_class=StrictRoute)


def _answer(request: Search | UploadedSearch, collection: Collection, caller: Caller) -> Results:
    question = collection.question(request.asked())
    return collection.searcher.search(question, caller, Paging(request.limit, request.offset))


@router.post("")
def search(request: Search, collection: TheCollection, caller: TheCaller) -> Results:
    """Rank the collection by examples, words or both. The examples are left out."""
    return _answer(request, collection, caller)


@router.post("/upload")
def search_by_upload(
    request: Annotated[UploadedSearch, File()], collection: TheCollection, caller: TheCaller
) -> Results:
    """The same, with example files, which are not stored."""
    return _answer(request, collection, caller)
