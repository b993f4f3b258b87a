"""Tags and concepts as the keywords of a sidecar.

Lightroom reads dc:subject and lr:hierarchicalSubject. digiKam and Immich read only the first list
that they find of digiKam:TagsList and lr:hierarchicalSubject, and a sidecar's list hides the
original's. So each list that is written has to be complete.

A list that a sidecar already has gains only what is new from here: what it lacks may have been
removed from it on purpose.

A concept lies under the keyword `likethese`, so that it is not read back as a tag.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from core.exports.authorship import Authorship
from core.exports.packet import Packet, xml_text
from core.xmp import CONCEPTS as ROOT
from core.xmp import Name, named

_FLAT, _LIGHTROOM, _DIGIKAM = _LISTS = tuple(
    map(named, ("dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"))
)
_CONCEPT_LISTS = {"confirmed": named("likethese:Confirmed"), "guessed": named("likethese:Guessed")}
# By the name alone, since every maker of drones and phones has a namespace of its own.
_PLACE = re.compile(
    r"gps|latitude|longt?itude|altitude|^geo|location|locality"
    r"|^(city|state|provincestate|country(code|name)?|coverage|lat|lon|long)$",
    re.IGNORECASE,
)
_NO_PLACE = ("GPSVersionID", "SubjectLocation")  # Cameras write these anywhere.

Levels = tuple[str, ...]
"""A keyword after its parents."""


class Labels(NamedTuple):
    tags: Sequence[str]
    concepts: Sequence[str]
    confirmed: Sequence[str] = ()
    """Those of the concepts that a person judged."""
    removed: Collection[str] = ()
    """Case folded: the keywords that a person took away."""


class Lists(NamedTuple):
    """Keywords as they are written. None is a list that is not there."""

    flat: list[str] | None = None
    lightroom: list[str] | None = None
    digikam: list[str] | None = None

    @classmethod
    def of(cls, packet: Packet) -> "Lists":
        return cls(*map(packet.values, _LISTS))

    @classmethod
    def joined(cls, several: Iterable["Lists"]) -> "Lists":
        alike = zip(cls(), *several, strict=True)
        return cls(*([*dict.fromkeys(chain(*filter(None, each)))] or None for each in alike))

    def write_to(self, packet: Packet) -> None:
        for name, values in zip(_LISTS, self, strict=True):
            packet.set_values(name, values or [])

    def without(self, removed: Collection[str]) -> "Lists":
        """`removed` is case folded. A parent stays above the keywords that are left."""

        def kept(held: list[str] | None, separator: str) -> list[str] | None:
            def is_removed(word: str) -> bool:
                return word in removed or word.rpartition(separator)[2] in removed

            return held and [each for each in held if not is_removed(_plain(each).casefold())]

        return Lists(*map(kept, self, "||/"))


class Merge:
    """Of a picture's labels into a packet, which hides the keywords `embedded` in the original.

    A writer withdraws only what it wrote and no other writer claims. What another program has taken
    out of that stays out, unless it is asked to `rewrite`.
    """

    def __init__(
        self, packet: Packet, labels: Labels, embedded: Lists, writer: str, *, rewrite: bool = False
    ) -> None:
        self._packet, self._own = packet, Lists.of(packet)
        self._authorship = authorship = Authorship(packet, writer)
        pairs = zip(self._own, embedded, strict=True)
        self._shown = Lists(*(hidden if own is None else own for own, hidden in pairs))
        flat, lightroom, digikam = (list(map(_plain, each or [])) for each in self._shown)
        tags, concepts, confirmed = ([*filter(None, map(_plain, each))] for each in labels[:3])

        # Another spelling takes the place of the one that was written.
        replaced = {_plain(each).casefold() for each in (*labels.removed, *tags)}
        kept = [
            each
            for each in authorship.own("tag")
            if each in tags or each.casefold() not in replaced
        ]
        gone_tags = set(authorship.own("tag")).difference(kept, authorship.others("tag"))
        gone = set(authorship.own(*_CONCEPT_LISTS)).difference(
            concepts, authorship.others(*_CONCEPT_LISTS)
        )
        self._gone = gone_tags | {f"{ROOT}|{each}" for each in gone}
        self._gone_for_digikam = {each.replace("|", "/") for each in gone_tags}
        self._gone_for_digikam |= {f"{ROOT}/{each}" for each in gone}

        earlier = dict.fromkeys(_under_root(lightroom, "|") + _under_root(digikam, "/"))
        known = set() if rewrite else {*earlier, *authorship.own(*_CONCEPT_LISTS)}
        self._new_concepts = [each for each in concepts if each not in known]
        self._concepts = [each for each in earlier if each not in gone] + self._new_concepts

        trees = _trees(
            flat,
            [each for each in lightroom if each not in self._gone],
            [each for each in digikam if each not in self._gone_for_digikam],
        )
        placed = {*chain(*trees), *(separator.join(tree) for tree in trees for separator in "|/")}
        # Lightroom lists a keyword's parents too, and so ours.
        ours = {*gone_tags, *map(_leaf, gone_tags), *gone, *earlier, *(earlier and [ROOT])}
        self._loose = [each for each in flat if each not in ours and each not in placed]
        there = {each.casefold() for each in (*placed, *self._loose, *kept)}
        again = set(kept if rewrite else ())
        self._new_tags = [each for each in tags if each.casefold() not in there or each in again]
        self._trees = trees + [tuple(each.split("|")) for each in self._loose]
        staying = {*self._new_tags, *self._concepts, *(self._concepts and [ROOT])}
        self._withdrawn = ours - placed - staying
        self._authored = {
            "tag": kept
            + self._new_tags
            + [each for each in authorship.others("tag") if each in tags],
            "confirmed": [each for each in concepts if each in confirmed],
            "guessed": [each for each in concepts if each not in confirmed],
        }

    @property
    def has_news(self) -> bool:
        """False if the packet and the original already say it all."""
        authored = (
            set(now) != set(self._authorship.own(kind)) for kind, now in self._authored.items()
        )
        return bool(self._new_tags or self._new_concepts) or any(authored)

    def apply(self) -> None:
        packet, shown = self._packet, self._shown
        new = [tuple(each.split("|")) for each in self._new_tags]
        whole = self._trees + new + [(ROOT, each) for each in self._concepts]
        new += [(ROOT, each) for each in self._new_concepts]
        # Immich would not see a loose word behind Lightroom's list.
        loose = [(each,) for each in self._loose]
        flat, lightroom, digikam = (
            whole if own is None else added
            for own, added in zip(self._own, (new, loose + new, new), strict=True)
        )
        words = [*self._new_tags, *(tree[-1] for tree in flat)]
        packet.set_values(_FLAT, _merged(shown.flat, words, self._withdrawn))
        packet.set_values(
            _LIGHTROOM, _merged(shown.lightroom, map("|".join, lightroom), self._gone)
        )
        if shown.digikam is not None:
            paths = _merged(shown.digikam, map("/".join, digikam), self._gone_for_digikam)
            packet.set_values(_DIGIKAM, paths, "Seq")
        self._note_authorship()

    def _note_authorship(self) -> None:
        authorship, written = self._authorship, set[str]()
        authored = {*authorship.own(*_CONCEPT_LISTS), *authorship.others(*_CONCEPT_LISTS)}
        authored.update(*(self._authored[kind] for kind in _CONCEPT_LISTS))
        for kind, values in self._authored.items():
            authorship.set(kind, dict.fromkeys(values))
        for kind, name in _CONCEPT_LISTS.items():
            foreign = [each for each in self._packet.values(name) or [] if each not in authored]
            stated = dict.fromkeys(foreign + authorship.others(kind) + authorship.own(kind))
            self._packet.set_or_remove(name, [each for each in stated if each not in written])
            written.update(stated)


def lists_keywords(name: Name) -> bool:
    return any(map(name.means, (*_LISTS, *_CONCEPT_LISTS.values())))


def remove_place(packet: Packet) -> bool:
    """Coordinates and the names of places. Returns whether it had any."""
    return packet.remove(
        lambda name: name.local not in _NO_PLACE and bool(_PLACE.search(name.local))
    )


def _plain(word: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\t\n]", " ", xml_text(word))).strip()


def _leaf(tag: str) -> str:
    return tag.rpartition("|")[2]


def _under_root(paths: list[str], separator: str) -> list[str]:
    return [
        each.removeprefix(ROOT + separator) for each in paths if each.startswith(ROOT + separator)
    ]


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
