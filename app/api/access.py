"""Who is calling, and whether they may."""

import ipaddress
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from app.api.peer import is_another_account
from app.errors import ForbiddenError, UnauthorizedError
from app.keys import LOCAL_USER, Caller, Keys

_PROXY_HEADERS = (
    "forwarded",
    "x-forwarded-",
    "x-real-ip",
    "via",
    "x-original-",
    "cf-connecting-ip",
)
# All that a read-only key may POST to. Sessions check whose they are.
_READING_PATHS = ("/v1/search", "/v1/sessions", "/v1/export")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def cookie_name(request: Request) -> str:
    # Browsers share cookies between the ports of one host.
    _, _, port = request.headers.get("host", "").rpartition(":")
    return f"likethese-{port}" if port.isascii() and port.isdigit() else "likethese"


def _host_name(request: Request) -> str:
    host = request.headers.get("host", "")
    name, _, port = host.rpartition(":")
    return name if name and port.isdigit() else host


def refuse_other_origins(request: Request) -> None:
    """A page elsewhere can make a browser send requests here, with the user's rights."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site == "same-origin":
        return
    foreign_origin = origin is not None and origin.partition("://")[2] != request.headers.get(
        "host"
    )
    if foreign_origin or site not in (None, "none"):
        raise ForbiddenError("Requests from a web page on another origin are refused.")


def _sign_of_a_stranger(request: Request) -> str | None:
    """A proxy on this machine connects from loopback, and may not say on whose behalf."""
    headers = request.headers
    if any(name.startswith(_PROXY_HEADERS) for name in headers):
        return " through a proxy"
    if request.scope["http_version"] == "1.0":
        return " over HTTP/1.0, which proxies speak"
    # The browser knows the address that its user asked for, whatever a proxy makes of `Host`.
    page = headers.get("origin") or headers.get("referer")
    if page and page.partition("://")[2].partition("/")[0] != headers.get("host"):
        return " from a page at another address"
    if not page and "sec-fetch-site" in headers:
        return " from a browser, outside this server's own pages"
    if is_another_account(request.scope.get("client"), request.scope.get("server")):
        return " from another account on this machine"
    return None


async def identify(request: Request, keys: Keys, *, key_required: bool) -> Caller:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await run_in_threadpool(keys.caller, key)
    reason = "" if key_required else _sign_of_a_stranger(request)
    if reason is not None:
        if token := request.cookies.get(cookie_name(request)):
            return await run_in_threadpool(keys.signed_in_caller, token)
        raise UnauthorizedError(
            f"A key is required{reason}. Send it as `Authorization: Bearer KEY`; "
            "`likethese keys create` makes one."
        )
    if not is_loopback(_host_name(request)):
        # Another site's name can be made to point at this machine.
        raise ForbiddenError(
            "Without a key, this server answers only to the Host localhost or a loopback address. "
            "Behind a proxy, start it with --require-key."
        )
    return LOCAL_USER


def authorize(request: Request, caller: Caller) -> None:
    reading = request.method in ("GET", "HEAD") or request.scope["path"].startswith(_READING_PATHS)
    if not (reading or caller.can_write):
        raise ForbiddenError("This key is read-only.")
