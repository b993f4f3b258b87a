"""Every error as RFC 9457 problem details."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from app import errors
from app.api import public
from app.api.schemas import Problem
from app.storage.failures import explained
from core.decoding import TooLargeError

MEDIA_TYPE = "application/problem+json"
_FAULTS_SHOWN = 3
_DETAIL_LENGTH = 2_000

_PLAIN_FAULTS = {
    "missing": "this is required",
    "extra_forbidden": "there is no such field",
    "string_too_short": "this cannot be empty",
    "string_too_long": "this is longer than the limit of {max_length:,} characters",
    "value_error": "{error}",
}
_STATUSES = {
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.StalledError: 408,
    errors.ConflictError: 409,
    TooLargeError: 413,
    errors.BusyError: 429,
    errors.SavedButUnrankedError: 500,
    errors.UnavailableError: 503,
    errors.DiskFullError: 507,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}

# Python 3.13 renamed these two, and replies must not depend on the Python that runs them.
_TITLES = {status.value: status.phrase for status in HTTPStatus} | {
    413: "Request Entity Too Large",
    422: "Unprocessable Entity",
}

RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": _TITLES[status],
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for status in sorted([400, 422, *_STATUSES.values()])
}

log = structlog.get_logger()


def problem(status: int, detail: str, unknown_ids: list[int] | None = None) -> JSONResponse:
    # The detail may quote what was sent, and JSON can carry half a surrogate pair.
    detail = detail[:_DETAIL_LENGTH].encode(errors="replace").decode()
    body = Problem(title=_TITLES[status], status=status, detail=detail, unknown_ids=unknown_ids)
    return JSONResponse(
        body.model_dump(exclude_none=True), status, _HEADERS.get(status), MEDIA_TYPE
    )


def problem_for(error: Exception, request: Request) -> JSONResponse:
    reason = explained(error)
    if reason is None:
        log.error("request failed", exc_info=error)
        return problem(500, "Something went wrong. The server's log has the details.")
    caller = getattr(request.state, "caller", None)
    if (caller is None or caller.only_searches) and (told := public.discreet(reason)) is not reason:
        log.warning("request failed", reason=str(reason))
        reason = told
    status = next((code for kind, code in _STATUSES.items() if isinstance(reason, kind)), 422)
    unknown = reason.ids if isinstance(reason, errors.UnknownPicturesError) else None
    return problem(status, str(reason), unknown)


def faults_text(faults: Sequence[Any], field: str | None = None) -> str:
    def place(fault: Any) -> str:
        parts = [field, *fault["loc"]] if field else fault["loc"][1:] or fault["loc"]
        return (
            "body" if fault["type"] == "json_invalid" and not field else ".".join(map(str, parts))
        )

    def cause(fault: Any) -> str:
        plain = _PLAIN_FAULTS.get(fault["type"])
        return plain.format(**fault.get("ctx", {})) if plain else str(fault["msg"])

    return "; ".join(f"{place(fault)}: {cause(fault)}" for fault in faults[:_FAULTS_SHOWN])


def install(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, faults_text(error.errors()))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        # FastAPI calls whatever interrupts the reading of a body a 400.
        cause = error.__cause__
        if isinstance(cause, Exception) and explained(cause):
            return problem_for(cause, request)
        if isinstance(cause, RecursionError):
            return problem(422, "The JSON is nested too deep.")
        if str(error.detail).startswith(("Too many", "Part exceeded", "Field exceeded")):
            return problem(413, error.detail)
        response = problem(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
