"""Which sidecars a picture's keywords go to, among the files of its folder."""

from collections.abc import Callable
from itertools import chain
from typing import Literal, NamedTuple

from core.file_names import FileNames, is_camera_still, is_raw, stem_of
from core.folders import SUFFIXES

Naming = Literal["auto", "full", "stem"]
"""IMG.CR2.xmp is the full name and IMG.xmp the stem; auto is the stem only for RAW files."""

_VIDEOS = tuple(chain(*(each for kind, each in SUFFIXES.items() if kind.startswith("video/"))))


class Target(NamedTuple):
    name: str
    source: str | None = None
    """The sidecar that it is made from: itself, or the one that it is going to hide."""
    is_second: bool = False
    """Whether it is made from the picture's own sidecar, for programs that want the other name."""


def targets(
    folder: FileNames, name: str, naming: Naming, is_other: Callable[[str], bool]
) -> list[Target]:
    """Every sidecar that is this picture's alone; a new one if it has none, or none named so.

    `is_other` says whether a file in the folder is indexed as another picture.
    """
    others = folder.sharing_stem(name)
    rivals = [each for each in others if not _are_one(name, each) or is_other(each)]
    own = [name, *(each for each in others if is_raw(each) and each not in rivals)]
    has_raw, rival_raw = (any(map(is_raw, each)) for each in (own, rivals))
    # As Lightroom has it, a stem that a RAW file shares is the RAW file's.
    owns_stem = folder.is_described_by_stem(name) and (not rivals or (has_raw and not rival_raw))

    by_stem = folder.xmp_by_stem(name)
    by_name = [each for file in own for each in folder.xmp_by_name(file)]
    found = [Target(each, each) for each in dict.fromkeys(by_name + by_stem * owns_stem)]
    if owns_stem and (naming == "stem" or (naming == "auto" and has_raw)):
        if not by_stem:
            source = next(iter(by_name), None)
            found.append(Target(f"{stem_of(own[-1])}.xmp", source, bool(source)))
    elif not folder.xmp_by_name(name) and (naming == "full" or not found):
        hidden = by_stem[0] if by_stem and not rival_raw else None
        found.append(Target(f"{name}.xmp", hidden, bool(hidden and owns_stem)))
    return found


def _are_one(name: str, other: str) -> bool:
    """A RAW file and its JPEG, or a Live Photo and its clip."""
    if name.lower().endswith(_VIDEOS):
        return False
    return other.lower().endswith(_VIDEOS) or any(
        is_raw(raw) and is_camera_still(still) for raw, still in ((name, other), (other, name))
    )
