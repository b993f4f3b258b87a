"""What every request passes before its body is read: access, limits, and the log and metrics."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import limits
from app.api.access import authorize, identify, refuse_other_origins
from app.api.metrics import Metrics
from app.api.problems import problem_for
from app.errors import BusyError, StalledError, UnavailableError
from app.runtime import Runtime
from core.decoding import TooLargeError

_SIGNING_PATHS = ("/v1/sign-in", "/v1/sign-out")
_WARM_UP_SECONDS = 20
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
_DATA_POLICY = "default-src 'none'; sandbox"

log = structlog.get_logger()


class _Quota:
    """Counts work in hand. Only the event loop's thread touches it."""

    def __init__(self, most: int, of_what: str) -> None:
        self._free = most
        self._refusal = f"The server is already working on {most} {of_what}. Try again shortly."

    @contextmanager
    def one(self) -> Iterator[None]:
        if not self._free:
            raise BusyError(self._refusal)
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


class Gate:
    def __init__(
        self, app: ASGIApp, runtime: Runtime, metrics: Metrics, key_required: bool
    ) -> None:
        self._app = app
        self._runtime = runtime
        self._metrics = metrics
        self._key_required = key_required
        self._requests = _Quota(limits.REQUESTS_AT_ONCE, "requests")
        self._uploads = _Quota(limits.UPLOADS_AT_ONCE, "uploads")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        path = scope["path"]
        is_data = path.startswith("/v1/") or path == "/metrics"

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if is_data:
                    headers["Content-Security-Policy"] = _DATA_POLICY
            await send(message)

        self._metrics.in_progress.inc()
        try:
            await (self._admit if is_data else self._app)(scope, receive, send_marked)
        except Exception as error:
            if status:
                raise  # Too late for a reply: a broken stream must not look complete.
            await problem_for(error)(scope, receive, send_marked)
        finally:
            self._metrics.in_progress.dec()
            seconds = time.perf_counter() - started
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.observe(scope["method"], route, status, seconds)
            routine = scope["method"] == "GET" and (status < 400 or path == "/readyz")
            (log.debug if routine else log.info)(
                "request", method=scope["method"], path=path, status=status, ms=round(1e3 * seconds)
            )

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refuse_other_origins(request)
        if scope["path"] not in _SIGNING_PATHS:
            caller = await identify(request, self._runtime.keys, key_required=self._key_required)
            authorize(request, caller)
            request.state.caller = caller
        is_upload = (
            scope["method"] == "POST"
            and (scope["path"] == "/v1/images" or scope["path"].endswith("/upload"))
            and request.headers.get("content-type", "").lower().startswith("multipart/form-data")
        )
        receive = _limited(
            request, receive, limits.UPLOAD_BYTES if is_upload else limits.JSON_BYTES
        )
        if scope["path"] in _SIGNING_PATHS:
            # Outside the quotas, which callers without a key must not be able to use up.
            await self._app(scope, receive, send)
            return
        with (self._uploads if is_upload else self._requests).one():
            await self._until_ready()
            await self._app(scope, receive, send)

    async def _until_ready(self) -> None:
        deadline = time.monotonic() + _WARM_UP_SECONDS
        while not self._runtime.ready.is_set():
            if time.monotonic() > deadline:
                raise UnavailableError("The server is still loading its model and index.")
            await asyncio.sleep(0.1)


def _limited(request: Request, receive: Receive, most: int) -> Receive:
    def check(size: int) -> None:
        if size > most:
            raise TooLargeError(f"The request is larger than the limit of {most // 2**20:,} MiB.")

    check(int(request.headers.get("content-length", 0)))
    received, more = 0, True

    async def receive_counted() -> Message:
        nonlocal received, more
        try:
            async with asyncio.timeout(limits.SILENT_SECONDS if more else None):
                message = await receive()
        except TimeoutError as error:
            raise StalledError("The request's body stopped arriving.") from error
        more = message.get("more_body", False)
        received += len(message.get("body", b""))
        check(received)
        return message

    return receive_counted
