"""The files beside a picture that belong to it by their names: sidecars, a clip or a RAW."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path

from app.ingestion.group.companions import clip_key, raw_key, still_key
from app.ingestion.incoming import SidecarFile
from app.pictures.folder_file import FolderFile
from app.storage.files import signature
from core.facts.sidecars import Sidecar, Sidecars, is_sidecar

Place = tuple[Path, Path]  # An indexed folder, and a path at or below it.

_FOLDERS_KEPT = 256


def _partner_key(name: str) -> str | None:
    return clip_key(name) or raw_key(name)


class _Listing:
    def __init__(self, folder: str) -> None:
        self.names: list[str] = []
        with suppress(OSError):
            self.names = sorted(os.listdir(folder))  # noqa: PTH208 (far quicker)
        self.sidecars = Sidecars(self.names)

    @cached_property
    def by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            if not is_sidecar(name) and (key := still_key(name) or _partner_key(name)):
                names[key].append(name)
        return names


class Neighbours:
    """Remembers the folders that it has listed, so it serves for one scan."""

    def __init__(self) -> None:
        self._listing = lru_cache(_FOLDERS_KEPT)(_Listing)

    def stills_of(self, partner: Path) -> list[Path]:
        """For a clip or a RAW."""
        named = self._named(partner, _partner_key(partner.name))
        return [path for path in named if still_key(path.name)]

    def partners_of(self, still: Path) -> list[Path]:
        named = self._named(still, still_key(still.name))
        return [path for path in named if _partner_key(path.name)]

    def sidecars_of(self, path: Path, *, is_companion: bool = False) -> list[SidecarFile]:
        """A RAW that is the companion of a JPEG is one more of that picture's sidecars."""
        folder, name = os.path.split(path)
        sidecars = self._listing(folder).sidecars.of(name)
        if is_companion:
            sidecars = [
                *(each._replace(is_the_raws=True) for each in sidecars),
                Sidecar(name, "raw"),
            ]
        found = []
        for sidecar in sidecars:
            # As text, since a rescan does little else for each file.
            place = f"{folder}{os.sep}{sidecar.name}"
            with suppress(OSError):
                status = os.stat(place)  # noqa: PTH116
                if stat.S_ISREG(status.st_mode):
                    found.append(SidecarFile(sidecar, partial(_open, place), signature(status)))
        return found

    def affected(self, places: list[Place]) -> list[Place]:
        """With a sidecar's pictures in its stead, and the files whose fate depends on a still."""
        found, sidecars = [], defaultdict(list)
        for root, start in places:
            describes = start != root and is_sidecar(start.name)
            if describes:
                sidecars[root].append(start)
            if not (describes and start.is_file()):
                found.append((root, start))
            if start != root:
                found += [(root, partner) for partner in self.partners_of(start)]
        found += [(root, path) for root, paths in sidecars.items() for path in self._owners(paths)]
        return list(dict.fromkeys(found))

    def _owners(self, sidecars: Iterable[Path]) -> list[Path]:
        """The files that these describe, or did until they were removed."""
        by_folder = defaultdict(list)
        for path in sidecars:
            by_folder[path.parent].append(path.name)
        return [
            folder / name
            for folder, given in ((each, Sidecars(names)) for each, names in by_folder.items())
            for name in self._listing(str(folder)).names
            if not is_sidecar(name) and given.of(name) and (folder / name).is_file()
        ]

    def _named(self, path: Path, key: str | None) -> list[Path]:
        if key is None:
            return []
        folder = path.parent
        return [folder / name for name in self._listing(str(folder)).by_key.get(key, ())]


def _open(place: str) -> FolderFile:
    return FolderFile(Path(place))
