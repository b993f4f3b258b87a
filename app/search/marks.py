"""What a person said in a session, as against what its classifier guesses."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.storage import concepts
from app.storage.database import Connection
from core.decoding.exif import Box


class Drawn(NamedTuple):
    box: Box
    time: float | None
    mark_id: int


@dataclass(frozen=True)
class Marks:
    right: dict[int, list[Drawn]] = field(default_factory=dict)
    """Each with the boxes that were drawn on it, if any."""
    wrong: set[int] = field(default_factory=set)
    rejected: dict[int, list[Drawn]] = field(default_factory=dict)
    """Boxes that were marked wrong. They judge only themselves."""
    finished: set[int] = field(default_factory=set)
    """Pictures whose boxes are all of their objects."""

    @classmethod
    def of(cls, connection: Connection, session_id: int, up_to: int | None = None) -> "Marks":
        """A right crop counts, unless the whole is wrong."""
        marks = concepts.present_marks(connection, session_id)
        marks = [mark for mark in marks if up_to is None or mark.image_id <= up_to]
        found = cls(wrong={mark.image_id for mark in marks if mark.is_whole and not mark.positive})
        for mark in (mark for mark in marks if mark.image_id not in found.wrong):
            drawn = (found.right if mark.positive else found.rejected).setdefault(mark.image_id, [])
            if mark.box and (tuple(mark.box), mark.time) not in (each[:2] for each in drawn):
                drawn.append(Drawn(tuple(mark.box), mark.time, mark.id))
        boxed = (mark for mark in marks if found.right.get(mark.image_id))
        found.finished.update(mark.image_id for mark in boxed if mark.finished)
        return found

    def added_to(self, image_id: int, match: dict[str, Any]) -> dict[str, Any]:
        """The box that was drawn last takes the place of the guessed one."""
        drawn = self.right.get(image_id)
        where = {"box": drawn[-1].box, "time": drawn[-1].time} if drawn else {}
        certainty = {} if drawn is None else {"probability": 1.0}
        confirmed = {"confirmed": drawn is not None, "box_confirmed": bool(drawn)}
        return match | where | certainty | confirmed
