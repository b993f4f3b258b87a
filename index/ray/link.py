"""A client's connection to one replica of one shard, mended by a thread of its own.

    down --join--> taking writes --a snapshot, if it is blank--> --reload--> ready for reads

Any failure leads back to `down`. A write is in the source before it is sent, so one that a replica
missed while down is in the reload that follows, and a ready replica has missed none.
"""

import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
import structlog
from ray.exceptions import GetTimeoutError, RayError

from index.interface import IndexUnavailableError
from index.ray.saved import Heading, pieces
from index.ray.shard import Shard, Slice
from index.ray.source import Progress, Source

NAMESPACE = "likethese"

_PING_SECONDS = 1
_SILENCE_SECONDS = 10  # A replica that leaves a ping unanswered for this long is down.
_START_SECONDS = 120  # For a new process to import everything and compile its kernels.
_POLL_SECONDS = 0.2
_CONCURRENT_CALLS = 128

_Actor: Any = ray.remote(Shard)

log = structlog.get_logger()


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


@dataclass(frozen=True)
class Plan:
    """What the replicas of one shard have in common."""

    name: str
    bits: int
    part: Slice
    source: Source
    snapshot: Path | None

    def usable(self, heading: Heading | None) -> Heading | None:
        """None if the snapshot is of another collection, encoding, slice or history."""
        is_ours = heading and heading.shard == self.name and self.source.has(heading.ceiling)
        return heading if is_ours else None


class Link:
    def __init__(self, plan: Plan, replica: int, progress: Progress) -> None:
        self.failures = 0  # Since it was last ready.
        self.trouble = "it is loading"
        self._plan, self._replica, self._progress = plan, replica, progress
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
        while self._goes_on():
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
        plan = self._plan
        options = _Actor.options(
            name=f"{plan.name}/replica {self._replica}",
            namespace=NAMESPACE,
            get_if_exists=True,
            lifetime="detached",
            max_restarts=-1,
            max_concurrency=_CONCURRENT_CALLS,
            num_cpus=0,
            enable_task_events=False,
            scheduling_strategy="SPREAD",
        )
        connection = Connection(options.remote(plan.name, plan.bits, plan.part))
        joined = connection.send("join", self._connection and self._connection.token, plan.source)
        self._await(joined, _START_SECONDS)
        self._connection = connection
        return connection

    def _serve(self, connection: Connection) -> None:
        if path := self._plan.snapshot:
            with suppress(OSError):
                if not self._offer(connection, path):
                    log.warning("a shard's snapshot is stale or damaged", path=str(path))
                    path.unlink()
        loading = connection.send("reload", self._plan.source, self._progress.writing.revision)
        self._wait(connection, loading)
        connection.ready, self.failures = True, 0
        while not connection.ended.wait(_PING_SECONDS) and self._goes_on():
            # Read first: a write that failed has ended the connection before this rises.
            written = self._progress.written
            if not connection.ended.is_set():
                self._await(connection.send("ping", written))

    def _offer(self, connection: Connection, path: Path) -> bool:
        """Give a blank replica the snapshot. False if that is of no use."""
        with path.open("rb") as file:
            if not (heading := self._plan.usable(Heading.read(file))):
                return False
            if not self._wait(connection, connection.send("wants_snapshot")):
                return True
            for piece in pieces(file):
                self._wait(connection, connection.send("receive", piece))
        return bool(self._wait(connection, connection.send("restore", heading)))

    def _goes_on(self) -> bool:
        return not self._closing.is_set() and ray.is_initialized()

    def _wait(self, connection: Connection, reply: Any) -> Any:
        """For as long as the replica answers pings."""
        while not connection.ended.is_set() and self._goes_on():
            if ray.wait([reply], timeout=_PING_SECONDS)[0]:
                return connection.receive(reply)
            self._await(connection.send("ping"))
        raise IndexUnavailableError("it stopped answering")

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
