"""What a set of labels says of one picture, in whichever format it came."""

import math
import posixpath
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from core.decoding.exif import Box

Polygons = Sequence[Sequence[tuple[float, float]]]


class Annotation(NamedTuple):
    label: str
    box: Box | None = None
    """Without one, it labels the whole picture."""
    polygons: Polygons = ()
    confirmed: bool = True
    """False for a model's guess."""
    box_confirmed: bool = True
    crowd: bool = False
    difficult: bool = False
    time: float | None = None


@dataclass
class Annotated:
    name: str
    """Its path, name or external id, as the labels write it."""
    folder: str = ""
    """Of the file that labels it, within the set."""
    annotations: list[Annotation] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)
    """The classes that it is said not to show."""
    exhaustive: bool = True
    """Whether it shows none of the set's other classes."""
    unfinished: set[str] = field(default_factory=set)
    """The classes of which some objects may lack a box."""
    in_pixels: bool = False
    """Otherwise boxes and polygons are fractions."""
    size: tuple[float, float] | None = None
    """The width and height that the labels state."""
    split: str | None = None
    exported: bool = False
    """Whether likethese wrote it, so that it lists every concept that the picture had."""
    original: str | None = None
    """What the picture that it was exported from is called."""
    sha256: str | None = None
    """Likewise."""

    def __post_init__(self) -> None:
        self.name = as_posix(self.name)


def as_posix(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/"))


def stem_of(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def numbers(written: Iterable[Any]) -> list[float]:
    """With a decimal point or a decimal comma. Raises ValueError."""
    found = []
    for each in written:
        try:
            found.append(float(each.replace(",", ".") if isinstance(each, str) else each))
        except (OverflowError, TypeError, ValueError):
            found.append(math.nan)
        if not math.isfinite(found[-1]):
            raise ValueError(f"{str(each or '')[:40]!r} is not a number")
    return found


def size_of(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that do not know it write 0."""
    across, down = numbers([width or 0, height or 0])
    return (across, down) if across > 0 and down > 0 else None


def points(flat: Sequence[float]) -> list[tuple[float, float]]:
    return list(zip(flat[::2], flat[1::2], strict=False))


def bounds(polygons: Polygons) -> Box:
    across, down = zip(*(point for part in polygons for point in part), strict=True)
    return min(across), min(down), max(across), max(down)
