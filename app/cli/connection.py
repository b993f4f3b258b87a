"""How the commands that query reach a collection: by REST, at a running server if there is one.

They then import little, and so start at once.
"""

import functools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import httpx

from app import limits, sockets
from app.cli.options import Command, Decorator, with_settings
from app.settings import DEFAULT_COLLECTION, Settings
from core.errors import InputError

_HOST = "http://localhost"
_PATIENCE_SECONDS = 3  # For a server that is suspended, as by Ctrl-Z.


class RefusedError(InputError):
    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem["detail"])
        self.unknown_ids: list[int] = problem.get("unknown_ids", [])


class _File:
    """Open only while it is sent, since there may be a thousand."""

    def __init__(self, path: Path) -> None:
        path.open("rb").close()  # So that one that cannot be read is named before any is sent.
        self._chunks = self._read(path)

    def read(self, _size: int) -> bytes:
        return next(self._chunks, b"")

    @staticmethod
    def _read(path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            yield from iter(lambda: file.read(2**18), b"")


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


class Connection:
    """Paths are those of the REST API, less `/v1/`. Parameters that are None are left out."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self.settings = settings
        self._stack = stack

    @functools.cached_property
    def _client(self) -> httpx.Client:
        """Not before it is needed, so that a mistake in the arguments is reported at once."""
        transport, name = _running_server(self.settings, self._stack), self.settings.collection
        if transport is None:
            from app.cli.in_process import in_process

            transport = self._stack.enter_context(in_process(self.settings))
        root = f"{_HOST}/v1" if name == DEFAULT_COLLECTION else f"{_HOST}/v1/collections/{name}"
        return httpx.Client(base_url=root, transport=transport, timeout=None, trust_env=False)

    def items(self, path: str, **parameters: Any) -> list[dict[str, Any]]:
        """Those of every page of a listing."""
        items, cursor = [], None
        while True:
            page = self.get(path, limit=limits.PAGE_SIZE, cursor=cursor, **parameters)
            items += page["items"]
            if not (cursor := page["next_cursor"]):
                return items

    def get(self, path: str, **parameters: Any) -> Any:
        return self._json("GET", path, params=_given(parameters))

    def post(self, path: str, body: Any = None, **parameters: Any) -> Any:
        return self._json("POST", path, json=body, params=_given(parameters))

    def post_form(self, path: str, files: Iterable[tuple[str, Path]], **fields: Any) -> Any:
        parts = [
            (field, (os.fsencode(file).decode(errors="backslashreplace"), _File(file)))
            for field, file in files
        ]
        return self._json("POST", path, data=_given(fields), files=parts)

    def patch(self, path: str, **fields: Any) -> Any:
        return self._json("PATCH", path, json=_given(fields))

    def delete(self, path: str) -> None:
        self._send("DELETE", path).read()

    def download(self, path: str, **parameters: Any) -> Iterator[bytes]:
        return self._send("GET", path, params=_given(parameters)).iter_bytes()

    def images(self, ids: set[int]) -> list[dict[str, Any]]:
        """Less any that are gone. Unlike a filter, an export reads only their rows."""
        if not ids:
            return []
        try:
            rows = self._send("POST", "export", json={"ids": list(ids), "format": "jsonl"}).read()
        except RefusedError as error:
            if not error.unknown_ids:
                raise
            return self.images(ids.difference(error.unknown_ids))
        return list(map(json.loads, rows.splitlines()))

    def _json(self, method: str, path: str, **content: Any) -> Any:
        return json.loads(self._send(method, path, **content).read() or "null")

    def _send(self, method: str, path: str, **content: Any) -> httpx.Response:
        try:
            request = self._client.build_request(method, path, **content)
            response = self._client.send(request, stream=True)
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!r} is not valid UTF-8.") from error
        except httpx.InvalidURL as error:
            raise InputError("The filter is too long for this command.") from error
        if response.is_error:
            response.read()
            raise RefusedError(response.json())
        return response


def _running_server(settings: Settings, stack: ExitStack) -> httpx.BaseTransport | None:
    patience = {"timeout": httpx.Timeout(_PATIENCE_SECONDS).as_dict()}
    for path in sockets.of_servers(settings):
        with suppress(OSError, httpx.TransportError):
            address = stack.enter_context(sockets.address(path))
            # There is no TLS here, and certificates take long to load.
            transport = stack.enter_context(httpx.HTTPTransport(uds=address, verify=False))
            ready = transport.handle_request(
                httpx.Request("GET", f"{_HOST}/readyz", extensions=patience)
            )
            ready.read()
            if ready.is_success:
                return transport
    return None


@contextmanager
def connect(settings: Settings) -> Iterator[Connection]:
    try:
        with ExitStack() as stack:
            yield Connection(settings, stack)
    except httpx.TransportError as error:
        raise click.ClickException(
            "The running server broke off its answer. Its log may say why."
        ) from error


def with_api(*options: Decorator) -> Decorator:
    """Like `with_settings`, but the command is handed a `Connection` to that collection."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def connected(settings: Settings, **given: Any) -> None:
            with connect(settings) as api:
                command(api, **given)

        return with_settings(*options)(connected)

    return decorate
