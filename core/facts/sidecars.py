"""Which of the files in a folder describe which picture, and what they say."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import BinaryIO, Literal, NamedTuple

from core.errors import InputError
from core.facts import takeout
from core.facts.blocks import MOST_BYTES
from core.facts.embedded import read_embedded
from core.facts.record import Facts, merged
from core.facts.xmp import Xmp
from core.folders import RAW_SUFFIXES

Kind = Literal["own", "shared", "takeout", "raw"]
"""`a.jpg.xmp`, `a.xmp`, Google's JSON, or the RAW file that was shot with a JPEG."""

TWIN_SUFFIXES = (".heic", ".heif", ".hif", ".jpg", ".jpeg")
"""Of the stills that cameras write beside a RAW or a clip."""

_MOST_JSON_BYTES = 2**20  # Takeout's are a thousandth of it.


class Sidecar(NamedTuple):
    name: str
    kind: Kind
    stem: str | None = None
    """Where its name is cut short: how the title inside it must start."""
    is_the_raws: bool = False
    """It was written for the RAW beside the picture, whose pixels may lie otherwise."""


def is_sidecar(name: str) -> bool:
    return name.lower().endswith((".xmp", ".json"))


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


class Sidecars:
    """Those among these names, which may have folders before them."""

    def __init__(self, names: Collection[str]) -> None:
        self._xmp: dict[str, list[str]] = defaultdict(list)
        self._json: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._raws = {_split(folded(n))[0] for n in names if n.lower().endswith(RAW_SUFFIXES)}
        for name in sorted(filter(is_sidecar, names)):
            if (key := folded(name)).endswith(".xmp"):
                self._xmp[key.removesuffix(".xmp")].append(name)
            else:
                base, number = takeout.described_by(key)
                self._json[base].append((number, name))

    def of(self, picture: str) -> list[Sidecar]:
        if not (self._xmp or self._json):
            return []
        stem, suffix = _split(picture)
        found = []
        habits: tuple[tuple[Kind, str], ...] = (("own", picture), ("shared", stem))
        has_raw = suffix.lower() not in RAW_SUFFIXES and folded(stem) in self._raws
        is_foreign = has_raw and suffix.lower() not in TWIN_SUFFIXES
        for kind, base in habits if suffix and not is_foreign else habits[:1]:
            if names := self._xmp.get(folded(base)):
                # Where names differ only in case, each has its own.
                same_case = (name for name in names if name.startswith(stem))
                name = next(same_case, names[0])
                found.append(Sidecar(name, kind, is_the_raws=has_raw and kind == "shared"))
        return found + (self._takeout(folded(stem), folded(suffix)) if self._json else [])

    def _takeout(self, stem: str, suffix: str) -> list[Sidecar]:
        for original, number in takeout.originals_of(stem):
            whole, start = original + suffix, original.rfind("/") + 1
            for base in (whole, original):
                if names := [name for n, name in self._json.get(base, ()) if n == number]:
                    return [Sidecar(names[-1], "takeout")]
            # `a(1).json` may also be that of `a(1).jpg`, which the next original finds.
            cut = [
                Sidecar(name, "takeout", original[start:])
                for end in range(len(whole) - 1, start + takeout.SHORTEST_CUT - 1, -1)
                for n, name in self._json.get(whole[:end], ())
                if n == number or not number
            ]
            if cut:
                return cut
        return []


def _split(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if stem and "/" not in suffix else (name, "")


def read_sidecar(sidecar: Sidecar, file: BinaryIO) -> Facts | None:
    """None if it is about something else. Raises InputError with the reason."""
    if sidecar.kind == "raw":
        return read_embedded(file)
    file.seek(0)
    if sidecar.kind == "takeout":
        content = file.read(_MOST_JSON_BYTES + 1)
        is_small = len(content) <= _MOST_JSON_BYTES
        return takeout.read_takeout(content, sidecar.stem) if is_small else None
    if len(content := file.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise InputError(f"it is past the limit of {MOST_BYTES // 2**20} MiB")
    xmp = Xmp()
    xmp.add(content)
    said = merged([xmp.as_sidecar()])
    return (
        replace(said, orientation=None, raw_orientation=said.orientation)
        if sidecar.is_the_raws
        else said
    )
