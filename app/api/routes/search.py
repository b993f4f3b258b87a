"""Searches outside sessions, and the features that they take as examples."""

from typing import Annotated, Any

from fastapi import File, Request
from pydantic import BaseModel, Field, SkipValidation, ValidationError

from app import fields, limits
from app.api import public
from app.api.context import TheCaller, TheCollection
from app.api.forms import SingleUploadedSearch
from app.api.problems import Problem, invalid_field, problem_for
from app.api.routing import FILES, READ, SEARCH, Body, Routes
from app.api.schemas import Features, PathId, SingleSearch
from app.codes.current import View
from app.collection.collection import Collection
from app.keys import Caller
from app.search.pages import Paging
from app.search.schemas import Results
from core.decoding import TooLargeError

route = Routes("search")


class Batch(fields.Request):
    searches: list[SkipValidation[SingleSearch]] = Field(max_length=limits.BATCH_SIZE)


class BatchResults(BaseModel):
    items: list[Results | Problem] = Field(description="In order. Only a problem has a `status`.")


def _answer(
    request: SingleSearch | SingleUploadedSearch,
    collection: Collection,
    caller: Caller,
    view: View | None = None,
) -> Results:
    question = collection.question(public.narrowed(request.asked(), caller), view)
    paging = Paging(request.limit, request.offset)
    page = collection.searcher.search(question, caller, paging, view)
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


@route("POST /v1/search/batch", SEARCH, Body(limits.BATCH_BYTES))
def search_in_batch(
    batch: Batch, request: Request, collection: TheCollection, caller: TheCaller
) -> BatchResults:
    """Each search gets the reply or the problem that it would get alone."""

    def problem(error: Exception) -> Problem:
        return Problem.model_validate_json(bytes(problem_for(error, request).body))

    def checked(given: Any) -> SingleSearch | Problem:
        try:
            return SingleSearch.model_validate(given)
        except ValidationError as error:
            faults = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
            return problem(invalid_field(faults))

    def answer(search: SingleSearch, view: View) -> Results | Problem:
        try:
            return _answer(search, collection, caller, view)
        except Exception as error:
            return problem(error)

    items = list(map(checked, batch.searches))
    valid = [each for each in items if isinstance(each, SingleSearch)]
    if sum(each.limit for each in valid) > limits.BATCH_RESULTS:
        raise TooLargeError(f"A batch's limits add up to at most {limits.BATCH_RESULTS:,} results.")
    if sum(len(each.crops) for each in valid) > limits.BATCH_SIZE:
        raise TooLargeError(f"A batch takes at most {limits.BATCH_SIZE} crops in all.")
    answers = iter(collection.batches.run(valid, lambda each: (each.text, each.without), answer))
    return BatchResults(items=[x if isinstance(x, Problem) else next(answers) for x in items])


@route("GET /v1/images/{id}/features", READ)
def get_features(id: PathId, collection: TheCollection) -> Features:
    """Of the whole picture, or of a video's cover."""
    return Features(vector=collection.features(id))
