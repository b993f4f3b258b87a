"""Single queries."""

from typing import Annotated

from fastapi import APIRouter, File

from app.api.context import TheService
from app.api.forms import FormRoute, UploadedSearch
from app.api.schemas import Search
from app.search.records import Results
from app.service import Service

router = APIRouter(prefix="/v1/search", tags=["search"], route_class=FormRoute)


def _answer(asked: Search | UploadedSearch, service: Service) -> Results:
    question = service.ask(asked.given(), asked.options())
    return service.searcher.search(question, asked.offset, asked.limit)


@router.post("")
def search(asked: Search, service: TheService) -> Results:
    """Rank the collection by examples, words or both. The examples are left out."""
    return _answer(asked, service)


@router.post("/upload")
def search_by_upload(asked: Annotated[UploadedSearch, File()], service: TheService) -> Results:
    """The same, with example files, which are not stored."""
    return _answer(asked, service)
