"""The state of the service, and signing in to it."""

from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.access import cookie_name
from app.api.context import TheCaller, TheCollection, TheRuntime
from app.api.schemas import SignIn, Stats
from app.api.strict import StrictRoute
from app.collection.records import Changes
from app.keys import SIGN_IN_LASTS

VERSION = version("likethese")

router = APIRouter(prefix="/v1", tags=["service"], route_class=StrictRoute)


@router.get("/stats")
def get_stats(collection: TheCollection, caller: TheCaller) -> Stats:
    return Stats(
        **dict(collection.contents()),
        access="write" if caller.can_write else "read",
        signed_in=caller.key_id is not None,
        version=VERSION,
    )


@router.get("/changes")
def list_changes(
    collection: TheCollection,
    caller: TheCaller,
    since: Annotated[int | None, Query(ge=0, description="A `revision` seen earlier.")] = None,
) -> Changes:
    """Cheap enough to ask every second."""
    return collection.changes(since, caller)


@router.post("/sign-in", status_code=204, response_class=Response)
def sign_in(given: SignIn, request: Request, response: Response, runtime: TheRuntime) -> None:
    """For the web page: exchanges the key for a token, in a cookie that scripts cannot read."""
    response.set_cookie(
        cookie_name(request),
        runtime.keys.sign_in(given.key),
        int(SIGN_IN_LASTS.total_seconds()),
        httponly=True,
        samesite="strict",
        secure=request.headers.get("origin", "").startswith("https:"),
    )


@router.post("/sign-out", status_code=204, response_class=Response)
def sign_out(request: Request, response: Response, runtime: TheRuntime) -> None:
    """Ends the token, wherever a copy of it may be."""
    runtime.keys.sign_out(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request))
