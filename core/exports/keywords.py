"""Tags and concepts as the keywords of a sidecar.

Lightroom reads dc:subject and lr:hierarchicalSubject. digiKam and Immich read only the first list
that they find of digiKam:TagsList and lr:hierarchicalSubject, and a sidecar's list hides the
original's. So each list that is written has to be complete.

A concept lies under the keyword `likethese`, which is how a later run knows what it may withdraw.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from core.exports.packet import Name, Packet
from core.facts.xmp import CONCEPTS as ROOT

_FLAT = Name("http://purl.org/dc/elements/1.1/", "subject", "dc")
_LIGHTROOM = Name("http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject", "lr")
_DIGIKAM = Name("http://www.digikam.org/ns/1.0/", "TagsList", "digiKam")
_CONFIRMED = Name("urn:likethese:xmp:1/", "Confirmed", ROOT)
_GUESSED = _CONFIRMED._replace(local="Guessed")
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
# By the name alone, since every maker of drones and phones has a namespace of its own.
_PLACE = re.compile(
    r"gps|latitude|longt?itude|altitude|^geo|location|locality"
    r"|^(city|state|provincestate|country(code|name)?|coverage|lat|lon|long)$",
    re.IGNORECASE,
)

Levels = tuple[str, ...]
"""A keyword after its parents."""


class Labels(NamedTuple):
    tags: Sequence[str]
    concepts: Sequence[str]
    confirmed: Sequence[str] = ()
    """Those of the concepts that a person judged."""


class Lists(NamedTuple):
    """Keywords as they are written. None is a list that is not there."""

    flat: list[str] | None = None
    lightroom: list[str] | None = None
    digikam: list[str] | None = None

    @classmethod
    def of(cls, packet: Packet) -> "Lists":
        return cls(*map(packet.values, (_FLAT, _LIGHTROOM, _DIGIKAM)))

    def without(self, removed: Collection[str]) -> "Lists":
        """`removed` is case folded. A parent stays above the keywords that are left."""

        def kept(held: list[str] | None, mark: str) -> list[str] | None:
            def is_removed(word: str) -> bool:
                return word in removed or word.rpartition(mark)[2] in removed

            return held and [each for each in held if not is_removed(_plain(each).casefold())]

        return Lists(*map(kept, self, "||/"))


class Merge:
    """Of a picture's labels into a packet, which hides the keywords `embedded` in the original."""

    def __init__(self, packet: Packet, labels: Labels, embedded: Lists) -> None:
        self._packet = packet
        pairs = zip(Lists.of(packet), embedded, strict=True)
        self._shown = Lists(*(hidden if own is None else own for own, hidden in pairs))
        flat, lightroom, digikam = (list(map(_plain, each or [])) for each in self._shown)
        tags, self._concepts, confirmed = ([*filter(None, map(_plain, each))] for each in labels)
        guessed = [each for each in self._concepts if each not in confirmed]
        self._standing = {_CONFIRMED: confirmed, _GUESSED: guessed}

        self._earlier = {*_under_root(lightroom, "|"), *_under_root(digikam, "/")}
        # Lightroom lists a keyword's parents too, and so ours.
        ours = self._earlier and self._earlier | {ROOT}
        trees = _trees(flat, lightroom, digikam)
        placed = {*chain(*trees), *(mark.join(tree) for tree in trees for mark in "|/")}
        loose = [each for each in flat if each not in ours and each not in placed]
        self._new_tags = [each for each in tags if each not in placed and each not in loose]
        self._trees = trees + [tuple(each.split("|")) for each in loose + self._new_tags]
        self._withdrawn = ours - placed - {*tags, *self._concepts, *(self._concepts and [ROOT])}

    @property
    def has_news(self) -> bool:
        """False if the packet and the original already say it all."""
        said = ((self._packet.values(name) or [], now) for name, now in self._standing.items())
        return (
            bool(self._new_tags)
            or self._earlier != set(self._concepts)
            or any(set(before) != set(now) for before, now in said)
        )

    def apply(self) -> None:
        packet, shown = self._packet, self._shown
        words = [*self._new_tags, *(tree[-1] for tree in self._trees), *self._concepts]
        packet.set_values(_FLAT, _merged(shown.flat, words, self._withdrawn))
        trees = self._trees + [(ROOT, each) for each in self._concepts]
        for name, held, mark, array in (
            (_LIGHTROOM, shown.lightroom or [], "|", "Bag"),
            (_DIGIKAM, shown.digikam, "/", "Seq"),
        ):
            if held is not None:
                gone = {f"{ROOT}{mark}{each}" for each in self._earlier.difference(self._concepts)}
                packet.set_values(name, _merged(held, map(mark.join, trees), gone), array)
        for name, concepts in self._standing.items():
            if concepts:
                packet.set_values(name, concepts)
            else:
                packet.remove(name.means)


def remove_place(packet: Packet) -> bool:
    """Coordinates and the names of places. Returns whether it had any."""
    return packet.remove(lambda name: bool(_PLACE.search(name.local)))


def _plain(word: str) -> str:
    return unicodedata.normalize("NFC", _NOT_IN_XML.sub(" ", word)).strip()


def _under_root(paths: list[str], mark: str) -> list[str]:
    return [each.removeprefix(ROOT + mark) for each in paths if each.startswith(ROOT + mark)]


def _trees(flat: list[str], lightroom: list[str], digikam: list[str]) -> list[Levels]:
    """The user's own. digiKam's way of writing cannot tell AC/DC from DC under AC."""
    trees = [tuple(each.split("|")) for each in lightroom if not each.startswith(f"{ROOT}|")]
    known = set(map("/".join, trees))
    others = (each for each in digikam if each not in known and not each.startswith(f"{ROOT}/"))
    return trees + [(each,) if each in flat else tuple(each.split("/")) for each in others]


def _merged(held: list[str] | None, added: Iterable[str], removed: set[str]) -> list[str]:
    """What is held keeps its spelling."""
    kept = [each for each in held or [] if _plain(each) not in removed]
    there = {"", *map(_plain, kept)}
    return kept + [each for each in dict.fromkeys(map(_plain, added)) if each not in there]
