"""The files beside a picture that belong to it by their names: sidecars, a clip or a RAW."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from app.ingestion.incoming import Incoming, SidecarFile
from app.pictures.folder_file import FolderFile
from app.storage.files import File, path_of, signature
from core.file_names import FileNames, is_sidecar

Place = tuple[Path, Path]  # An indexed folder, and a path at or below it.

COMPANION = "live:"
"""Starts what is stored for a RAW or a clip in place of its hash."""

_FOLDERS_KEPT = 256


def _names_in(folder: str) -> FileNames:
    with suppress(OSError):
        return FileNames(os.listdir(folder))  # noqa: PTH208 (far quicker)
    return FileNames([])


class FolderListings:
    """Remembers the folders that it has listed, so it serves for one scan."""

    def __init__(self) -> None:
        self._listing = lru_cache(_FOLDERS_KEPT)(_names_in)

    def incoming(self, file: File, size: int, **more: Any) -> Incoming:
        """The file with its sidecars."""
        path = path_of(file)
        sidecars = self.sidecars_of(path)
        return Incoming(
            file.name, partial(FolderFile, path), size, sidecars=sidecars, file=file, **more
        )

    def stills_signature(self, path: Path) -> str:
        """For a RAW or a clip, which is compared with its stills again when this changes."""
        seen = []
        for still in self.stills_of(path):
            with suppress(OSError):
                seen.append((still.name, signature(still.stat())))
        return COMPANION + hashlib.sha256(ascii(seen).encode()).hexdigest()

    def stills_of(self, path: Path) -> list[Path]:
        """Those whose RAW or clip it may be."""
        folder, name = os.path.split(path)
        return [Path(folder, each) for each in self._listing(folder).stills_of(name)]

    def companions_of(self, path: Path) -> list[Path]:
        """Those that may be its RAW or its clip."""
        folder, name = os.path.split(path)
        return [Path(folder, each) for each in self._listing(folder).companions_of(name)]

    def sidecars_of(self, path: Path, *, is_companion: bool = False) -> list[SidecarFile]:
        folder, name = os.path.split(path)
        found = []
        for sidecar in self._listing(folder).sidecars_of(name, is_companion=is_companion):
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
                found += [(root, companion) for companion in self.companions_of(start)]
        found += [(root, path) for root, paths in sidecars.items() for path in self._owners(paths)]
        return list(dict.fromkeys(found))

    def _owners(self, sidecars: Iterable[Path]) -> list[Path]:
        """The files that these describe, or did until they were removed."""
        by_folder = defaultdict(list)
        for path in sidecars:
            by_folder[path.parent].append(path.name)
        return [
            folder / name
            for folder, given in ((each, FileNames(names)) for each, names in by_folder.items())
            for name in self._listing(str(folder)).names
            if not is_sidecar(name) and given.sidecars_of(name) and (folder / name).is_file()
        ]


def _open(place: str) -> FolderFile:
    return FolderFile(Path(place))
