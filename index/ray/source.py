"""The truth that shards load from. It is sent to them, so it must pickle."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from index.interface import Codes, Ids, Integers

# The arguments of `Index.add`.
Addition = tuple[Ids, Codes] | tuple[Ids, Codes, Integers | None]
CodeStream = Callable[[], Iterator[Addition]]


class Moment(NamedTuple):
    """A revision, and a stamp that tells it from the same revision of another history."""

    revision: int = 0
    stamp: str = ""


@dataclass
class Progress:
    """How far a client has come through the history."""

    writing: Moment
    written: Moment


class Changes(NamedTuple):
    moment: Moment
    ids: Ids | None
    """Those that may have changed or gone, or None for all."""
    batches: Iterable[Addition]
    """The codes of those that are present."""


class Source(Protocol):
    def has(self, moment: Moment) -> bool:
        """Whether the moment is known to be in its past. A restored backup has lost some."""

    def changes(self, since: int | None) -> AbstractContextManager[Changes]:
        """After this revision, or from the start, as of one moment."""


@dataclass(frozen=True)
class Unlogged:
    """A source that cannot say what has changed, and so is always read whole."""

    stream: CodeStream

    def has(self, moment: Moment) -> bool:
        return True

    def changes(self, since: int | None) -> AbstractContextManager[Changes]:
        return nullcontext(Changes(Moment(), None, self.stream()))
