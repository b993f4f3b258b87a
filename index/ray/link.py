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
from index.ray.shard import Shard, Slice, Source

NAMESPACE = "likethese"

_PING_SECONDS = 1
_SILENCE_SECONDS = 10  # A replica that leaves a ping unanswered for this long is down.
_START_SECONDS = 120  # For a new process to import everything and compile its kernels.
_POLL_SECONDS = 0.2
_CONCURRENT_CALLS = 128

_Actor: Any = ray.remote(Shard)


@dataclass
class Session:
    actor: Any
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    ready: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    def send(self, method: str, *arguments: object) -> Any:
        return getattr(self.actor, method).remote(self.token, *arguments)

    def receive(self, reply: Any) -> Any:
        """Wait for as long as the replica answers pings. A failure ends the session."""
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
        self, name: str, bits: int, part: Slice, source: Source, revision: Callable[[], int]
    ) -> None:
        self.failures = 0  # Since it was last ready.
        self.trouble = "it is loading"
        self._name, self._bits, self._part = name, bits, part
        self._source, self._revision = source, revision
        self._session: Session | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="shard-link", daemon=True)
        self._thread.start()

    @property
    def writable(self) -> Session | None:
        session = self._session
        return session if session and not session.ended.is_set() else None

    @property
    def readable(self) -> Session | None:
        session = self.writable
        return session if session and session.ready else None

    def close(self) -> None:
        self._closing.set()
        if session := self._session:
            session.ended.set()
        self._thread.join()
        if ray.is_initialized() and (session := self._session):
            with suppress(RayError):
                if ray.get(session.send("leave"), timeout=_PING_SECONDS):
                    ray.kill(session.actor)

    def _keep_up(self) -> None:
        while not self._closing.is_set() and ray.is_initialized():
            try:
                self._serve(self._join())
            except Exception as error:  # Whatever it was, reads report it and the link tries again.
                self.failures += 1
                self.trouble = _cause(error)
            finally:
                if self._session:
                    self._session.ended.set()
            self._closing.wait(min(_POLL_SECONDS * self.failures, _SILENCE_SECONDS))

    def _join(self) -> Session:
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
        session = Session(options.remote(self._bits, self._part))
        joined = session.send("join", self._session and self._session.token)
        self._await(joined, _START_SECONDS)
        self._session = session
        return session

    def _serve(self, session: Session) -> None:
        loaded = session.send("reload", self._source, self._revision())
        while not session.ended.is_set() and not self._closing.is_set() and ray.is_initialized():
            if session.ready:
                session.ended.wait(_PING_SECONDS)
            elif ray.wait([loaded], timeout=_PING_SECONDS)[0]:
                session.receive(loaded)
                session.ready, self.failures = True, 0
            self._await(session.send("ping"))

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
