"""Grouping the files of one upload."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

from app.ingestion.group.companions import is_companion
from app.ingestion.incoming import Incoming, Labels, SidecarFile
from core.file_names import FileNames, is_raw, is_sidecar


class UploadGroups:
    """Files are known by their positions in the request, since names may repeat."""

    def __init__(self, files: dict[int, Incoming]) -> None:
        self._names = FileNames(file.name for file in files.values())
        sent = {file.name: file.open for file in files.values()}

        def sidecars_of(name: str, *, is_companion: bool = False) -> list[SidecarFile]:
            named = self._names.sidecars_of(name, is_companion=is_companion)
            return [SidecarFile(each, sent[each.name]) for each in named]

        self.pictures: dict[int, Incoming] = {}
        """All but the sidecars, each with its own. A RAW is one more sidecar of its JPEG."""
        self._positions = defaultdict(list)
        for at, file in files.items():
            if not is_sidecar(file.name):
                self.pictures[at] = replace(file, sidecars=sidecars_of(file.name))
                self._positions[file.name].append(at)
        self.raws: dict[int, int] = {}
        """Each RAW that belongs to a JPEG, with that."""
        for at, raw in self.pictures.items():
            if is_raw(raw.name) and (still := self.still_of(at, self.pictures)) is not None:
                jpeg, its = self.pictures[still], sidecars_of(raw.name, is_companion=True)
                self.pictures[still] = replace(jpeg, sidecars=[*jpeg.sidecars, *its])
                self.raws[at] = still

    def still_of(self, at: int, among: Container[int]) -> int | None:
        """The still whose RAW or clip this file is."""
        file = self.pictures[at]
        named = (
            each for name in self._names.stills_of(file.name) for each in self._positions[name]
        )
        for position in sorted(each for each in named if each in among):
            still = self.pictures[position]
            if _may_join(file.labels, still.labels) and is_companion(
                file.name, file.open, still.open
            ):
                return position
        return None


def _may_join(file: Labels, still: Labels) -> bool:
    """Not if something was said of it alone."""
    return (
        file.external_id is None
        and file.facts.items() <= still.facts.items()
        and set(file.tags or ()) <= set(still.tags or ())
        and (file.metadata or {}).items() <= (still.metadata or {}).items()
    )
