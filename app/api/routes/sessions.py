"""Feedback sessions."""

from typing import Annotated

from fastapi import APIRouter, File, Query, Response

from app import limits
from app.api import downloads
from app.api.context import TheCaller, TheService
from app.api.forms import FormRoute, UploadedJudgements, UploadedSearch
from app.api.schemas import (
    DEFAULT_LIMIT,
    Feedback,
    Matches,
    PathId,
    Search,
    SessionChange,
    Sessions,
)
from app.keys import Caller
from app.search.export import Format
from app.search.question import Options
from app.search.records import SessionRound
from app.search.sessions import Show
from app.service import Service

router = APIRouter(prefix="/v1/sessions", tags=["sessions"], route_class=FormRoute)

PageSize = Annotated[int, Query(ge=1, le=limits.PAGE_SIZE)]


def _start(asked: Search | UploadedSearch, service: Service, caller: Caller) -> SessionRound:
    session_id = service.sessions.create(service.ask(asked.given(), asked.options()), caller)
    return service.sessions.look(session_id, asked.limit, asked.offset)


@router.post("")
def start_session(asked: Search, service: TheService, caller: TheCaller) -> SessionRound:
    return _start(asked, service, caller)


@router.post("/upload")
def start_session_by_upload(
    asked: Annotated[UploadedSearch, File()], service: TheService, caller: TheCaller
) -> SessionRound:
    """The session keeps a thumbnail of each example file; the collection does not gain them."""
    return _start(asked, service, caller)


@router.get("")
def list_sessions(service: TheService, limit: PageSize = DEFAULT_LIMIT) -> Sessions:
    """Most recently changed first."""
    return Sessions(items=service.sessions.recent(limit))


@router.get("/{id}")
def get_session(
    id: PathId,
    service: TheService,
    limit: PageSize = DEFAULT_LIMIT,
    offset: Annotated[int, Query(ge=0, le=limits.LARGEST_ID)] = 0,
    show: Show = "ranking",
) -> SessionRound:
    """`ranking` leaves out the judged pictures. The others list only the matches, with those
    marked right: best first, or by date taken."""
    return service.sessions.look(id, limit, offset, show)


@router.patch("/{id}")
def change_session(
    id: PathId, change: SessionChange, service: TheService, caller: TheCaller
) -> SessionRound:
    options = {name: getattr(change, name) for name in change.model_fields_set - {"limit"}}
    service.sessions.change(id, caller, options)
    return service.sessions.look(id, change.limit)


@router.delete("/{id}", status_code=204, response_class=Response)
def delete_session(id: PathId, service: TheService, caller: TheCaller) -> None:
    service.sessions.delete(id, caller)


@router.post("/{id}/feedback")
def give_feedback(
    id: PathId, feedback: Feedback, service: TheService, caller: TheCaller
) -> SessionRound:
    judged = service.ask(feedback.given(), Options())
    service.sessions.feedback(id, caller, judged, feedback.forget, feedback.forget_marks)
    return service.sessions.look(id, feedback.limit)


@router.post("/{id}/feedback/upload")
def give_feedback_by_upload(
    id: PathId,
    feedback: Annotated[UploadedJudgements, File()],
    service: TheService,
    caller: TheCaller,
) -> SessionRound:
    service.sessions.feedback(id, caller, service.ask(feedback.given(), Options()))
    return service.sessions.look(id, feedback.limit)


@router.post("/{id}/undo")
def undo_feedback(
    id: PathId, service: TheService, caller: TheCaller, limit: PageSize = DEFAULT_LIMIT
) -> SessionRound:
    service.sessions.undo(id, caller)
    return service.sessions.look(id, limit)


@router.get("/{id}/matches")
def list_matches(id: PathId, service: TheService) -> Matches:
    """Every match, however many: those marked right, then the estimated ones, best first."""
    ids, _ = service.sessions.matches(id)
    return Matches(count=len(ids), ids=ids.tolist())


@router.get("/{id}/export", **downloads.EXPORT)
def export_matches(id: PathId, service: TheService, format: Format = "csv") -> Response:
    ids, scores = service.sessions.matches(id)
    scored = dict(zip(ids.tolist(), scores.tolist(), strict=True))
    return downloads.exported(service, scored, format, f"session-{id}")


@router.get("/{id}/marks/{mark_id}/thumbnail", **downloads.JPEG)
def get_mark_thumbnail(id: PathId, mark_id: PathId, service: TheService) -> Response:
    return downloads.jpeg(service.sessions.mark_picture(id, mark_id))
