"""The state of the service, and signing in to it."""

from datetime import datetime
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from app.api.access import cookie_name, keep_signed_in
from app.api.context import TheCaller, TheCollection, TheRuntime
from app.api.schemas import SignIn, Stats
from app.api.strict import StrictRoute
from app.collection.records import Changes
from app.jobs.jobs import JobList

VERSION = version("likethese")

router = APIRouter(prefix="/v1", tags=["service"], route_class=StrictRoute)


class ImageToken(BaseModel):
    token: str = Field(description="Empty for a caller who needs no key.")
    expires_at: datetime | None


@router.get("/stats")
def get_stats(collection: TheCollection, caller: TheCaller) -> Stats:
    return Stats(
        **dict(collection.contents()),
        access="write" if caller.can_write else "read",
        signed_in=caller.key_id is not None,
        version=VERSION,
    )


@router.get("/jobs")
def list_jobs(collection: TheCollection) -> JobList:
    """The background work, by priority. Cheap enough to ask every second."""
    return collection.jobs.progress()


@router.get("/changes")
def list_changes(
    collection: TheCollection,
    caller: TheCaller,
    since: Annotated[int | None, Query(ge=0, description="A `revision` seen earlier.")] = None,
) -> Changes:
    """Cheap enough to ask every second."""
    return collection.changes(since, caller)


@router.get("/image-token")
def get_image_token(request: Request, runtime: TheRuntime, caller: TheCaller) -> ImageToken:
    """For an `<img>`, which can send no key: add `?token=...` to the address of a thumbnail or a
    preview in this collection. It opens nothing else, and ends after a day or with its key."""
    if caller.key_id is None:
        return ImageToken(token="", expires_at=None)
    token, expires_at = runtime.keys.image_token(caller.key_id, request.state.entry)
    return ImageToken(token=token, expires_at=expires_at)


@router.post("/sign-in", status_code=204, response_class=Response)
def sign_in(given: SignIn, request: Request, response: Response, runtime: TheRuntime) -> None:
    """For the web page: exchanges the key for a token, in a cookie that scripts cannot read."""
    keep_signed_in(request, response, runtime.keys.sign_in(given.key))


@router.post("/sign-out", status_code=204, response_class=Response)
def sign_out(request: Request, response: Response, runtime: TheRuntime) -> None:
    """Ends the token, wherever a copy of it may be."""
    runtime.keys.sign_out(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request))
