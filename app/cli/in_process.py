"""The REST API without a server, for a command that finds none running."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from queue import Queue

import httpx
from starlette.types import ASGIApp, Message

from app.api.access import as_owner
from app.api.application import create_app
from app.runtime import Runtime
from app.server import allow_many_open_files
from app.settings import Settings


class _Transport(httpx.BaseTransport):
    """httpx's own transport for ASGI would hold a whole export in memory."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        messages = self._messages(request)
        start = next(messages)
        body = (message.get("body", b"") for message in messages)
        return httpx.Response(start["status"], headers=start["headers"], content=body)

    def _messages(self, request: httpx.Request) -> Iterator[Message]:
        """Those that the application sends. Whatever it raises is raised after them."""
        scope = {
            "type": "http",
            "asgi": {"spec_version": "2.4"},  # From which replies do not listen for a hang-up.
            "http_version": "1.1",
            "method": request.method,
            "path": request.url.path,
            "query_string": request.url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "in_process": True,
        }
        assert isinstance(request.stream, httpx.SyncByteStream)
        chunks = filter(None, request.stream)
        sent: Queue[Message | Exception | None] = Queue(1)

        async def receive() -> Message:
            chunk = next(chunks, b"")
            return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

        async def send(message: Message) -> None:
            sent.put(message)

        async def answer() -> None:
            try:
                await self._app(scope, receive, send)
                sent.put(None)
            except Exception as error:
                sent.put(error)

        # On a thread of its own, or Ctrl-C would have to wait for the request's work to end.
        threading.Thread(target=asyncio.run, args=[answer()], daemon=True).start()
        for message in iter(sent.get, None):
            if isinstance(message, Exception):
                raise message
            yield message


@contextmanager
def in_process(settings: Settings) -> Iterator[httpx.BaseTransport]:
    """No background work, and nothing is loaded until it is needed."""
    allow_many_open_files()
    with closing(Runtime(settings, create=False)) as runtime:
        runtime.ready.set()
        yield _Transport(as_owner(create_app(runtime, key_required=True)))
