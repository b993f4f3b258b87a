"""Which marks teach, when a session has more than its classifier can be trained on."""

from typing import NamedTuple

import numpy as np

from app import limits
from app.storage import sessions
from app.storage.database import Connection
from app.storage.rows import MarkRow
from core.query.vectors import Ids

_LATEST = 200
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing.


class Chosen(NamedTuple):
    """Of the marks in force."""

    ids: list[int]
    """Of all of them, in order."""
    latest: list[MarkRow]
    teaching: list[MarkRow]
    right: bytes = b""
    """If some do not teach, the pictures that all of them judge right, as in `Question`."""
    wrong: bytes = b""
    counts: tuple[int, int] | None = None
    """If not all are among the latest, how many a person marked right, and how many wrong."""


def chosen_marks(connection: Connection, session_id: int) -> Chosen:
    latest = sessions.latest_marks(connection, session_id, limits.EXAMPLES + 1)
    if len(latest) <= limits.EXAMPLES and all(mark.code != sessions.UNENCODED for mark in latest):
        return Chosen([mark.id for mark in latest], latest, latest)
    marks = sessions.mark_columns(connection, session_id)
    right, wrong = (marks.ids[marks.can_teach & side] for side in (marks.positive, ~marks.positive))
    half = limits.EXAMPLES // 2
    teaching = [
        *_some(right, limits.EXAMPLES - min(len(wrong), half)),
        *_some(wrong, limits.EXAMPLES - min(len(right), half)),
    ]
    judges = marks.is_shown & (marks.image_ids > 0)
    shown = marks.positive[marks.is_shown]
    return Chosen(
        marks.ids.tolist(),
        latest[-limits.EXAMPLES :],
        sessions.marks_with_ids(connection, sorted(teaching)),
        marks.image_ids[judges & marks.positive].tobytes(),
        marks.image_ids[judges & marks.is_whole & ~marks.positive].tobytes(),
        (int(shown.sum()), int((~shown).sum())),
    )


def _some(ids: Ids, count: int) -> list[int]:
    """The latest, so that each click teaches; and others by a hash, so that they stay chosen."""
    if len(ids) > count:
        earlier = ids[:-_LATEST]
        spread = np.argpartition(earlier.astype(np.uint64) * _GOLDEN, count - _LATEST)
        ids = np.r_[earlier[spread[: count - _LATEST]], ids[-_LATEST:]]
    return list(ids.tolist())
