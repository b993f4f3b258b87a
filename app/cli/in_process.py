"""The REST API without a server, for a command that finds none running."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager

import httpx
from starlette.types import ASGIApp, Message

from app.api.access import as_owner
from app.api.application import create_app
from app.runtime import Runtime
from app.server import allow_many_open_files
from app.settings import Settings


class _Transport(httpx.BaseTransport):
    """httpx's own transport for ASGI would hold a whole export in memory."""

    def __init__(self, app: ASGIApp, runner: asyncio.Runner) -> None:
        self._app = app
        self._runner = runner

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
        sent: asyncio.Queue[Message | None] = asyncio.Queue(1)

        async def receive() -> Message:
            chunk = next(chunks, b"")
            return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

        async def answer() -> Exception | None:
            failure = None
            try:
                await self._app(scope, receive, sent.put)
            except Exception as error:
                failure = error
            await sent.put(None)
            return failure

        loop = self._runner.get_loop()
        task = loop.create_task(answer())
        while message := loop.run_until_complete(sent.get()):
            yield message
        if failure := loop.run_until_complete(task):
            raise failure


@contextmanager
def in_process(settings: Settings) -> Iterator[httpx.BaseTransport]:
    """No background work, and nothing is loaded until it is needed."""
    allow_many_open_files()
    with closing(Runtime(settings, create=False)) as runtime, asyncio.Runner() as runner:
        runtime.ready.set()
        yield _Transport(as_owner(create_app(runtime, key_required=True)), runner)
