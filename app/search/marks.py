"""What a person said in a session, as against what its classifier guesses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.storage import concepts
from app.storage.database import Connection
from core.decoding.exif import Box
from core.decoding.picture import WHOLE

_BOXES_LEARNED_FROM = 500


class Drawn(NamedTuple):
    box: Box
    time: float | None
    mark_id: int
    polygons: Sequence[Sequence[tuple[float, float]]] = ()
    """Only an imported label has its own."""
    crowd: bool = False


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
    def of(
        cls,
        connection: Connection,
        session_id: int,
        up_to: int | None = None,
        *,
        among: Sequence[int] | None = None,
    ) -> "Marks":
        """A right crop counts, unless the whole is wrong."""
        found, seen = cls(), set[tuple[int, bool, Box, float | None]]()
        for mark in concepts.present_marks(connection, session_id, among):
            mark_id, image_id, positive, is_whole, finished, box, time, polygons, crowd = mark
            if up_to is not None and image_id > up_to:
                continue
            if is_whole and not positive:
                found.wrong.add(image_id)
                continue
            drawn = (found.right if positive else found.rejected).setdefault(image_id, [])
            if box and (place := (image_id, positive, tuple(box), time)) not in seen:
                seen.add(place)
                drawn.append(Drawn(tuple(box), time, mark_id, polygons or (), crowd))
            if finished:
                found.finished.add(image_id)
        for image_id in found.wrong:
            found.right.pop(image_id, None)
            found.rejected.pop(image_id, None)
        found.finished.difference_update([i for i in found.finished if not found.right.get(i)])
        return found

    @classmethod
    def for_outlines(cls, connection: Connection, session_id: int, ids: Sequence[int]) -> "Marks":
        """Those on these pictures, and on the ones boxed last, from which outlines are learned."""
        boxed = concepts.last_boxed(connection, session_id, _BOXES_LEARNED_FROM)
        return cls.of(connection, session_id, among=list({*ids, *boxed}))

    def boxes(self, image_id: int) -> list[Drawn]:
        """A crop of all of a video's frame says when the thing shows, and not where.

        It is a box only in a video that was finished with no other.
        """
        crops = self.right.get(image_id, [])
        boxes = [each for each in crops if each.time is None or each.box != WHOLE]
        return boxes or (crops if image_id in self.finished else [])

    def added_to(self, image_id: int, match: dict[str, Any]) -> dict[str, Any]:
        """The box that was drawn last takes the place of the guessed one."""
        boxes, is_right = self.boxes(image_id), image_id in self.right
        crops = boxes or self.right.get(image_id)
        where = {"box": crops[-1].box, "time": crops[-1].time} if crops else {}
        certainty = {"probability": 1.0} if is_right else {}
        confirmed = {"confirmed": is_right, "box_confirmed": bool(boxes)}
        return match | where | certainty | confirmed
