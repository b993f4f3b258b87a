"""A RAW and its JPEG in a folder are one picture, which the JPEG holds.

The RAW is its companion. Whichever came first, or is left, the picture keeps its id.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from app.ingestion.group.companions import is_companion
from app.ingestion.group.folder import Neighbours
from app.ingestion.group.sidecars import read_sidecars
from app.ingestion.incoming import Incoming
from app.ingestion.live_photos import mark_for
from app.ingestion.sources.folders.vanished import was_deleted
from app.pictures.folder_file import FolderFile
from app.storage import facts, files, merging, pictures
from app.storage.database import AnyRow, Database
from app.storage.files import File, path_of
from core.file_names import is_raw

SKIPPED = "RAW beside its JPEG"


def _may_change_hands(picture: AnyRow) -> bool:
    return not (picture.uploaded or picture.external_id)


class RawPairs:
    def __init__(self, database: Database, neighbours: Neighbours) -> None:
        self._database = database
        self._neighbours = neighbours

    def has_still(self, file: File) -> bool:
        path = path_of(file)
        return bool(is_raw(path.name) and self._neighbours.stills_of(path))

    def as_successor(self, incoming: Incoming, row: AnyRow | None) -> Incoming:
        """For a file that holds no picture yet: it takes over that of its other half, if it may."""
        assert incoming.file
        if row and row.companion_of:
            return replace(incoming, succeeds=self._abandoned(row.companion_of))
        for path in self._neighbours.partners_of(path_of(incoming.file)):
            content = is_raw(path.name) and self._held_only_by(path)
            if content and is_companion(path.name, partial(FolderFile, path), incoming.open):
                return replace(incoming, succeeds=content)
        return incoming

    def join(self, raw: File) -> bool:
        """Whether it is now the companion of a still that has been indexed."""
        path = path_of(raw)
        stills = self._neighbours.stills_of(path)
        for still in stills:
            with self._database.read() as connection:
                is_indexed = files.at(connection, os.fsencode(still))
            if is_indexed and is_companion(
                path.name, partial(FolderFile, path), partial(FolderFile, still)
            ):
                return self._link(raw, still, mark_for(stills))
        return False

    def _link(self, raw: File, still: Path, mark: str) -> bool:
        beside = read_sidecars(self._neighbours.sidecars_of(path_of(raw), is_companion=True))
        with self._database.write() as writing:
            before, held = files.at(writing, raw.path), files.at(writing, os.fsencode(still))
            image_id = held.image_id if held else None  # None if the user deleted the picture.
            if before and before.image_id and not image_id:
                return False  # And kept the RAW's.
            own = before and before.image_id and pictures.with_id(writing, before.image_id)
            if own and own.external_id:
                return False
            files.link(writing, raw, mark, None, companion_of=image_id)
            if not image_id:
                return True
            facts.set_beside(writing, raw.path, beside)
            files.unlink(writing, filter(was_deleted, files.companions(writing, image_id)))
            if own and own.id != image_id:
                merging.inherit_labels(writing, image_id, own)
                if not pictures.existing(writing, [own.id]):
                    merging.absorb(writing, pictures.present(writing, image_id), own)
            files.relabel(writing, [image_id])
        return True

    def _abandoned(self, image_id: int) -> str | None:
        """Its content, if nothing holds that any more."""
        with self._database.read() as connection:
            picture = pictures.with_id(connection, image_id)
            held = files.holding(connection, image_id)
        is_free = picture and _may_change_hands(picture) and all(map(was_deleted, held))
        return picture.sha256 if picture and is_free else None

    def _held_only_by(self, path: Path) -> str | None:
        """The content of the picture at this path, unless it is held elsewhere too."""
        with self._database.read() as connection:
            row = files.at(connection, os.fsencode(path))
            picture = row and row.image_id and pictures.with_id(connection, row.image_id)
            is_free = picture and _may_change_hands(picture)
            if picture and is_free and len(files.holding(connection, picture.id)) == 1:
                return str(picture.sha256)
        return None
