"""A picture's caption, rating, date and place as properties of a sidecar."""

import hashlib
from collections.abc import Callable, Collection
from datetime import datetime

from core.exports.authorship import Authorship
from core.exports.packet import Packet, xml_text
from core.facts.values import Facts, Place
from core.xmp import named

# As Immich writes them. Other programs read the first.
_PROPERTIES = {
    "caption": ("dc:description", "tiff:ImageDescription"),
    "rating": ("xmp:Rating",),
    "taken_at": ("exif:DateTimeOriginal", "photoshop:DateCreated"),
}
FACTS = frozenset(_PROPERTIES)
# What overrules the original's. No date does.
_CLEARED = {"caption": "", "rating": "0"}


def write_fact(packet: Packet, fact: str, source: Facts) -> None:
    """What the source lacks is taken out."""
    _write(packet, fact, _text(source, fact))


def write_place(packet: Packet, place: Place) -> None:
    for degrees, name, sides in zip(place, ("Latitude", "Longitude"), ("NS", "EW"), strict=True):
        whole, minutes = divmod(round(abs(degrees) * 60, 7), 60)
        packet.set_text(named(f"exif:GPS{name}"), f"{whole:.0f},{minutes:.7f}{sides[degrees < 0]}")


def write_choices(
    packet: Packet,
    authorship: Authorship,
    now: Facts,
    chosen: Collection[str],
    inside: Callable[[], Facts],
) -> None:
    """Each choice is written once, so that a later edit in another program stays.

    One that the user has undone gives way to what is `inside` the original.
    """
    for fact, (first, *_) in _PROPERTIES.items():
        written = authorship.own(fact)
        if fact in chosen:
            text = _text(now, fact) or _CLEARED.get(fact)
            if written != [_digest(text)]:
                _write(packet, fact, text)
                authorship.set(fact, [_digest(text)])
        elif written:
            is_ours = written == [_digest(packet.text(named(first)))]
            if is_ours and written[0] not in authorship.others(fact):
                write_fact(packet, fact, inside())
            authorship.set(fact, [])


def _text(source: Facts, fact: str) -> str | None:
    value = getattr(source, fact)
    if value is None:
        return None
    return value.isoformat() if isinstance(value, datetime) else xml_text(str(value))


def _write(packet: Packet, fact: str, text: str | None) -> None:
    for name in map(named, _PROPERTIES[fact]):
        packet.set_text(name, text)


def _digest(text: str | None) -> str:
    return hashlib.sha256((text or "").strip().encode()).hexdigest()[:12]
