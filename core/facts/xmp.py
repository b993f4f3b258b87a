"""XMP, inside a file or beside it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from core.errors import InputError
from core.facts.dates import gps_date, stated_date
from core.facts.values import (
    Facts,
    camera_of,
    caption_of,
    degrees,
    keywords_of,
    orientation_from,
    place_of,
    rating_of,
    text_of,
)
from core.xmp import CONCEPTS, DEFAULT_LANGUAGE, NAMESPACES, Element, Name, as_utf8, parse

REPEATABLE = ("caption", "title", "rating", "taken_at")
"""A sidecar that is made here repeats these of its original, and says so in likethese:Repeated."""

# Writers differ on the final slash.
_PREFIXES = {space.rstrip("/"): prefix for prefix, space in NAMESPACES.items()} | {
    "http://ns.microsoft.com/photo/1.0": "MicrosoftPhoto",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29": "Iptc4xmpExt",
    "http://www.metadataworkinggroup.com/schemas/regions": "region",
    "http://ns.acdsee.com/regions": "region",
    "http://ns.microsoft.com/photo/1.2/t/Region#": "MPReg",
    "http://ns.iview-multimedia.com/mediapro/1.0": "mediapro",
    "http://ns.microsoft.com/expressionmedia/1.0": "mediapro",
}

_LISTS = {
    "flat": "dc:subject",
    "lightroom": "lr:hierarchicalSubject",
    "digikam": "digiKam:TagsList",
}

_PEOPLE = ("Iptc4xmpExt:PersonInImage", "mediapro:People")
_NAMES_IN_STRUCTURES = ("region:Name", "MPReg:PersonDisplayName", "Iptc4xmpExt:PersonName")
_NAMED_REGIONS = ("", "face", "pet")  # Others are a barcode, or where the camera focused.


class Xmp:
    def __init__(self) -> None:
        self._values: dict[str, list[str]] = defaultdict(list)
        self._keywords: tuple[str, ...] = ()
        self._people: list[str] = []
        self.guesses: set[str] = set()
        """Keywords that no person gave: exported concepts, and darktable's own."""

    def add(self, packet: bytes) -> None:
        """Raises InputError with the reason."""
        for description in _descriptions(packet):
            for name, values in _properties(description):
                self._values[name] += values
            self._people += _names_within(description)
        self._keywords, self.guesses = self._sorted_keywords()

    def facts(self) -> Facts:
        first = self._first
        dates = map(stated_date, map(first, ("exif:DateTimeOriginal", "photoshop:DateCreated")))
        listed = (person for name in _PEOPLE for person in self._values[name])
        return Facts(
            keywords=self._keywords + keywords_of([*listed, *self._people]),
            caption=caption_of(*self._values["dc:description"], first("tiff:ImageDescription")),
            title=caption_of(*self._values["dc:title"], first("photoshop:Headline")),
            rating=rating_of(first("xmp:Rating"), first("MicrosoftPhoto:Rating")),
            place=place_of(self._degrees("exif:GPSLatitude"), self._degrees("exif:GPSLongitude")),
            camera=camera_of(first("tiff:Make"), first("tiff:Model")),
            taken_at=next(filter(None, dates), None),
            gps_at=gps_date(first("exif:GPSTimeStamp") or first("exif:GPSDateTime")),
            orientation=orientation_from(first("tiff:Orientation")),
        )

    def as_sidecar(self) -> Facts:
        """Less what it only repeats, which would hide a later edit of the original."""
        facts, digests = self.facts(), self._values[f"{CONCEPTS}:Repeated"]
        held = {kind: self._values[name] for kind, name in _LISTS.items()}
        lists = {kind: list(keywords_of(values)) for kind, values in held.items() if values}
        repeated: dict[str, Any] = {
            k: None for k in REPEATABLE if repeat_digest(k, facts) in digests
        }
        return replace(facts, lists=lists or None, **repeated)

    def created(self) -> Facts:
        """When the file was made. Of a sidecar, that says nothing about the picture."""
        return Facts(taken_at=stated_date(self._first("xmp:CreateDate")))

    def _first(self, name: str) -> str:
        return text_of(next(iter(self._values[name]), ""))

    def _degrees(self, name: str) -> float:
        """`46,30.5N` is the standard; some write `46.508` and name the side apart."""
        text = self._first(name)
        side = text[-1:] if text[-1:].isalpha() else self._first(f"{name}Ref")
        return degrees(re.findall(r"-?\d+\.?\d*", text), side)

    def _sorted_keywords(self) -> tuple[tuple[str, ...], set[str]]:
        """Each level of a hierarchy is a keyword."""
        branches = [each.split("|") for each in self._values["lr:hierarchicalSubject"]]
        branches += [each.split("/") for each in self._values["digiKam:TagsList"]]
        flat = [each.split("|") for each in self._values["dc:subject"]]
        branches += [each for each in flat if len(each) > 1]
        concepts = [each for each in branches if _is_concept(each)]
        # A name may hold either separator.
        guesses = set(
            keywords_of(separator.join(each[1:]) for each in concepts for separator in "|/")
        )
        guesses |= {CONCEPTS} if concepts else set()
        # darktable files each picture under `darktable|format|nef` and the like.
        internal = [each for each in branches if each[0] == "darktable" and each[1:]]
        guesses.update(*internal)
        branches = [each for each in branches if each not in internal]
        plain = dict.fromkeys(keywords_of(each[0] for each in flat if len(each) == 1))
        levels = (
            level
            for each in branches
            if not _is_concept(each) and not (each[1:] and "|".join(each) in guesses)
            for level in (["/".join(each)] if "/".join(each) in plain else each)
        )
        real = keywords_of(levels)
        guesses.difference_update(real)
        return (*(each for each in plain if each not in guesses), *real), guesses


def repeat_digest(fact: str, facts: Facts) -> str:
    digest = hashlib.sha256(str(getattr(facts, fact)).encode()).hexdigest()
    return f"{fact} {digest[:12]}"


def _is_concept(branch: list[str]) -> bool:
    return len(branch) > 1 and branch[0] == CONCEPTS


def _descriptions(packet: bytes) -> list[Element]:
    try:
        root = parse(as_utf8(packet))
    except ValueError as error:
        raise InputError(f"it is not sound XML ({error})") from error
    graphs = [each for each in root.walk() if each.is_rdf("RDF")]
    if not (graphs or root.name.namespace == "adobe:ns:meta/"):
        raise InputError("it is not XMP")
    # Those further down describe other things, such as the files that went into this one.
    return [description for graph in graphs for description in graph.children]


def _names_within(description: Element) -> Iterator[str]:
    """Of the people whose faces are marked."""
    for structure in description.walk():
        fields = {name: values[0] for name, values in _properties(structure)}
        if fields.get("region:Type", "").strip().lower() in _NAMED_REGIONS:
            yield from (fields[name] for name in _NAMES_IN_STRUCTURES if name in fields)


def _properties(owner: Element) -> Iterator[tuple[str, list[str]]]:
    """Its attributes and elements, each with its values, the default language first."""
    for name, value in owner.attributes.items():
        yield _prefixed(name), [value]
    for child in owner.children:
        items = sorted(child.items() or [child], key=lambda i: i.language() != DEFAULT_LANGUAGE)
        yield _prefixed(child.name), [item.text for item in items]


def _prefixed(name: Name) -> str:
    return f"{_PREFIXES.get(name.namespace.rstrip('/'))}:{name.local}"
