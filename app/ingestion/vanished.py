"""Forgetting files that were deleted or replaced, and never those on a missing drive."""

import os
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, or_, select

from app.collection.images import delete_image, image_row, merge_labels
from app.storage.database import AnyRow, in_chunks
from app.storage.schema import files, images, marks, superseded, tags
from app.storage.store import Store, log_change

_PER_TRANSACTION = 200


def under(path: Path) -> ColumnElement[bool]:
    """Rows of the files table at or below `path`."""
    own = os.fsencode(path)
    prefix = own.rstrip(os.sep.encode()) + os.sep.encode()
    after = prefix[:-1] + bytes([prefix[-1] + 1])
    return or_(files.c.path == own, (files.c.path >= prefix) & (files.c.path < after))


def is_present(root: Path) -> bool:
    """A folder with nothing visible in it may be the mount point of an unplugged drive."""
    try:
        with os.scandir(root) as listing:
            return any(not entry.name.startswith(".") for entry in listing)
    except OSError:
        return False


def _was_deleted(file: AnyRow) -> bool:
    """Whether the drive that held the file is there, and the file is not."""
    path = Path(os.fsdecode(file.path))
    for place in (path, *path.parents):
        try:
            status = place.stat()
        except (FileNotFoundError, NotADirectoryError):
            if place.is_symlink():
                return False
        except OSError:
            return False
        else:
            return place != path and str(status.st_dev) == file.device
    return False


def find_vanished(store: Store, start: Path) -> list[AnyRow]:
    with store.database.read() as connection:
        held = select(files).where(under(start), files.c.image_id.is_not(None))
        rows = connection.execute(held).all()
    return list(filter(_was_deleted, rows))


def forget_vanished(store: Store, root: Path, vanished: list[AnyRow]) -> int:
    """Drop those of the files that are still gone. Returns how many images that removed."""
    removed = 0
    for chunk in in_chunks(vanished, _PER_TRANSACTION):
        gone = list(filter(_was_deleted, chunk))
        if not is_present(root):
            break
        with store.database.write() as connection:
            removed += sum(_forget_file(connection, row) for row in gone)
            log_change(connection)
    store.empty_trash()
    return removed


def forget_moved(store: Store, root: Path) -> None:
    """Drop the old paths of pictures that are now elsewhere. Removes no image."""
    vanished = find_vanished(store, root)
    with store.database.read() as connection:
        moved = [file for file in vanished if _lies_elsewhere(connection, file)]
    forget_vanished(store, root, moved)


def _lies_elsewhere(connection: Connection, file: AnyRow) -> bool:
    copies = connection.execute(select(files).where(files.c.image_id == file.image_id))
    return not all(map(_was_deleted, copies.all()))


def _forget_file(writing: Connection, file: AnyRow) -> bool:
    same_file = files.delete().where(files.c.path == file.path, files.c.image_id == file.image_id)
    return bool(writing.execute(same_file).rowcount) and _release(writing, file.image_id, file.name)


def _release(writing: Connection, image_id: int, lost_name: str) -> bool:
    """Delete an image that no file or upload holds any more; rename one that has moved."""
    image = image_row(writing, image_id)
    elsewhere = writing.scalar(select(files.c.name).where(files.c.image_id == image_id).limit(1))
    if image.uploaded:
        return False
    if elsewhere is None:
        delete_image(writing, image)
    elif image.name == lost_name:
        writing.execute(images.update().where(images.c.id == image_id).values(name=elsewhere))
    return elsewhere is None


def retire_superseded(store: Store) -> None:
    """Hand the labels of each edited file's old picture to its new one, and delete the old.

    This waits until a scan is over: where files swapped names, the old picture is still there.
    """
    with store.database.read() as connection:
        waiting = connection.scalars(select(superseded.c.image_id).order_by("image_id")).all()
    for chunk in in_chunks(waiting, _PER_TRANSACTION):
        with store.database.write() as connection:
            for image_id in chunk:
                taken = superseded.delete().where(superseded.c.image_id == image_id)
                if successor_id := connection.scalar(taken.returning(superseded.c.successor_id)):
                    _retire(connection, image_row(connection, image_id), successor_id)
            log_change(connection)
    store.empty_trash()


def _retire(writing: Connection, old: AnyRow, successor_id: int) -> None:
    successor = writing.execute(select(files).where(files.c.image_id == successor_id)).first()
    still_held = writing.execute(select(files).where(files.c.image_id == old.id)).first()
    if successor and not still_held:
        names = writing.scalars(select(tags.c.tag).where(tags.c.image_id == old.id)).all()
        merge_labels(writing, successor_id, names, old.metadata or {})
        if not old.uploaded:
            judged_already = select(marks.c.session_id).where(marks.c.image_id == successor_id)
            writing.execute(
                marks.update()
                .where(marks.c.image_id == old.id, marks.c.session_id.not_in(judged_already))
                .values(image_id=successor_id)
            )
    _release(writing, old.id, successor.name if successor else old.name)
