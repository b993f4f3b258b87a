"""Pages on other origins: refused, unless --allow-origin names them."""

from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response

from app.errors import ForbiddenError

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, HEAD, POST, PUT, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key, Range",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Max-Age": "600",
}
_EXPOSED = "Content-Disposition, Content-Range, ETag, Location, Retry-After"


def guest_origin(request: Request, allowed: Collection[str]) -> str | None:
    """The allowed origin whose page is calling. An <img> names it only in `Referer`."""
    headers = request.headers
    page = headers.get("origin") or headers.get("referer", "")
    origin = "/".join(page.split("/")[:3])
    site = headers.get("sec-fetch-site")
    is_own = site == "same-origin" if site else origin.partition("://")[2] == headers.get("host")
    return origin if origin in allowed and not is_own else None


def refuse_other_origins(request: Request) -> None:
    """A page elsewhere can make a browser send requests here, with the user's rights."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site == "same-origin":
        return
    foreign_origin = origin is not None and origin.partition("://")[2] != request.headers.get(
        "host"
    )
    if foreign_origin or site not in (None, "none"):
        raise ForbiddenError(
            "Requests from a web page on another origin are refused, unless `serve --allow-origin` "
            "names it."
        )


def preflight(request: Request) -> Response | None:
    """It carries no key, so it is the same for every path. The request itself is judged later."""
    asks = request.method == "OPTIONS" and "access-control-request-method" in request.headers
    return Response(status_code=204, headers=_PREFLIGHT) if asks else None


def share(request: Request, headers: MutableHeaders, guest: str | None) -> None:
    """Never with credentials: the cookie of this server's own page is not the guest's."""
    headers.add_vary_header("Origin")
    if guest:
        headers["Access-Control-Allow-Origin"] = guest
        headers["Access-Control-Expose-Headers"] = _EXPOSED
        headers["Cross-Origin-Resource-Policy"] = "cross-origin"
        if "origin" not in request.headers:
            headers.add_vary_header("Referer")
