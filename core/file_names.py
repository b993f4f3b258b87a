"""Which files belong together, going by their names: a picture, its sidecars, its RAW and its clip.

Uploads, folder scans and the writing of sidecars all follow these rules.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain

from core.facts import takeout
from core.facts.sidecars import Sidecar
from core.folders import RAW_SUFFIXES, SUFFIXES

_MEDIA = tuple(chain(*SUFFIXES.values()))
_CAMERA_STILLS = (".heic", ".heif", ".hif", ".jpg", ".jpeg")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Apple Photos numbers the clip 3, and the RAW 4.
_IN_PHOTOS = re.compile(rf"(?<={_UUID})_[34](?=\.\w+$)")
# Google Takeout writes the clip of `a.MP.jpg` as `a.MP`, and that of `a.MP(1).jpg` as `a(1).MP`.
_MOTION = re.compile(r"\.m[pv](?=([.~(][^/]*)?$)")
# Downloads from iCloud name the clip after its codec; Pixel phones number a RAW and its JPEG.
_ROLE = re.compile(r"(_hevc|\.raw-\d\d\.(cover|original))$")


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def stem_of(name: str) -> str:
    return os.path.splitext(name)[0]  # noqa: PTH122 (a Path for each of a million names is slow)


def is_sidecar(name: str) -> bool:
    return name.lower().endswith((".xmp", ".json"))


def is_raw(name: str) -> bool:
    return name.lower().endswith(RAW_SUFFIXES)


def is_camera_still(name: str) -> bool:
    """Of the kinds that cameras write beside a RAW or a clip."""
    return name.lower().endswith(_CAMERA_STILLS)


def may_be_companion(name: str) -> bool:
    """A RAW, or a video that may be the clip of a Live Photo."""
    lower = name.lower()
    if is_raw(name) or lower.endswith((".mov", ".mp4")):
        return True
    return bool(_MOTION.search(lower)) and not (is_camera_still(name) or is_sidecar(name))


def is_named_as_companion(name: str) -> bool:
    """Only a program gives such a name, so the file need not be compared with its still."""
    return bool(_IN_PHOTOS.search(name.lower()) or _MOTION.search(name.lower()))


def _shot(name: str) -> str:
    """What the names of a still and its companions have in common."""
    if not name.lower().endswith((*_CAMERA_STILLS, *RAW_SUFFIXES, ".mov", ".mp4")):
        name += ".mp4"
    plain = _MOTION.sub("", _IN_PHOTOS.sub("", name.casefold()))
    return _ROLE.sub("", plain.rpartition(".")[0])


def _by(key: Callable[[str], str], names: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


class FileNames:
    """Those of one folder, or of one upload, where they may have folders before them."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(set(names))
        sidecars = list(filter(is_sidecar, self.names))
        self._sidecars = _by(folded, sidecars)
        self._takeout: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name in sidecars:
            if name.lower().endswith(".json"):
                base, number = takeout.described_by(folded(name))
                self._takeout[base].append((number, name))

    @cached_property
    def _media(self) -> dict[str, list[str]]:
        media = (name for name in self.names if name.lower().endswith(_MEDIA))
        return _by(lambda name: folded(stem_of(name)), media)

    @cached_property
    def _stills(self) -> dict[str, list[str]]:
        return _by(_shot, filter(is_camera_still, self.names))

    @cached_property
    def _companions(self) -> dict[str, list[str]]:
        return _by(_shot, filter(may_be_companion, self.names))

    def stills_of(self, name: str) -> list[str]:
        """Those whose RAW or clip it may be."""
        return self._stills.get(_shot(name), []) if may_be_companion(name) else []

    def companions_of(self, name: str) -> list[str]:
        """Those that may be its RAW or its clip."""
        is_possible = self._companions and is_camera_still(name)
        return self._companions.get(_shot(name), []) if is_possible else []

    def sharing_stem(self, name: str) -> list[str]:
        """The other pictures and videos that differ from it only in suffix or case."""
        return [each for each in self._media.get(folded(stem_of(name)), ()) if each != name]

    def xmp_by_name(self, name: str) -> list[str]:
        """`a.jpg.xmp`. Pictures whose names differ only in case each have their own."""
        found = self._xmp(name)
        if found and folded(name) in map(folded, self.sharing_stem(name)):
            return [each for each in found if stem_of(each) == name]
        return found

    def xmp_by_stem(self, name: str) -> list[str]:
        """`a.xmp`, if that describes it."""
        found = self._xmp(stem_of(name))
        return found if found and self.is_described_by_stem(name) else []

    def is_described_by_stem(self, name: str) -> bool:
        """`a.jpg.xmp` is not for `a.jpg.png`. Beside a RAW, `a.xmp` is for it and its JPEG."""
        stem = stem_of(name)
        if stem == name or folded(stem) in map(folded, self._media.get(folded(stem_of(stem)), ())):
            return False
        return is_raw(name) or is_camera_still(name) or not self._has_raw(name)

    def sidecars_of(self, name: str, *, is_companion: bool = False) -> list[Sidecar]:
        """A RAW that is the companion of a JPEG is one more of that picture's sidecars."""
        if is_companion:
            own = [each._replace(is_the_raws=True) for each in self.sidecars_of(name)]
            return [*own, Sidecar(name, "raw")]
        if not self._sidecars:
            return []
        found = [Sidecar(each, "own") for each in self.xmp_by_name(name)[:1]]
        for each in self.xmp_by_stem(name)[:1]:
            found.append(Sidecar(each, "shared", is_the_raws=self._has_raw(name)))
        return found + (self._takeout_of(folded(name)) if self._takeout else [])

    def _has_raw(self, name: str) -> bool:
        return not is_raw(name) and any(map(is_raw, self.sharing_stem(name)))

    def _xmp(self, base: str) -> list[str]:
        """In any case, its own first."""
        found = self._sidecars.get(folded(f"{base}.xmp"), ())
        return sorted(found, key=lambda each: not each.startswith(base))

    def _takeout_of(self, name: str) -> list[Sidecar]:
        stem = stem_of(name)
        for original, number in takeout.originals_of(stem):
            whole, start = original + name[len(stem) :], original.rfind("/") + 1
            for base in (whole, original):
                if names := [each for n, each in self._takeout.get(base, ()) if n == number]:
                    return [Sidecar(names[-1], "takeout")]
            # `a(1).json` may also be that of `a(1).jpg`, which the next original finds.
            cut = [
                Sidecar(each, "takeout", original[start:])
                for end in range(len(whole) - 1, start + takeout.SHORTEST_CUT - 1, -1)
                for n, each in self._takeout.get(whole[:end], ())
                if n == number or not number
            ]
            if cut:
                return cut
        return []
