"""The database as shards read it. Their processes import this, so it brings no models along."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from app.storage.changes import (
    State,
    changed_since,
    ids_in,
    merged,
    read_state,
    require_epoch,
    stamp_of,
)
from app.storage.codes import read_codes
from app.storage.database import URL, Connection, Database
from index.ray.source import Changes, Moment


def moment_of(connection: Connection, state: State) -> Moment:
    return Moment(state.revision, stamp_of(connection, state.revision) or "")


@dataclass(frozen=True)
class DatabaseCodes:
    url: URL
    schema: str | None
    epoch: str
    bits: int

    def has(self, moment: Moment) -> bool:
        with self._connected() as connection:
            return stamp_of(connection, moment.revision) == moment.stamp

    @contextmanager
    def changes(self, since: int | None) -> Iterator[Changes]:
        with self._connected() as connection:
            require_epoch(connection, self.epoch)
            state = read_state(connection)
            logged = None if since is None else changed_since(connection, since, "codes")
            spans = [state.ids] if logged is None else merged(logged)
            ids = None if logged is None else ids_in(spans)
            yield Changes(
                moment_of(connection, state), ids, read_codes(connection, self.bits, spans)
            )

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        with closing(Database(self.url, self.schema)) as database, database.frozen() as connection:
            yield connection
