"""The facts of one source, and how those of several make one."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, time
from typing import Any

from core.text import decode_field

MOST_KEYWORDS = 200  # Which leaves a picture room for tags of the user's own.
LONGEST_KEYWORD = 256
LONGEST_CAPTION = 4_000
_MOST_LISTED_LETTERS = 3 * MOST_KEYWORDS * LONGEST_KEYWORD

Place = tuple[float, float]
"""Degrees north and east."""

_DATES = ("taken_at", "utc_at", "gps_at")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufeff]")
# What cameras and programs write where nobody has written a caption.
_PLACEHOLDER = re.compile(
    r"""(?-i:[A-Z ]*DIGITAL\ (STILL\ )?CAMERA) | (\w+\ )?digital\ camera | sony\ dsc
    | <?(digimax|samsung|kenox|vluu)\b.*>
    | samsung(\ csc|\ camera\ pictures)? | lead\ technologies.* | created\ with\ (the\ )?gimp
    | exif_jpeg_\w+ | dcim[\\/].* | \d{3}(gopro|media)\b.* | my\ beautiful\ picture
    | default | untitled | <untitled> | camera | picture | image\ ?description | binary\ comment
    | cof | dav | sdr | hdr | hdrpl | mde | nor | rbt | rhdr | rpt | ptr | fbt | btf | bty | oznor
    | ozedf | edf | smart | smacap_\w+ | \{"shape":.* | imagej=.* | <\?xml.* | \W*""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Facts:
    keywords: tuple[str, ...] = ()
    caption: str | None = None
    title: str | None = None
    rating: int | None = None
    """0 says that it is unrated, and so overrules a later source."""
    place: Place | None = None
    camera: str | None = None
    taken_at: datetime | None = None
    utc_at: datetime | None = None
    """When a video was taken, in UTC."""
    gps_at: datetime | None = None
    """When the place was found, in UTC. That can be long before the picture was taken."""
    orientation: int | None = field(default=None, compare=False)
    """As in EXIF. A sidecar's stands in for the file's own."""
    raw_orientation: int | None = field(default=None, compare=False)
    """The same, in a sidecar that describes the RAW beside this picture."""
    lists: dict[str, list[str]] | None = field(default=None, compare=False)
    """A sidecar's keywords as they are written, in whichever of the lists `flat`, `lightroom` and
    `digikam` it has."""

    def as_json(self) -> dict[str, Any]:
        stated = vars(self) | {name: at.isoformat() for name in _DATES if (at := vars(self)[name])}
        return {name: value for name, value in stated.items() if value not in (None, ())}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Facts":
        readers: dict[str, Any] = {
            "keywords": tuple,
            "place": tuple,
            **dict.fromkeys(_DATES, datetime.fromisoformat),
        }
        return cls(**{k: readers[k](v) if k in readers else v for k, v in stored.items()})


_SINGLE = [field.name for field in fields(Facts) if field.name != "keywords"]


def merged(sources: Iterable[Facts]) -> Facts:
    """The keywords of all, and each other fact from the first that has it."""
    found: dict[str, Any] = {}
    keywords: dict[str, str] = {}
    for source in sources:
        for keyword in source.keywords:
            keywords.setdefault(keyword.casefold(), keyword)
        for name in _SINGLE:
            if found.get(name) is None:
                found[name] = getattr(source, name)
        if source.taken_at and found["taken_at"] == datetime.combine(source.taken_at, time.min):
            found["taken_at"] = source.taken_at  # The earlier source knew only the day.
    return Facts(tuple(keywords.values()), **found)


def within_limits(facts: Facts) -> tuple[Facts, str | None]:
    """With a warning if keywords were left out."""
    kept = tuple(each for each in facts.keywords if len(each) <= LONGEST_KEYWORD)[:MOST_KEYWORDS]
    warning = (
        f"{len(facts.keywords) - len(kept):,} of {len(facts.keywords):,} keywords were left out; "
        f"the limit is {MOST_KEYWORDS}, of up to {LONGEST_KEYWORD} characters"
    )
    if len(str(facts.lists)) > _MOST_LISTED_LETTERS:
        facts = replace(facts, lists=None)
    return replace(facts, keywords=kept), warning if kept != facts.keywords else None


def text_of(value: object) -> str:
    if isinstance(value, bytes):
        value = decode_field(value.partition(b"\0")[0])
    if not isinstance(value, str):
        return ""
    return unicodedata.normalize("NFC", _CONTROLS.sub("", value.partition("\0")[0])).strip()


def windows_text(value: object) -> str:
    with suppress(TypeError, ValueError):
        if isinstance(value, bytes | tuple):
            return bytes(value).decode("utf-16-le", "ignore")
    return ""


def keywords_of(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(filter(None, (" ".join(text_of(each).split()) for each in values)))


def caption_of(*values: object) -> str | None:
    """The first that a person wrote."""
    texts = (text_of(value)[:LONGEST_CAPTION].rstrip() for value in values)
    return next((text for text in texts if text and not _is_placeholder(text)), None)


def _is_placeholder(text: str) -> bool:
    return text.isascii() and bool(_PLACEHOLDER.fullmatch(text))  # Emoji make a caption.


def rating_of(stars: Any, percent: Any = None) -> int | None:
    """Windows counts 1, 25, 50, 75 and 99 percent."""
    if -1 <= (number := _number(stars)) <= 5:
        return round(number)
    if 0 < (number := _number(percent)) <= 100:
        return round(number / 25) + 1
    return None


def orientation_from(value: Any) -> int | None:
    return int(number) if (number := _number(value)) in range(1, 9) else None


def place_of(latitude: Any, longitude: Any) -> Place | None:
    """A receiver without a fix writes zeros."""
    north, east = _number(latitude), _number(longitude)
    is_sound = abs(north) <= 90 and abs(east) <= 180 and (north or east)
    return (round(north, 7), round(east, 7)) if is_sound else None


def degrees(parts: Iterable[Any], side: str) -> float:
    """From degrees, minutes and seconds, and N, S, E or W."""
    first, *rest = [*map(_number, parts)] or [_number(None)]
    # Some receivers write unused seconds as 0/0.
    size = abs(first) + sum(part / 60**at for at, part in enumerate(rest[:2], 1) if part > 0)
    return -size if first < 0 or side.upper().startswith(("S", "W")) else size


def camera_of(make: object, model: object) -> str | None:
    maker, name = text_of(make), text_of(model)
    repeats = maker and maker.split()[0].casefold() in name.casefold()
    return (name if repeats else f"{maker} {name}".strip())[:LONGEST_KEYWORD] or None


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ArithmeticError):
        return float("nan")
