"""What a person said in a session, as against what its classifier guesses."""

from typing import Any, NamedTuple

from app.search.positions import Position
from app.storage import concepts
from app.storage.database import Connection


class Marks(NamedTuple):
    right: dict[int, list[Position]]
    """Each with the boxes that were drawn on it, if any."""
    wrong: set[int]

    @classmethod
    def of(cls, connection: Connection, session_id: int, up_to: int | None = None) -> "Marks":
        """A right crop counts, unless the whole is wrong. A wrong one judges only itself."""
        marks = concepts.present_marks(connection, session_id)
        marks = [mark for mark in marks if up_to is None or mark.image_id <= up_to]
        wrong = {mark.image_id for mark in marks if mark.is_whole and not mark.positive}
        right: dict[int, list[Position]] = {}
        for mark in marks:
            if mark.positive and mark.image_id not in wrong:
                drawn = right.setdefault(mark.image_id, [])
                if mark.box and (position := Position(tuple(mark.box), mark.time)) not in drawn:
                    drawn.append(position)
        return cls(right, wrong)

    def added_to(self, image_id: int, match: dict[str, Any]) -> dict[str, Any]:
        """The box that was drawn last takes the place of the guessed one."""
        drawn = self.right.get(image_id)
        where = drawn[-1]._asdict() if drawn else {}
        certainty = {} if drawn is None else {"probability": 1.0}
        confirmed = {"confirmed": drawn is not None, "box_confirmed": bool(drawn)}
        return match | where | certainty | confirmed
