"""A client's connection to one replica of one shard, mended by a thread of its own.

    down --join--> taking writes --reload from the source--> ready for reads

Any failure leads back to `down`. A write is in the source before it is sent, so one that a replica
missed while down is in the reload that follows, and a ready replica has missed none.
"""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from index.interface import IndexUnavailableError
from index.ray.shard import CodeStream, Shard, Slice

NAMESPACE = "likethese"

_PING_SECONDS = 1
_SILENCE_SECONDS = 10  # A replica that leaves a ping unanswered for this long is down.
_START_SECONDS = 120  # For a new process to import everything and compile its kernels.
_POLL_SECONDS = 0.2
_CONCURRENT_CALLS = 128

_Actor: Any = ray.remote(Shard)


@dataclass
class Connection:
    actor: Any
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    ready: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    def send(self, method: str, *arguments: object) -> Any:
        return getattr(self.actor, method).remote(self.token, *arguments)

    def receive(self, reply: Any) -> Any:
        """Wait for as long as the replica answers pings. A failure ends the connection."""
        while not self.ended.is_set():
            try:
                return ray.get(reply, timeout=_POLL_SECONDS)
            except GetTimeoutError:
                continue
            except RayError as error:
                self.ended.set()
                raise IndexUnavailableError(_cause(error)) from error
        raise IndexUnavailableError("it stopped answering")


class Link:
    def __init__(
        self, name: str, bits: int, part: Slice, source: CodeStream, revision: Callable[[], int]
    ) -> None:
        self.failures = 0  # Since it was last ready.
        self.trouble = "it is loading"
        self._name, self._bits, self._part = name, bits, part
        self._source, self._revision = source, revision
        self._connection: Connection | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="shard-link", daemon=True)
        self._thread.start()

    @property
    def writable(self) -> Connection | None:
        connection = self._connection
        return connection if connection and not connection.ended.is_set() else None

    @property
    def readable(self) -> Connection | None:
        connection = self.writable
        return connection if connection and connection.ready else None

    def close(self) -> None:
        self._closing.set()
        if connection := self._connection:
            connection.ended.set()
        self._thread.join()
        if ray.is_initialized() and (connection := self._connection):
            with suppress(RayError):
                if ray.get(connection.send("leave"), timeout=_PING_SECONDS):
                    ray.kill(connection.actor)

    def _keep_up(self) -> None:
        while not self._closing.is_set() and ray.is_initialized():
            try:
                self._serve(self._join())
            except Exception as error:  # Whatever it was, reads report it and the link tries again.
                self.failures += 1
                self.trouble = _cause(error)
            finally:
                if self._connection:
                    self._connection.ended.set()
            self._closing.wait(min(_POLL_SECONDS * self.failures, _SILENCE_SECONDS))

    def _join(self) -> Connection:
        options = _Actor.options(
            name=self._name,
            namespace=NAMESPACE,
            get_if_exists=True,
            lifetime="detached",
            max_restarts=-1,
            max_concurrency=_CONCURRENT_CALLS,
            num_cpus=0,
            enable_task_events=False,
            scheduling_strategy="SPREAD",
        )
        connection = Connection(options.remote(self._bits, self._part))
        joined = connection.send("join", self._connection and self._connection.token)
        self._await(joined, _START_SECONDS)
        self._connection = connection
        return connection

    def _serve(self, connection: Connection) -> None:
        loaded = connection.send("reload", self._source, self._revision())
        while not connection.ended.is_set() and not self._closing.is_set() and ray.is_initialized():
            if connection.ready:
                connection.ended.wait(_PING_SECONDS)
            elif ray.wait([loaded], timeout=_PING_SECONDS)[0]:
                connection.receive(loaded)
                connection.ready, self.failures = True, 0
            self._await(connection.send("ping"))

    def _await(self, reply: Any, seconds: float = _SILENCE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not self._closing.is_set() and time.monotonic() < deadline:
            with suppress(GetTimeoutError):
                ray.get(reply, timeout=_POLL_SECONDS)
                return
        raise IndexUnavailableError("it stopped answering")


def _cause(error: BaseException) -> str:
    error = getattr(error, "cause", None) or error
    return str(error).strip().partition("\n")[0] or type(error).__name__
