"""What a sidecar only repeats of its original follows the original, until someone edits it."""

from collections.abc import Callable, Collection
from dataclasses import replace

from core.exports import fact_properties
from core.exports.keywords import Lists
from core.exports.packet import Packet
from core.facts.values import Facts
from core.facts.xmp import REPEATABLE, Xmp, repeat_digest
from core.xmp import named

_REPEATED = named("likethese:Repeated")
_KEYWORD = "keyword "


def write_current(packet: Packet, now: Facts, inside: Facts, *, dated: bool) -> None:
    """A new sidecar outranks every other source, so it has to say what is in force.

    Unless `dated`, it gains no date: that would hide the original's time zone.
    """
    said = _said(packet)
    for fact in _stated(said, dated=dated):
        _update(packet, fact, said, now, inside)


def note_repeats(packet: Packet, inside: Facts) -> None:
    digests = [repeat_digest(fact, inside) for fact in REPEATABLE]
    packet.set_values(_REPEATED, digests + [_KEYWORD + each.casefold() for each in inside.keywords])


def follow_original(
    packet: Packet,
    now: Facts,
    chosen: Collection[str],
    removed: Collection[str],
    inside: Callable[[], Facts],
) -> None:
    """`removed` are the keywords that a person took away, case folded."""
    if not (digests := set(packet.values(_REPEATED) or ())):
        return
    said = _said(packet)
    for fact in _stated(said, dated=False):
        is_repeat = fact not in chosen and repeat_digest(fact, said) in digests
        if is_repeat and _shown(said, fact) != getattr(now, fact):
            _update(packet, fact, said, now, inside())
            digests = digests - {repeat_digest(fact, said)} | {repeat_digest(fact, inside())}
    if gone := {each for each in removed if _KEYWORD + each in digests}:
        gone.difference_update(each.casefold() for each in inside().keywords)
        Lists.of(packet).without(gone).write_to(packet)
        digests.difference_update(_KEYWORD + each for each in gone)
    packet.set_values(_REPEATED, sorted(digests))


def _said(packet: Packet) -> Facts:
    xmp = Xmp()
    xmp.add(bytes(packet))
    return xmp.facts()


def _stated(said: Facts, *, dated: bool) -> list[str]:
    return ["caption", "rating", *["taken_at"] * bool(dated or said.taken_at)]


def _shown(facts: Facts, fact: str) -> object:
    return getattr(replace(facts, caption=facts.caption or facts.title), fact) or None


def _update(packet: Packet, fact: str, said: Facts, now: Facts, inside: Facts) -> None:
    source = now if getattr(now, fact) else inside
    if _shown(source, fact) != _shown(said, fact):
        fact_properties.write_fact(packet, fact, source)
