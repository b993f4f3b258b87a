"""Which codes a kernel takes at once, and which it asks memory for meanwhile.

A stretch's codes are cut into four streams, and a tile takes its codes from each in turn: one core
reads four distant streams about a sixth faster than one. Kernels find codes through a list of
their offsets from a base.

    offsets | 0 4 8 c . . . . | 1 5 9 d . . . . | 2 6 a e . . . . | 3 7 b f . . . . |
            ^ entries         ^ entries + gap

For scattered codes the list names them all, and `entries` moves along it. For consecutive codes a
short list stays in the L1 cache, and the base moves instead.
"""

from typing import Any, NamedTuple

from index.kernels.intrinsics import I64, load, request

ROWS = 16  # Codes in a tile.
STREAMS = 4
AHEAD = 16  # Codes of one stream between a prefetch and its use.


class Tile(NamedTuple):
    base: Any
    entries: Any
    gap: Any

    def load(self, builder: Any, row: int, kind: Any, column: Any) -> Any:
        """A piece of one of the tile's codes."""
        return load(builder, builder.add(self.base, column), kind, self._offset(builder, row, 0))

    def request_ahead(self, builder: Any, row: int, column: Any) -> None:
        """Spread between the sums, prefetches keep memory busy; in bursts they stall the core."""
        request(builder, builder.add(self.base, column), self._offset(builder, row, AHEAD))

    def _offset(self, builder: Any, row: int, ahead: int) -> Any:
        stream = builder.add(self.entries, builder.mul(self.gap, I64(row % STREAMS)))
        return load(builder, stream, I64, 8 * (row // STREAMS + ahead))
