"""Every error as RFC 9457 problem details."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from app import errors
from app.api import public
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
# The types of the problems that are no `ServiceError`.
_OTHER_TYPES = {
    400: "malformed",
    404: "no-such-call",
    405: "no-such-call",
    413: "too-large",
    416: "outside-file",
    422: "invalid",
    500: "internal",
}
_ERRORS = [each for each in vars(errors).values() if hasattr(each, "status")]
TYPES = {each.type for each in _ERRORS}.union(_OTHER_TYPES.values())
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
    for status in sorted({400, 413, *(each.status for each in _ERRORS)})
}

log = structlog.get_logger()


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = Field(description=f"For programs to branch on: {', '.join(sorted(TYPES))}.")
    title: str
    status: int
    detail: str = Field(description="A sentence to show the user. Its wording may change.")
    unknown_ids: list[int] | None = Field(None, description="Of images that are not there.")
    field: str | None = Field(None, description="The first field or parameter that is invalid.")


def problem(status: int, detail: str, **members: Any) -> JSONResponse:
    def sendable(text: str) -> str:
        # It may quote what was sent, and JSON can carry half a surrogate pair.
        return text[:_DETAIL_LENGTH].encode(errors="replace").decode()

    members = {
        "type": _OTHER_TYPES.get(status),
        "title": _TITLES[status],
        "detail": detail,
    } | members
    members = {k: sendable(v) if isinstance(v, str) else v for k, v in members.items()}
    body = Problem(status=status, **members).model_dump(exclude_none=True)
    return JSONResponse(body, status, _HEADERS.get(status), MEDIA_TYPE)


def problem_for(error: Exception, request: Request) -> JSONResponse:
    reason = explained(error)
    if reason is None:
        log.error("request failed", exc_info=error)
        return problem(500, "Something went wrong. The server's log has the details.")
    caller = getattr(request.state, "caller", None)
    if (caller is None or caller.only_searches) and (told := public.discreet(reason)) is not reason:
        log.warning("request failed", reason=str(reason))
        reason = told
    if not isinstance(reason, errors.ServiceError):
        return problem(413 if isinstance(reason, TooLargeError) else 422, str(reason))
    ids, field = getattr(reason, "ids", None), getattr(reason, "field", None)
    return problem(reason.status, str(reason), type=reason.type, unknown_ids=ids, field=field)


def invalid_field(faults: Sequence[Any], field: str | None = None) -> errors.InvalidFieldError:
    """From pydantic's faults: those of a request, or of the value of one `field`."""

    def place(fault: Any) -> str:
        parts = [field, *fault["loc"]] if field else fault["loc"][1:] or fault["loc"]
        return (
            "body" if fault["type"] == "json_invalid" and not field else ".".join(map(str, parts))
        )

    def cause(fault: Any) -> str:
        plain = _PLAIN_FAULTS.get(fault["type"])
        return plain.format(**fault.get("ctx", {})) if plain else str(fault["msg"])

    message = "; ".join(f"{place(fault)}: {cause(fault)}" for fault in faults[:_FAULTS_SHOWN])
    return errors.InvalidFieldError(place(faults[0]).partition(".")[0], message)


def install(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return problem_for(invalid_field(error.errors()), request)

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
