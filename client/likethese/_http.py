"""Requests, and when one is sent again."""

import json
import random
import secrets
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import asdict, is_dataclass
from datetime import date
from email.utils import parsedate_to_datetime
from itertools import count
from pathlib import Path
from time import sleep, time
from typing import Any, Literal, TypeVar

import httpx

from likethese import errors
from likethese.arguments import FilePath

T = TypeVar("T")
Repeat = Literal["safe", "keyed", "unsafe"]
"""Whether a request may arrive twice: as it is, with an Idempotency-Key, or not at all."""

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_SLOW_SECONDS = 3600
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_DROPPED = (httpx.NetworkError, httpx.RemoteProtocolError)
_ERRORS = {
    401: errors.AccessError,
    403: errors.AccessError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.InvalidError,
    422: errors.InvalidError,
}


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's, pandas's and PyTorch's.
        return value.tolist()
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, set | frozenset | range | Iterator):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


def as_json(value: Any) -> str:
    return json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":"))


def as_fields(values: Mapping[str, Any]) -> dict[str, str]:
    """For a query or a form: whatever is not a text goes as JSON, and None not at all."""
    given = ((name, value) for name, value in values.items() if value is not None)
    return {name: value if isinstance(value, str) else as_json(value) for name, value in given}


class Http:
    """Paths are relative to `root`."""

    def __init__(self, client: httpx.Client, retries: int, root: str = "v1/") -> None:
        self._client = client
        self._retries = retries
        self._root = root

    def within(self, root: str) -> "Http":
        return Http(self._client, self._retries, root)

    def get(self, path: str, /, **query: Any) -> Any:
        return self.call("GET", path, query=query)

    def call(self, method: str, path: str, **request: Any) -> Any:
        content = self.send(method, path, httpx.Response.read, **request)
        return json.loads(content) if content else None

    def pages(self, path: str, /, **query: Any) -> Iterator[Any]:
        """The items of a listing, as it was when its first page was asked for."""
        while True:
            page = self.get(path, **query)
            yield from page["items"]
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]
            query.setdefault("up_to", page.get("newest_id"))

    def download(self, method: str, path: str, to: FilePath, **request: Any) -> Path:
        """The file appears once it is whole."""
        target = Path(to)
        partial = target.with_name(f".{secrets.token_hex(8)}.partial")

        def save(response: httpx.Response) -> None:
            with partial.open("wb") as file:
                file.writelines(response.iter_bytes())

        try:
            self.send(method, path, save, slow=True, **request)
            return partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def send(
        self,
        method: str,
        path: str,
        receive: Callable[[httpx.Response], T],
        *,
        query: Mapping[str, Any] = {},
        body: Any = None,
        form: Mapping[str, Any] = {},
        files: Any = None,
        repeat: Repeat = "safe",
        slow: bool = False,
        if_done: int | None = None,
    ) -> T | None:
        """`if_done` is the status that a repeat gets if a lost attempt succeeded. It gives None.

        The server may still be at work on a `slow` one that timed out, so that is not repeated.
        """
        headers = {} if body is None else {"Content-Type": "application/json"}
        if repeat == "keyed":
            headers["Idempotency-Key"] = uuid.uuid4().hex
        timeout = self._client.timeout
        if slow and timeout.read is not None:
            timeout = httpx.Timeout(max(timeout.read, _SLOW_SECONDS), connect=timeout.connect)
        request = self._client.build_request(
            method,
            self._root + path,
            params=as_fields(query),
            content=None if body is None else as_json(body),
            data=as_fields(form),
            files=files,
            headers=headers,
            timeout=timeout,
        )
        may_have_arrived = False
        for attempt in count():
            is_last, asked = attempt >= self._retries, 0.0
            try:
                with closing(self._client.send(request, stream=True)) as response:
                    if response.is_success:
                        return receive(response)
                    response.read()
            except httpx.RequestError as error:
                unsent = isinstance(error, _NEVER_SENT)
                lost = isinstance(error, _DROPPED) or (
                    isinstance(error, httpx.TimeoutException) and not slow
                )
                if is_last or not (unsent or (lost and repeat != "unsafe")):
                    where = request.url.netloc.decode()
                    raise errors.UnreachableError(f"No answer from {where}: {error!r}") from error
                may_have_arrived |= not unsent
            else:
                status, asked = response.status_code, _retry_after(response)
                if may_have_arrived and status == if_done:
                    break
                lost = status in (408, 502, 503) or (status == 504 and not slow)
                worth_it = status == 429 or (lost and repeat != "unsafe")
                if is_last or not worth_it or asked > _LONGEST_PAUSE_SECONDS:
                    raise _refusal(response)
                may_have_arrived |= status in (502, 504)
            pause = min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS)
            sleep(max(asked, pause * random.SystemRandom().uniform(0.5, 1)))
        return None


def _retry_after(response: httpx.Response) -> float:
    asked = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        if asked.isdigit():
            return int(asked)
        return parsedate_to_datetime(asked).timestamp() - time()
    return 0


def _refusal(response: httpx.Response) -> errors.RefusedError:
    status = response.status_code
    problem = {"detail": f"{status} {response.reason_phrase}"}  # A proxy's reply says no more.
    if response.headers.get("Content-Type") == "application/problem+json":
        problem |= response.json()
    return error_for(status, problem)


def error_for(status: int, problem: dict[str, Any]) -> errors.RefusedError:
    return _ERRORS.get(status, errors.RefusedError)(status, problem)
