"""A shard's snapshot. A client keeps it, since the shard may come back on any machine.

    a line of JSON: the heading | the snapshot of the shard's local index

The heading is known only once the snapshot is written, because writes go on meanwhile.
"""

import json
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, Self

from index.ray.source import Moment

PIECE_BYTES = 2**25
_HEADING_BYTES = 4096


class Heading(NamedTuple):
    shard: str
    floor: int
    """It holds every change up to this revision."""
    ceiling: Moment
    """It holds none after this."""

    @property
    def label(self) -> str:
        """The snapshot repeats this under its checksum. A damaged ceiling is in no history."""
        return f"{self.floor} {self.shard}"

    @classmethod
    def read(cls, file: BinaryIO) -> Self | None:
        try:
            shard, floor, (revision, stamp) = json.loads(file.readline(_HEADING_BYTES))
            return cls(str(shard), int(floor), Moment(int(revision), str(stamp)))
        except (ValueError, TypeError):
            return None

    def write(self, file: BinaryIO) -> None:
        file.write(json.dumps(self).encode() + b"\n")


def pieces(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(PIECE_BYTES), b"")
