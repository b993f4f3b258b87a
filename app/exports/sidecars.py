"""XMP sidecars with pictures' tags and concepts: in a zip, or beside the originals."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from app.exports.archive import Entry, listed
from app.exports.names import component, file_name, parts
from app.exports.records import Described, SidecarReport, Skipped
from app.pictures.folder_file import FolderFile
from app.pictures.originals import Originals, file_hash
from app.pictures.records import Image
from app.storage import facts, files, sharing
from app.storage.database import AnyRow, Database
from core.errors import InputError
from core.exports import keywords, sidecar_file
from core.exports.embedded import embedded_keywords
from core.exports.naming import Naming, Neighbours, Target
from core.exports.packet import Packet
from core.folders import display_name

_FOLDERS_REMEMBERED = 256
_PLACES_LEFT_OUT = (
    "The sidecars that these were made from say where the picture was taken, and these do not. "
    "Before you replace those with them, export again with the place."
)


class _Sidecar(NamedTuple):
    path: Path
    original: Path
    before: bytes | None
    packet: Packet
    has_news: bool


class Sidecars:
    """For one export: it remembers what folders hold."""

    def __init__(self, database: Database, originals: Originals, naming: Naming) -> None:
        self._database = database
        self._originals = originals
        self._naming = naming
        self._neighbours = lru_cache(_FOLDERS_REMEMBERED)(_neighbours)

    def write(self, pictures: Iterable[Described], *, dry_run: bool) -> SidecarReport:
        report = SidecarReport()
        for picture in pictures:
            held = self._files(picture.image.id)
            report.without_files += not held
            for sidecar in self._merged(picture, held, report.skipped, always=False):
                if not sidecar.has_news:
                    report.unchanged += 1
                    continue
                try:
                    sidecar_file.require_writable(sidecar.path)
                    if not dry_run:
                        content = bytes(sidecar.packet)
                        sidecar_file.write(sidecar.path, content, sidecar.before, sidecar.original)
                except (InputError, OSError) as error:
                    report.skipped.append(_skipped(sidecar.path, error))
                else:
                    done = report.created if sidecar.before is None else report.updated
                    done.append(display_name(sidecar.path))
        report.skipped = list({each.path: each for each in report.skipped}.values())
        return report

    def entries(
        self, ids: Sequence[int], pictures: Iterable[Described], *, place: bool
    ) -> Iterator[Entry]:
        """Laid out as the pictures are, below the folder that holds all their indexed folders."""
        roots = {_root(file) for image_id in ids for file in self._files(image_id)}
        depth = len(os.path.commonprefix(list(roots)))  # noqa: RUF071 (of parts, not letters)
        skipped: list[Skipped] = []
        taken, placeless = set[str](), list[str]()
        for picture in pictures:
            if held := self._files(picture.image.id):
                merged = self._merged(picture, held, skipped, always=True)
                made = [(_inside(each.path, depth), each.packet) for each in merged]
            else:
                made = [self._for_upload(picture)]
            for path, packet in made:
                while str(path) in taken:  # Uploads can share a name.
                    path = path.with_name(f"{picture.image.id}-{path.name}")
                taken.add(str(path))
                if not place and keywords.remove_place(packet):
                    placeless.append(str(path))
                yield Entry.of(str(path), bytes(packet))
        yield from listed("missing.txt", [f"{each.path}: {each.reason}" for each in skipped])
        yield from listed("places-left-out.txt", placeless and [_PLACES_LEFT_OUT, "", *placeless])

    def _files(self, image_id: int) -> list[AnyRow]:
        with self._database.read() as connection:
            return files.holding(connection, image_id)

    def _merged(
        self, picture: Described, held: list[AnyRow], skipped: list[Skipped], *, always: bool
    ) -> Iterator[_Sidecar]:
        """What cannot be read is added to `skipped`."""
        seen = set()
        for file in held:
            original = files.path_of(file)
            try:
                _require_unchanged(file)
                self._require_unshared(picture.image.id)
                targets = self._targets(original, picture.image)
            except (InputError, OSError) as error:
                skipped.append(_skipped(original, error))
                continue
            for target in targets:
                if (original.parent, target.name) not in seen:
                    seen.add((original.parent, target.name))
                    try:
                        yield self._sidecar(original, target, picture, always=always)
                    except (InputError, OSError) as error:
                        problem = _skipped(original.with_name(target.source or target.name), error)
                        if problem not in skipped[-len(targets) :]:
                            skipped.append(problem)

    def _sidecar(
        self, original: Path, target: Target, picture: Described, *, always: bool
    ) -> _Sidecar:
        content = sidecar_file.read(original.with_name(target.source or target.name))
        packet, labels = Packet(content or b""), _labels(picture)
        has_news = always or (target.is_second and bool(labels.tags or labels.concepts))
        # Most of a library has nothing new, and its originals are then not read.
        if has_news or keywords.Merge(packet, labels, keywords.Lists()).has_news:
            with FolderFile(original) as file:
                merge = keywords.Merge(packet, labels, self._embedded(file, picture.image))
            if has_news := has_news or merge.has_news:
                merge.apply()
        before = content if target.source in (None, target.name) else None
        return _Sidecar(original.with_name(target.name), original, before, packet, has_news)

    def _embedded(self, original: BinaryIO, image: Image) -> keywords.Lists:
        """Repeating a keyword that a person removed would bring it back."""
        with self._database.read() as connection:
            removed = facts.removed_keywords(connection, image.id)
        return embedded_keywords(original).without(removed)

    def _require_unshared(self, image_id: int) -> None:
        with self._database.read() as connection:
            if sharing.is_shared(connection, image_id):
                raise InputError("belongs to several records, which would get each other's tags")

    def _targets(self, original: Path, image: Image) -> list[Target]:
        def is_other(name: str) -> bool:
            with self._database.read() as connection:
                file = files.at(connection, os.fsencode(original.with_name(name)))
            return bool(file and (file.image_id or file.companion_of) not in (None, image.id))

        return self._neighbours(original.parent).targets(original.name, self._naming, is_other)

    def _for_upload(self, picture: Described) -> tuple[PurePosixPath, Packet]:
        """Or for an imported code. Either has only a name to go by."""
        image, packet, embedded = picture.image, Packet(), keywords.Lists()
        *folders, name = map(component, parts(image.name))
        if image.media_type:
            name = file_name(image.name, image.media_type)
            # Without its original, its tags still hold the keywords, if not their hierarchy.
            with suppress(InputError):
                original = self._originals.original(self._originals.row(image.id))
                with original.file as file:
                    embedded = self._embedded(file, image)
        keywords.Merge(packet, _labels(picture), embedded).apply()
        [target] = Neighbours([]).targets(name or "picture", self._naming, lambda _: False)
        return PurePosixPath(*folders, target.name), packet


def _neighbours(folder: Path) -> Neighbours:
    return Neighbours(each.name for each in folder.iterdir())


def _labels(picture: Described) -> keywords.Labels:
    return keywords.Labels(picture.image.tags, picture.image.concepts, picture.confirmed_concepts)


def _require_unchanged(file: AnyRow) -> None:
    if not files.is_unchanged(file):
        with FolderFile(files.path_of(file)) as opened:
            if file_hash(opened) != file.sha256:
                raise InputError("has changed since it was indexed; add its folder again")


def _root(file: AnyRow) -> tuple[str, ...]:
    return files.path_of(file).parts[: -len(PurePosixPath(file.name).parts)]


def _inside(path: Path, depth: int) -> PurePosixPath:
    # Some tools would take a backslash for the end of a folder's name.
    names = (display_name(each).replace("\\", "_") for each in path.parts[max(1, depth) :])
    return PurePosixPath(*names)


def _skipped(path: Path, error: Exception) -> Skipped:
    reason = isinstance(error, OSError) and error.strerror
    return Skipped(path=display_name(path), reason=reason or str(error))
