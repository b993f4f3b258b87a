"""Reading the facts of pictures that were indexed without them.

What is left to do is whatever is unread, so it can be stopped at any moment.
"""

from collections.abc import Callable, Iterator, Sequence

from app.codes.current import CurrentCodes
from app.ingestion.analysis import dated
from app.ingestion.apply.turning import turn_pictures
from app.ingestion.group.folder import Neighbours
from app.ingestion.group.sidecars import update_sidecars
from app.ingestion.late_colour import recolour
from app.pictures.originals import Originals
from app.storage import codes, facts, files, pictures
from app.storage.database import AnyRow, in_chunks
from app.storage.store import Store
from core.errors import InputError
from core.facts.embedded import read_embedded
from core.facts.values import Facts, within_limits

_PICTURES_AT_ONCE = 100


def read_late(
    current: CurrentCodes, ids: Sequence[int], go_on: Callable[[], bool]
) -> Iterator[int]:
    """Yields how many each step has read. Those that are out of reach stay unread."""
    store = current.store
    originals, neighbours = Originals(store), Neighbours()
    # The newest first: those are what people look for most.
    for chunk in in_chunks(ids[::-1], _PICTURES_AT_ONCE):
        with store.database.read() as connection:
            rows = codes.rows_with_ids(connection, chunk)
        found = []
        for row in rows:
            if go_on() and (said := _read(originals, row)):
                recolour(current, originals, row)  # The same release misread some colours.
                found.append((row, said))
        if found:
            store.require_room()
            _read_sidecars(store, neighbours, [row.id for row, _ in found])
            _store(store, found)
            turn_pictures(store, current.encoding(), chunk, go_on)
        yield len(found)
        if not go_on():
            return


def _read(originals: Originals, row: AnyRow) -> Facts | None:
    try:
        with originals.original(row).file as file:
            return within_limits(read_embedded(file))[0]
    except (InputError, OSError):
        return None


def _read_sidecars(store: Store, neighbours: Neighbours, ids: list[int]) -> None:
    """No scan may ever come, as a server need not watch the folders that were added."""
    with store.database.read() as connection:
        held = [
            file
            for each in ids
            for file in (*files.holding(connection, each), *files.companions(connection, each))
        ]
    beside = (
        (
            file.path,
            neighbours.sidecars_of(files.path_of(file), is_companion=bool(file.companion_of)),
        )
        for file in held
        if not file.sidecars
    )
    update_sidecars(store, [(path, sidecars) for path, sidecars in beside if sidecars])


def _store(store: Store, found: list[tuple[AnyRow, Facts]]) -> None:
    with store.database.write() as connection:
        done = []
        for row, said in found:
            # One that was edited meanwhile has its own.
            if (now := pictures.with_id(connection, row.id)) and now.sha256 == row.sha256:
                if not now.named:
                    facts.note_upload(connection, now, row.name, facts.NO_SIDECARS)
                # Only the decoder knows the dates of some RAW files.
                known = facts.embedded(connection, row.id).taken_at
                facts.set_embedded(connection, row.id, dated(said, known))
                done.append(row.id)
        facts.refresh(connection, done)
