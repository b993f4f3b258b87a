"""Finding and repairing drift between the database, the stored files and the index."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from app.codes.current import CurrentCodes
from app.codes.encoded import encode_picture, packed, unpacked
from app.codes.encoding import Encoding
from app.errors import UnavailableError
from app.ingestion.sources.folders.moves import gone_copies
from app.ingestion.sources.folders.vanished import unlink
from app.maintenance.archive import remove_abandoned_scratch
from app.pictures.originals import Originals, file_hash
from app.storage import attachments, codes, contents, files, pictures
from app.storage.blobs import original_key, thumbnail_key
from app.storage.changes import codes_changed_since, note_change
from app.storage.database import in_chunks
from app.storage.rows import PictureRow
from core.durable import atomic_path, make_folder
from core.errors import InputError
from core.query.bags import Bags, all_vectors

UNLISTED = "unlisted"
_IDS_AT_ONCE = 2**16
_REPAIRED_AT_ONCE = 2000


@dataclass
class Problem:
    what: str
    repaired: bool
    advice: str | None = None


@dataclass
class Report:
    images: int = 0
    unreachable: int = 0  # In folders that are missing or have changed; nothing is lost yet.
    problems: list[Problem] = field(default_factory=list)


class Finding(NamedTuple):
    what: str
    repair: Callable[[], object]


def _ask_for_attachment() -> None:
    raise InputError("Upload it again, in one request with its picture.")


class Checker:
    def __init__(self, current: CurrentCodes) -> None:
        self._current = current
        self._store = current.store
        self._database = current.store.database
        self._blobs = current.store.blobs
        self._originals = Originals(current.store)
        self._report = Report()

    def run(self, *, repair: bool) -> Report:
        if damage := self._database.damage():
            raise UnavailableError(f"The database is damaged; restore a backup. {damage}")
        if repair:
            self._store.empty_trash()
            remove_abandoned_scratch(self._store.settings.data)
        for what, fix in self._findings():
            problem = Problem(what, repaired=False)
            if repair:
                try:
                    fix()
                    problem.repaired = True
                except InputError as error:
                    problem.advice = str(error)
            self._report.problems.append(problem)
        return self._report

    def _findings(self) -> Iterator[Finding]:
        # Listed first, so that a file stored while we look is not taken for a stray.
        strays = set(self._blobs.keys())
        if self._store.state().epoch is not None:
            encoding = self._current.encoding()
            yield from self._check_paths()
            rows = (row for row in pictures.with_files(self._database) if not row.missing_since)
            for row in tqdm(rows, "Checking", unit=" images", disable=None):
                strays.difference_update(pictures.stored_keys(row))
                found = [*self._check_files(row), *self._check_code(row, encoding)]
                # A picture that was deleted, edited or re-encoded while we looked is no problem.
                if found and self._is_unchanged(row, encoding):
                    yield from found
            yield from self._check_attachments()
            yield from self._check_index()
        for key in sorted(filter(self._is_stray, strays)):
            yield Finding(f"{key} belongs to no image", partial(self._remove_stray, key))

    def _is_unchanged(self, row: PictureRow, encoding: Encoding) -> bool:
        with self._database.read() as connection:
            encoding.require_current(connection)
            return pictures.with_id(connection, row.id) == row

    def _check_paths(self) -> Iterator[Finding]:
        with self._database.read() as connection:
            gone = list(gone_copies(files.copies(connection)))
        # A copy on a drive that is unplugged has not moved.
        if left := [old for old, _ in gone if files.was_deleted(old)]:
            what = f"{len(left):,} pictures are still listed at paths that they have left"
            yield Finding(what, partial(unlink, self._store, left))

    def _check_files(self, row: PictureRow) -> Iterator[Finding]:
        image = f"image {row.id} ({row.name})"
        if not row.uploaded:
            with self._originals.from_folders(row) or nullcontext() as file:
                self._report.unreachable += file is None
        elif self._stored_hash(original_key(row.sha256)) != row.sha256:
            yield Finding(
                f"the original of {image} is missing or damaged",
                partial(self._repair_original, row),
            )
        if self._originals.thumbnail_frames(row) is None:
            yield Finding(
                f"the thumbnail of {image} is missing or damaged",
                partial(self._repair_thumbnail, row),
            )

    def _check_attachments(self) -> Iterator[Finding]:
        for row in attachments.every(self._database):
            is_sound = self._stored_hash(original_key(row.sha256)) == row.sha256
            if not is_sound and row in self._originals.attachments(row.image_id):
                what = f"the attachment {row.name} of image {row.image_id} is missing or damaged"
                yield Finding(what, _ask_for_attachment)

    def _stored_hash(self, key: str) -> str | None:
        # It can be deleted while it is read.
        with suppress(FileNotFoundError), self._blobs.open(key) or nullcontext() as file:
            return file_hash(file) if file else None
        return None

    def _check_code(self, row: PictureRow, encoding: Encoding) -> Iterator[Finding]:
        with self._database.read() as connection:
            stored = codes.encoded(connection, encoding.epoch, row)
        try:
            sound = packed(encoding, [unpacked(encoding, stored)])[0].all_codes == stored.all_codes
        except ValueError:
            sound = False
        if not sound:
            what = f"the code of image {row.id} ({row.name}) does not follow from its features"
            yield Finding(what, partial(self._repair_code, row, encoding))

    def _check_index(self) -> Iterator[Finding]:
        """Writers go on meanwhile, so whatever they changed is left out of the comparison."""
        view = self._current.view()
        index, wrong = view.index, [np.empty(0, np.int64)]
        with self._database.read() as connection:
            for start in view.state.ids[::_IDS_AT_ONCE]:
                span = range(start, start + _IDS_AT_ONCE)
                among = np.arange(span.start, span.stop)
                differs = index.contains(among)
                for ids, stored, counts in codes.read_codes(connection, index.bits, [span]):
                    self._report.images += len(ids)
                    bags = Bags(ids, stored, np.ones_like(ids) if counts is None else counts)
                    held = index.codes(ids.repeat(bags.counts), all_vectors(bags.counts))
                    same = np.logical_and.reduceat(np.all(held == stored, axis=1), bags.starts)
                    same &= index.counts(ids) == bags.counts
                    differs[ids - start] = ~same
                wrong.append(among[differs])
            view.encoding.require_current(connection)
            suspects = np.concatenate(wrong)
            for span in codes_changed_since(connection, view.state.revision):
                suspects = suspects[(suspects < span.start) | (suspects >= span.stop)]
        if len(suspects):
            repair = partial(self._repair_index, suspects.tolist())
            yield Finding("the index's snapshot disagrees with the database", repair)
        elif view.cache.saved_revision is None and self._store.settings.snapshot.exists():
            yield Finding("the index's snapshot is stale or damaged", view.cache.save)

    def _repair_index(self, ids: list[int]) -> None:
        for chunk in in_chunks(ids, _REPAIRED_AT_ONCE):
            with self._database.write() as connection:
                note_change(connection, "codes", chunk)  # Running servers read these again too.
        self._current.view().cache.save()

    def _repair_original(self, row: PictureRow) -> None:
        key = original_key(row.sha256)
        self._set_aside(key)
        file = self._originals.from_folders(row)
        if file is None:
            raise InputError("Upload the picture again, or delete the image.")
        with file:
            self._blobs.put(key, file)

    def _repair_thumbnail(self, row: PictureRow) -> None:
        self._blobs.put(thumbnail_key(row.sha256), self._originals.make_thumbnail(row))

    def _repair_code(self, row: PictureRow, encoding: Encoding) -> None:
        made = encode_picture(encoding, self._originals.frames(row, min_side=encoding.min_side))
        with self._database.write() as connection:
            encoding.require_current(connection)
            if pictures.with_id(connection, row.id) == row:
                codes.set_encoded(connection, encoding.epoch, row.id, made)

    def _remove_stray(self, key: str) -> None:
        # Under the write lock, where an upload in progress makes sure of its files.
        with self._database.write():
            if self._is_stray(key):
                self._set_aside(key)

    def _is_stray(self, key: str) -> bool:
        with self._database.read() as connection:
            needed = contents.needed_keys(connection, PurePosixPath(key).stem)
        return key not in needed and self._blobs.exists(key)

    def _set_aside(self, key: str) -> None:
        """An original may be someone's only copy, so it is moved and never destroyed."""
        is_original = key.startswith("originals/") and not key.endswith(".partial")
        if is_original and (file := self._blobs.open(key)):
            folder = self._store.settings.data / UNLISTED
            make_folder(folder)
            kept = folder / PurePosixPath(key).name
            with file, atomic_path(kept) as partial, partial.open("wb") as copy:
                shutil.copyfileobj(file, copy)
        self._blobs.delete(key)
