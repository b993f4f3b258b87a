"""Which collection wrote what, noted in the sidecar so that it travels with it.

Each item of likethese:Written is a writer, a kind and a value, as in `3fa9c2d17b04 tag harbour`.
"""

from collections.abc import Iterable

from core.exports.packet import Packet
from core.xmp import named

WRITTEN = named("likethese:Written")


class Authorship:
    """What a packet notes, as one writer sees it."""

    def __init__(self, packet: Packet, writer: str) -> None:
        self._packet = packet
        self._writer = writer

    def own(self, *kinds: str) -> list[str]:
        return [value for writer, value in self._of(kinds) if writer == self._writer]

    def others(self, *kinds: str) -> list[str]:
        return [value for writer, value in self._of(kinds) if writer != self._writer]

    def set(self, kind: str, values: Iterable[str]) -> None:
        start = f"{self._writer} {kind} "
        kept = [each for each in self._items() if not each.startswith(start)]
        self._packet.set_or_remove(WRITTEN, kept + [start + each for each in values])

    def _items(self) -> list[str]:
        return self._packet.values(WRITTEN) or []

    def _of(self, kinds: tuple[str, ...]) -> list[tuple[str, str]]:
        items = (each.split(" ", 2) for each in self._items())
        return [(each[0], each[2]) for each in items if each[2:] and each[1] in kinds]
