"""Which sidecars a picture's keywords go to, among the files of its folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Literal, NamedTuple

from core.facts.sidecars import folded
from core.folders import RAW_SUFFIXES, SUFFIXES

Naming = Literal["auto", "full", "stem"]
"""IMG.CR2.xmp is the full name and IMG.xmp the stem; auto is the stem only for RAW files."""

_MEDIA = frozenset(chain(*SUFFIXES.values()))
_VIDEOS = tuple(chain(*(each for kind, each in SUFFIXES.items() if kind.startswith("video/"))))


class Target(NamedTuple):
    name: str
    source: str | None = None
    """The sidecar that it is made from: itself, or the one that it is going to hide."""
    is_second: bool = False
    """Whether it is made from the picture's own sidecar, for programs that want the other name."""


class Neighbours:
    """The names in one folder."""

    def __init__(self, names: Iterable[str]) -> None:
        self._alike: dict[str, list[str]] = defaultdict(list)
        self._with_stem: dict[str, list[str]] = defaultdict(list)
        for name in sorted(names):
            self._alike[folded(name)].append(name)
            stem, suffix = _split(folded(name))
            if suffix in _MEDIA:
                self._with_stem[stem].append(name)

    def targets(self, name: str, naming: Naming, is_other: Callable[[str], bool]) -> list[Target]:
        """Every sidecar that is this picture's alone; a new one if it has none, or none named so.

        `is_other` says whether a neighbour is indexed as another picture.
        """
        stem = _split(name)[0]
        others = [each for each in self._with_stem.get(folded(stem), []) if each != name]
        twins = [each for each in others if _are_one(name, each) and not is_other(each)]
        rivals = [each for each in others if each not in twins]
        own = [name, *(each for each in twins if _is_raw(each))]
        has_raw, rival_raw = (any(map(_is_raw, each)) for each in (own, rivals))
        # IMG.jpg.xmp is the sidecar of IMG.jpg, and not of IMG.jpg.png.
        is_taken = stem != name and _split(folded(stem))[1] in _MEDIA and self._named(stem)
        # As Lightroom has it, a stem that a RAW file shares is the RAW file's.
        owns_stem = not is_taken and (not rivals or (has_raw and not rival_raw))

        by_stem = self._named(f"{stem}.xmp")
        by_name = [each for file in own for each in self._by_full_name(file)]
        found = dict.fromkeys(by_name + (by_stem if owns_stem else []))
        targets = [Target(each, each) for each in found]
        if owns_stem and (naming == "stem" or (naming == "auto" and has_raw)):
            if not by_stem:
                raw_stem = _split(own[-1])[0]
                targets.append(Target(f"{raw_stem}.xmp", next(iter(by_name), None), bool(by_name)))
        elif not self._by_full_name(name) and (naming == "full" or not targets):
            is_shared = not (is_taken or rival_raw)
            hidden = by_stem[0] if by_stem and (owns_stem or is_shared) else None
            targets.append(Target(f"{name}.xmp", hidden, bool(hidden and owns_stem)))
        return targets

    def _named(self, name: str) -> list[str]:
        return self._alike.get(folded(name), [])

    def _by_full_name(self, name: str) -> list[str]:
        found = self._named(f"{name}.xmp")
        if len(self._named(name)) > 1:  # Pictures whose names differ only in case.
            return [each for each in found if _split(each)[0] == name]
        return found


def _split(name: str) -> tuple[str, str]:
    return os.path.splitext(name)  # noqa: PTH122 (a Path for each of a million names is slow)


def _is_raw(name: str) -> bool:
    return name.lower().endswith(RAW_SUFFIXES)


def _are_one(name: str, other: str) -> bool:
    """A RAW file and its JPEG, or a Live Photo and its clip."""
    if name.lower().endswith(_VIDEOS):
        return False
    return other.lower().endswith(_VIDEOS) or _is_raw(name) != _is_raw(other)
