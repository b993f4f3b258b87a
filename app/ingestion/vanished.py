"""Paths that no longer hold their picture: moved, deleted, or only on a drive that is unplugged."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from app.storage import files, merging
from app.storage.database import AnyRow, in_chunks
from app.storage.files import File, path_of
from app.storage.store import Store
from core.exclusions import Exclusions

_PER_TRANSACTION = 100


def is_present(root: Path) -> bool:
    """A folder with nothing visible in it may be the mount point of an unplugged drive."""
    try:
        with os.scandir(root) as listing:
            return any(not entry.name.startswith(".") for entry in listing)
    except OSError:
        return False


def was_deleted(file: AnyRow) -> bool:
    """Whether the drive that held the file is there, and the file is not."""
    path = path_of(file)
    for place in (path, *path.parents):
        try:
            status = place.stat()
        except (FileNotFoundError, NotADirectoryError):
            if place.is_symlink():
                return False
        except OSError:
            return False
        else:
            if place == path:
                return stat.S_ISDIR(status.st_mode)
            return bool(str(status.st_dev) == file.device)
    return False


def now_excluded(store: Store, rows: Iterable[AnyRow], roots: Iterable[Path]) -> Iterator[AnyRow]:
    """Those that every root above them passes over, for where they lie.

    The user did not ask for the rule on photo libraries, so that spares what a person labelled.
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


def unlink(store: Store, rows: list[AnyRow]) -> int:
    """Returns how many pictures went missing."""
    missing = 0
    for chunk in in_chunks(rows, _PER_TRANSACTION):
        with store.database.write() as connection:
            missing += files.unlink(connection, chunk)
    return missing


def moved_files(rows: Iterable[AnyRow]) -> Iterator[tuple[AnyRow, list[AnyRow]]]:
    """Each path that is gone although its picture is there, with the paths that it has now."""
    by_picture = defaultdict(list)
    for row in rows:
        by_picture[row.image_id].append(row)
    for copies in by_picture.values():
        if there := [row for row in copies if files.is_unchanged(row)]:
            gone = (row for row in copies if not os.path.lexists(row.path))
            yield from ((row, there) for row in gone)


def follow_moves(store: Store, starts: Iterable[Path]) -> None:
    """Drop the old paths of pictures found at or below these, wherever the old paths were.

    Where most of a folder has moved, the rest of it is looked for in the new place too: a file
    that was edited or deleted meanwhile is then an edit or a deletion there.
    """
    with store.database.read() as connection:
        rows = {row.path: row for start in starts for row in files.copies(connection, start)}
    moves = list(moved_files(rows.values()))
    votes: Counter[tuple[Path, Path, Path]] = Counter()
    for old, now in moves:
        votes.update({pair for new in now for pair in _folders_moved(old, new)})
    already = {old.path for old, _ in moves}
    for (source, target, root), count in votes.most_common():
        if not is_present(source):
            with store.database.read() as connection:
                held = files.under(connection, source)
            if 2 * count >= len(held):
                rest = [row for row in held if row.path not in already]
                _relocate(store, rest, source, target, root)
    unlink(store, [old for old, _ in moves])


def _folders_moved(old: AnyRow, new: AnyRow) -> Iterator[tuple[Path, Path, Path]]:
    """Each move of a folder that would explain this file's, with the root of its new name."""
    source, target = path_of(old), path_of(new)
    old_root, root = source.parents[old.name.count("/")], target.parents[new.name.count("/")]
    yield old_root, root, root
    while source.name == target.name and target != root:
        source, target = source.parent, target.parent
        yield source, target, root


def _relocate(store: Store, rows: list[AnyRow], source: Path, target: Path, root: Path) -> None:
    if not rows or not target.is_dir():
        return
    device = target.stat().st_dev
    for chunk in in_chunks(rows, _PER_TRANSACTION):
        with store.database.write() as connection:
            for row in chunk:
                path = target / path_of(row).relative_to(source)
                files.relocate(connection, row, File.of(root, path, row.signature, device))
