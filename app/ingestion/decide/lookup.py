"""Finding the stored pictures that a file could be, for `decide` to choose among."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from app.codes.encoding import Encoding
from app.ingestion.decide.plan import Picture, Stored
from app.ingestion.incoming import Incoming
from app.storage import files, pictures, records, sharing
from app.storage.contents import Content
from app.storage.database import Connection
from app.storage.rows import FileRow, PictureRow


def look_up(
    connection: Connection,
    encoding: Encoding,
    incoming: Incoming,
    sha256: str,
    content: Callable[[], Content | None],
) -> Stored:
    """What cannot bear on the decision is left out, since this runs under the write lock."""
    path = incoming.file.path if incoming.file else None
    file = files.at(connection, path) if path else None
    held = pictures.with_id(connection, file.image_id) if file and file.image_id else None
    if external_id := incoming.labels.external_id:
        find = _Finder(connection, path, sha256)
        named = records.with_external_id(connection, external_id)
        return Stored(at_path=find.with_files(held), named=find.with_sharing(named))
    if held and held.sha256 == sha256:
        same = _Finder(connection, path, sha256).picture(held)
        return Stored(at_path=same, identical=None if held.external_id else same)

    identical = pictures.with_content(connection, sha256)
    new = None if identical else content()
    find = _Finder(connection, path, sha256, (encoding, new) if new else None)
    found: dict[str, Any] = {"at_path": find.with_files(held), "identical": find.picture(identical)}
    if path:
        found["record_lost_here"] = find.picture(records.missing_at(connection, path))
        found["record_moved"], found["record_kept_name"] = find.moved_record(path)
    if not identical and incoming.wanted == "unless_deleted":
        found["was_deleted"] = pictures.is_excluded(connection, sha256)
    if new:
        if former := pictures.former_content(connection, sha256):
            found["former"] = find.with_files(pictures.with_id(connection, former.image_id))
            found["former_was_replaced"] = bool(former.unlike)
        if incoming.moved_from:
            found["moved_from"] = find.picture(
                pictures.with_content(connection, incoming.moved_from)
            )
        found["other_half"] = find.other_half(file, incoming.raw)
        lost = pictures.missing_candidates(connection, new.encoded.code, path)
        found["lost_here"] = tuple(find.picture(r) for r in lost if path and r.last_path == path)
        found["lost_elsewhere"] = tuple(find.picture(r) for r in lost if r.last_path != path)
    return Stored(**found)


def look_up_companion(connection: Connection, path: bytes, still: bytes) -> Stored:
    find = _Finder(connection, path)
    return Stored(
        at_path=find.with_files(files.picture_at(connection, path)),
        still=find.picture(files.picture_at(connection, still)),
    )


class _Finder:
    """Describes pictures as they compare with one file."""

    def __init__(
        self,
        connection: Connection,
        path: bytes | None,
        sha256: str | None = None,
        new: tuple[Encoding, Content] | None = None,
    ) -> None:
        self._connection, self._path, self._sha256, self._new = connection, path, sha256, new

    def picture(self, row: PictureRow | None) -> Picture | None:
        if row is None:
            return None
        same_pixels = looks_alike = False
        if self._new:
            encoding, content = self._new
            shape = ("width", "height", "duration")
            same_pixels = row.vector == content.encoded.vector and all(
                getattr(row, name) == content.columns[name] for name in shape
            )
            looks_alike = encoding.look_alike(row.vector, content.encoded.vector)
        return Picture(
            row.id,
            is_record=bool(row.external_id),
            is_missing=bool(row.missing_since),
            is_uploaded=bool(row.uploaded),
            same_bytes=row.sha256 == self._sha256,
            same_pixels=same_pixels,
            looks_alike=looks_alike,
        )

    def with_files(self, row: PictureRow | None) -> Picture | None:
        picture = self.picture(row)
        if picture and (others := files.others(self._connection, picture.id, self._path)):
            is_held = any(map(files.may_be_unchanged, others))
            return replace(picture, other_files="unchanged" if is_held else "changed")
        return picture

    def with_sharing(self, row: PictureRow | None) -> Picture | None:
        picture = self.picture(row)
        if row and picture and sharing.is_shared(self._connection, row.id):
            return replace(picture, files_of=row.files_of or row.id)
        return picture

    def moved_record(self, path: bytes) -> tuple[Picture | None, bool]:
        """Of several, the one whose path ended most like this. With whether any of it did."""
        assert self._sha256
        gone = [
            (_common_ending(old, path), image_id)
            for image_id, old, is_missing in records.last_seen(self._connection, self._sha256)
            if is_missing or not os.path.lexists(old)
        ]
        for ending, image_id in sorted(gone, key=lambda each: -each[0]):
            held = files.holding(self._connection, image_id)
            if not any(os.path.lexists(file.path) for file in held):
                return self.picture(pictures.with_id(self._connection, image_id)), ending > 0
        return None, False

    def other_half(self, file: FileRow | None, raw: bytes | None) -> Picture | None:
        connection = self._connection
        if file and file.companion_of:
            if all(map(files.was_deleted, files.holding(connection, file.companion_of))):
                return self.picture(pictures.with_id(connection, file.companion_of))
        elif raw and (row := files.picture_at(connection, raw)):
            return None if files.others(connection, row.id, raw) else self.picture(row)
        return None


def _common_ending(old: bytes, new: bytes) -> int:
    """How many of the last parts of two paths agree."""
    return len(os.path.commonprefix([path.split(os.sep.encode())[::-1] for path in (old, new)]))  # noqa: RUF071
