"""Telling a file or a folder that has moved from one that is absent and has copies elsewhere.

A copy proves nothing, as backups are made of just the drives that get unplugged.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from app.ingestion.incoming import Incoming
from app.ingestion.sources.folders.vanished import PER_TRANSACTION, is_present, unlink
from app.storage import files
from app.storage.database import in_chunks
from app.storage.files import File, path_of, was_deleted
from app.storage.rows import FileRow
from app.storage.store import Store

_NEARLY_ALL = 0.9


class _Move(NamedTuple):
    source: Path
    target: Path
    root: Path
    """The indexed folder that holds the target."""

    def new_path(self, row: FileRow) -> Path:
        return self.target / path_of(row).relative_to(self.source)


def follow_renamed_folders(store: Store, found: Collection[Incoming]) -> None:
    """Where half of a folder's very files have turned up in another, expect the rest there too.

    One that was edited or deleted meanwhile is then an edit or a deletion there. This comes before
    the files are indexed, after which they could not be told from copies that were always there.
    """
    with store.database.read() as connection:
        gone = defaultdict(list)
        for row in files.of_sizes(connection, {each.size for each in found}):
            if not os.path.lexists(row.path):
                gone[_size_and_time(row)].append(row)
        moved = [
            (old, new)
            for new in (each.file for each in found if each.file)
            for old in gone.get(_size_and_time(new), ())
            if _is_same_file(old, new) and not files.at(connection, new.path)
        ]
    for move, held, proven in _moved_folders(store, moved):
        # The proof goes last, so that it is still there after a stop.
        _relocate(store, sorted(held, key=lambda row: row.path in proven), move)


def follow_moved_files(
    store: Store, starts: Iterable[Path], arrived: Collection[bytes]
) -> dict[bytes, str]:
    """Drop the paths that pictures at or below `starts` have left. `arrived` are new paths.

    A folder that went to another drive has only copies to show. Its other files are returned, by
    their new paths, each with the content that it may be an edit of.
    """
    with store.database.read() as connection:
        rows = {row.path: row for start in starts for row in files.copies(connection, start)}
    doubles = list(gone_copies(rows.values()))
    left = {old.path: old for old, now in doubles if _has_left(old, now)}
    erased = {old.path: old for old, _ in doubles if was_deleted(old)}
    copied = [
        (old, new)
        for old, now in doubles
        for new in now
        if old.path in erased and new.path in arrived
    ]
    originals: dict[bytes, str] = {}
    for move, held, _ in _moved_folders(store, copied):
        known = {row.path: row for row in held if row.path in erased}
        rest = (row for row in held if row.path not in known)
        namesakes = [row for row in rest if os.path.lexists(move.new_path(row))]
        if len(known) + len(namesakes) >= _NEARLY_ALL * len(held):
            left |= known
            originals |= {os.fsencode(move.new_path(row)): row.sha256 for row in namesakes}
    unlink(store, list(left.values()))
    return originals


def gone_copies(rows: Iterable[FileRow]) -> Iterator[tuple[FileRow, list[FileRow]]]:
    """Each path that is gone although its picture is there, with the paths that it has now."""
    by_picture = defaultdict(list)
    for row in rows:
        by_picture[row.image_id].append(row)
    for copies in by_picture.values():
        if there := [row for row in copies if files.is_unchanged(row)]:
            gone = (row for row in copies if not os.path.lexists(row.path))
            yield from ((row, there) for row in gone)


def _has_left(old: FileRow, now: list[FileRow]) -> bool:
    if any(_has_same_inode(old, new) for new in now):
        return True
    # The folder is asked too, as a drive can get another number each time it is plugged in.
    return is_present(_root_of(old)) and (was_deleted(old) or is_present(path_of(old).parent))


def _size_and_time(file: FileRow | File) -> tuple[str, ...]:
    """What a move leaves as it is, and a careful copy too."""
    return tuple(file.signature.split(":")[:2])


def _has_same_inode(old: FileRow, new: FileRow | File) -> bool:
    return bool(old.inode) and (old.device, old.inode) == (new.device, new.inode)


def _is_same_file(old: FileRow, new: File) -> bool:
    """For two of one size and time. A drive that is mounted anew may number its files anew."""
    if old.inode and was_deleted(old):
        return _has_same_inode(old, new)
    return f"{new.signature}:".startswith(f"{old.signature}:")


def _root_of(file: FileRow | File) -> Path:
    return path_of(file).parents[file.name.count("/")]


def _moved_folders(
    store: Store, moved: Iterable[tuple[FileRow, FileRow | File]]
) -> Iterator[tuple[_Move, list[FileRow], set[bytes]]]:
    """Those that are gone, and half of whose pictures are among the `moved`.

    Each comes with all that it held, and with the paths that speak for its move.
    """
    votes = defaultdict(set)
    for old, new in moved:
        for move in _explanations(old, new):
            votes[move].add(old.path)
    for move, proven in sorted(votes.items(), key=lambda each: -len(each[1])):
        if not is_present(move.source):
            with store.database.read() as connection:
                held = files.under(connection, move.source)
            if held and 2 * len(proven) >= sum(bool(row.image_id) for row in held):
                yield move, held, proven


def _explanations(old: FileRow, new: FileRow | File) -> Iterator[_Move]:
    """Each move of a folder that would explain this file's."""
    source, target, root = path_of(old), path_of(new), _root_of(new)
    yield _Move(_root_of(old), root, root)
    while source.name == target.name and target != root:
        source, target = source.parent, target.parent
        yield _Move(source, target, root)


def _relocate(store: Store, rows: list[FileRow], move: _Move) -> None:
    if not move.target.is_dir():
        return
    device = move.target.stat().st_dev
    for chunk in in_chunks(rows, PER_TRANSACTION):
        with store.database.write() as connection:
            for row in chunk:
                file = File.of(move.root, move.new_path(row), row.signature, device, row.inode)
                files.relocate(connection, row, file)
