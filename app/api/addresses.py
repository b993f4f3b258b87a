"""Routes know only /v1. A collection's name comes off the path, and goes back into the reply."""

import json
import re
from typing import Any

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import Scope

_ROOT = "/v1/"
_NAMED = re.compile(r"/v1/collections/([^/]+)/(.+)", re.DOTALL)
_LINK_FIELD = re.compile(r"thumbnail|url|.*_url")
_USERS_OWN = ("metadata", "filter")


def take_name(scope: Scope) -> str | None:
    """The collection that the path names, which is then the path as under /v1."""
    found = _NAMED.fullmatch(scope["path"])
    if found is None:
        return None
    scope["path"] = _ROOT + found[2]
    scope["collection_path"] = f"/v1/collections/{found[1]}/"
    return found[1]


def redirect_headers(request: Request, headers: MutableHeaders) -> None:
    if (own := request.scope.get("collection_path")) is None:
        return
    if location := headers.get("location"):
        headers["Location"] = location.replace(_ROOT, own, 1)
    # The name may pass to another collection, so only a URL that names the content can be kept.
    if "max-age" in headers.get("cache-control", "") and "v" not in request.query_params:
        headers["Cache-Control"] = "private, no-cache"


def redirect_links(request: Request, response: Response) -> None:
    own, body = request.scope.get("collection_path"), bytes(getattr(response, "body", b""))
    if own and response.media_type == "application/json" and b'"/v1/' in body:
        moved = _redirected(json.loads(body), own)
        response.body = json.dumps(moved, separators=(",", ":")).encode()
        response.headers["Content-Length"] = str(len(response.body))


def _redirected(value: Any, own: str, field: str = "") -> Any:
    if isinstance(value, dict) and field not in _USERS_OWN:
        return {name: _redirected(each, own, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_redirected(each, own, field) for each in value]
    if isinstance(value, str) and value.startswith(_ROOT) and _LINK_FIELD.fullmatch(field):
        return own + value.removeprefix(_ROOT)
    return value
