"""All that goes into one sidecar."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from core.exports import fact_properties, keywords, repeated_facts
from core.exports.authorship import Authorship
from core.exports.keywords import Labels, Lists, Merge
from core.exports.original_metadata import OriginalMetadata
from core.exports.packet import Packet
from core.facts.values import Facts, merged
from core.xmp import named


class Subject(NamedTuple):
    """What is known of a picture."""

    labels: Labels
    facts: Facts
    """Those in force."""
    chosen: Collection[str]
    """The names of the facts that the user set or cleared."""
    originals: Callable[[], Sequence[OriginalMetadata]]
    """Most of a library has nothing new, and its originals are then not read."""
    uploaded: Sequence[Lists] | None = None
    """For a picture that lies in no folder, the keywords of the sidecars that came with it."""
    orientation: int | None = None
    """What those said of it."""

    def inside(self) -> Facts:
        return merged(each.facts for each in self.originals())


class Writer(NamedTuple):
    name: str
    rewrite: bool = False
    """Whether to write again the keywords that other programs took out."""

    def updated(self, content: bytes | None, subject: Subject, *, always: bool) -> Packet | None:
        """None if there is nothing new to say, unless `always`."""
        packet = Packet(content or b"")
        before, is_new = bytes(packet), not (content or b"").strip()
        has_keywords = always or (
            self._merge(packet, subject, Lists()).has_news
            and self._merge(packet, subject, _hidden(subject)).has_news
        )
        if is_new and not (has_keywords or fact_properties.FACTS & set(subject.chosen)):
            return None
        if _is_bare(packet):
            _start(packet, subject)
        now, chosen = subject.facts, subject.chosen
        repeated_facts.follow_original(packet, now, chosen, subject.labels.removed, subject.inside)
        fact_properties.write_choices(
            packet, Authorship(packet, self.name), now, chosen, subject.inside
        )
        if has_keywords or is_new:
            self._merge(packet, subject, _hidden(subject)).apply()
        return packet if always or bytes(packet) != before else None

    def _merge(self, packet: Packet, subject: Subject, hidden: Lists) -> Merge:
        return Merge(packet, subject.labels, hidden, self.name, rewrite=self.rewrite)


def _start(packet: Packet, subject: Subject) -> None:
    for original in subject.originals():
        original.repeat_in(packet)
    repeated_facts.write_current(
        packet, subject.facts, subject.inside(), dated=subject.uploaded is not None
    )
    if subject.uploaded is None:
        repeated_facts.note_repeats(packet, subject.inside())
    if subject.orientation:
        packet.set_text(named("tiff:Orientation"), str(subject.orientation))


def _hidden(subject: Subject) -> Lists:
    """Repeating a keyword that a person removed would bring it back."""
    lists = [*(subject.uploaded or ()), *(each.keywords() for each in subject.originals())]
    return Lists.joined(lists).without(subject.labels.removed)


def _is_bare(packet: Packet) -> bool:
    """It is new, or is from a release that wrote nothing but keywords."""
    is_ours = b'x:xmptk="likethese"' in bytes(packet)
    return is_ours and all(map(keywords.lists_keywords, packet.names()))
