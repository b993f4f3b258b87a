"""Paths that no longer hold their picture: deleted, excluded, or on an unplugged drive."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from app.storage import files, merging
from app.storage.database import in_chunks
from app.storage.files import path_of
from app.storage.rows import FileRow
from app.storage.store import Store
from core.exclusions import Exclusions

PER_TRANSACTION = 100


def is_present(root: Path) -> bool:
    """A folder with nothing visible in it may be the mount point of an unplugged drive."""
    try:
        with os.scandir(root) as listing:
            return any(not entry.name.startswith(".") for entry in listing)
    except OSError:
        return False


def now_excluded(store: Store, rows: Iterable[FileRow], roots: Iterable[Path]) -> Iterator[FileRow]:
    """Those that every root above them passes over, for where they lie.

    The rules on programs' own folders are not the user's, so they spare what a person labelled.
    """
    own = {root: Exclusions(root) for root in roots}
    asked = {root: Exclusions(root, store.settings.exclude) for root in own}
    for row in rows:
        path = path_of(row)
        if _is_passed_over(path, asked):
            with store.database.read() as connection:
                is_labelled = row.image_id and merging.labelled(connection, [row.image_id])
            if not (is_labelled and _is_passed_over(path, own)):
                yield row


def _is_passed_over(path: Path, rules: dict[Path, Exclusions]) -> bool:
    return all(
        any(rule.reason(step) for step in (path, *path.parents) if step.is_relative_to(root))
        for root, rule in rules.items()
        if path.is_relative_to(root)
    )


def unlink(store: Store, rows: list[FileRow]) -> int:
    """Returns how many pictures went missing."""
    missing = 0
    for chunk in in_chunks(rows, PER_TRANSACTION):
        with store.database.write() as connection:
            missing += files.unlink(connection, chunk)
    return missing
