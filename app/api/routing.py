"""How a route is declared: with who may call it, and how large its body may be.

The gate applies that rule before a byte of the body is read.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from fastapi import APIRouter, Response
from fastapi.routing import APIRoute
from starlette.routing import compile_path

from app import limits
from app.api.strict import StrictRoute

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Permission(Enum):
    """The least that a caller must be to make a call."""

    OPEN = auto()  # Anyone, even while the server warms up: for probes.
    SIGN_IN = auto()  # Anyone, but no page on another origin.
    SHOW = auto()  # The image token of an <img>.
    SEARCH = auto()  # A search-only key, or a page on an allowed origin.
    READ = auto()  # A read-only key.
    WRITE = auto()
    MONITOR = auto()  # A read-only key that is not limited to some collections.


OPEN, SIGN_IN, SHOW, SEARCH, READ, WRITE, MONITOR = Permission


class Body(NamedTuple):
    most_bytes: int
    has_files: bool = False


JSON = Body(limits.JSON_BYTES)
FILES = Body(limits.UPLOAD_BYTES, has_files=True)


class Rule(NamedTuple):
    permission: Permission
    body: Body = JSON
    of_server: bool = False
    """If not, the call is for one collection."""


class Routes:
    """A module's routes. Each is decorated with this: `@route("POST /v1/tags", WRITE)`."""

    def __init__(self, tag: str, *, strict: bool = True) -> None:
        self.router = APIRouter(tags=[tag], route_class=StrictRoute if strict else APIRoute)
        self.rules: list[tuple[str, re.Pattern[str], Rule]] = []

    def __call__(
        self,
        call: str,
        permission: Permission,
        body: Body = JSON,
        *,
        of_server: bool = False,
        **options: Any,
    ) -> Callable[[Handler], Handler]:
        """The `options` are FastAPI's. A handler that returns None answers 204."""
        method, path = call.split()
        rule = Rule(permission, body, of_server)

        def declare(handler: Handler) -> Handler:
            if handler.__annotations__["return"] is None:
                options.update(status_code=204, response_class=Response)
            self.router.add_api_route(path, handler, methods=[method], **options)
            self.rules.append((method, compile_path(path)[0], rule))
            return handler

        return declare

    def rule_for(self, method: str, path: str) -> Rule | None:
        for own_method, pattern, rule in self.rules:
            if own_method == method and pattern.match(path):
                return rule
        return None
