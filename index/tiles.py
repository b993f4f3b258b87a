"""Which codes a kernel takes at once, and which it asks memory for meanwhile.

The addresses of a stretch's codes are cut into four streams, and a tile takes its codes from each
in turn. One core reads four distant streams about a sixth faster than one.

    addresses | 0 4 8 c . . . . | 1 5 9 d . . . . | 2 6 a e . . . . | 3 7 b f . . . . |
              ^ tile            ^ tile + gap
"""

from typing import Any

from index.machine import I64, load, request

STREAMS = 4
AHEAD = 16  # Codes of one stream between a prefetch and its use.


def address(builder: Any, tile: Any, gap: Any, row: int, ahead: int = 0) -> Any:
    """The address of one of the tile's codes."""
    stream = builder.add(tile, builder.mul(gap, I64(row % STREAMS)))
    return load(builder, stream, I64, 8 * (row // STREAMS + ahead))


def request_ahead(builder: Any, tile: Any, gap: Any, row: int, offset: Any) -> None:
    """Spread between the sums, prefetches keep memory busy; in bursts they stall the core."""
    request(builder, address(builder, tile, gap, row, AHEAD), offset)
