"""Copying a server's collections to another, as a backup, a restore and a move all do."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import timedelta

from app.errors import ConflictError, UnknownCollectionError
from app.storage import pictures, registry
from app.storage.copying import require_empty
from app.storage.database import Connection
from app.storage.registry import DEFAULT, Entry
from app.storage.store import Store
from app.storage.stores import Stores

Finish = Callable[[Connection], None]
Copy = Callable[[Store, Store, bool, Finish], list[str]]
"""Copies one store to another, with or without keys. Returns the names of uploads that are lost."""


@dataclass
class Copied:
    images: int = 0
    missing_originals: list[str] = field(default_factory=list)
    suspended_keys: int = 0


def copy_collections(
    source: Stores, target: Stores, chosen: dict[Entry, str] | None, copy: Copy
) -> Copied:
    """The chosen ones under these names; or all, with the keys. New ones appear together, last."""
    is_whole, copied = chosen is None, Copied()
    names = chosen or {entry: entry.name for entry in source.entries()[1:]}
    _require_room(target, [DEFAULT.name] if is_whole else list(names.values()), is_whole=is_whole)
    made: dict[Entry, Entry] = {}

    def fill(entry: Entry, new: Store, finish: Finish = lambda _: None) -> None:
        with source.opened(entry) as old:
            lost = copy(old, new, is_whole, finish)
        if source.was_deleted(entry):
            raise UnknownCollectionError(entry.name)
        copied.missing_originals += lost
        with new.database.read() as connection:
            copied.images += pictures.count_present(connection)

    def publish(writing: Connection) -> None:
        for new in made.values():
            registry.publish(writing, new)
        if is_whole:
            copies = {old.uuid: new.uuid for old, new in made.items()}
            registry.carry_grants(writing, copies | {DEFAULT.uuid: DEFAULT.uuid})

    with ExitStack() as reserved:
        for entry, name in names.items():
            if not is_whole and (existing := target.find(name)):
                with target.opened(existing) as store:
                    fill(entry, store)
                continue
            new = reserved.enter_context(target.reserved(name))
            try:
                with closing(target.open(new, create=True)) as store:
                    fill(entry, store)
                made[entry] = new
            except Exception:
                if not (is_whole and source.was_deleted(entry)):
                    raise
        if is_whole:
            fill(DEFAULT, target.default, publish)
        else:
            with target.default.database.write() as connection:
                publish(connection)
    return copied


def _require_room(target: Stores, names: list[str], *, is_whole: bool) -> None:
    for entry in filter(None, map(target.find, names)):
        with target.opened(entry) as store, store.database.read() as connection:
            require_empty(connection)
    if is_whole:
        # Its keys are about to be replaced.
        if target.entries()[1:]:
            raise ConflictError(
                "The destination already holds collections. Choose an empty one, or bring them "
                "one at a time with --collection."
            )
        target.abandon_unfinished(older_than=timedelta(0))  # What a killed attempt left.
