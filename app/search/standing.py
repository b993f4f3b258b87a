"""How complete a session is, by its audit, and what to do next."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from app.codes.current import View
from app.search.history import Session
from app.search.records import Advice, Estimate
from app.storage.database import AnyRow
from core.query import audit
from core.query.question import Query
from core.query.tuning import TUNED
from core.query.vectors import Ids

_CHANGE_ALLOWED = 0.05  # Of the matches. The next two are of the collection.
_ARRIVALS_ALLOWED = 0.1
_DEPARTURES_ALLOWED = 0.01
_MARKS_BEFORE_AUDIT = 10
_RECENT_MARKS = 30
_ENOUGH_RECALL = 0.9
_ENOUGH_PRECISION = 0.8

_estimate = lru_cache(256)(audit.estimate)


class Tally(NamedTuple):
    """Within the session's filter."""

    among: int
    known: int
    """Pictures marked right."""
    marks: int
    matches: Ids
    """With those marked right."""


class Standing(NamedTuple):
    estimate: Estimate | None
    pending: list[int]
    """Drawn, and waiting to be judged."""
    advice: Advice


def standing(
    session: Session, view: View, query: Query, tally: Tally, count_before: Callable[[int], int]
) -> Standing:
    """`count_before` gives how many pictures within the filter have an id under this."""
    verdicts = dict.fromkeys(query.marked.tolist(), False)
    verdicts |= dict.fromkeys(query.marked_right.tolist(), True)
    draws, pending = list[audit.Draw](), list[int]()
    for row in session.draws:
        if _still_holds(row, tally, count_before(row.next_id)):
            drawn = np.array(row.pictures, np.int64).reshape(-1, 2)
            ids, ranks = drawn[view.index.contains(drawn[:, 0])].T.tolist()
            done = audit.usable([each in verdicts for each in ids])
            pending += [each for each in ids[done:] if each not in verdicts and each not in pending]
            pairs = zip(ids[:done], ranks, strict=False)
            if judged := [(rank, verdicts[each]) for each, rank in pairs if each in verdicts]:
                own_ranks, own_verdicts = zip(*judged, strict=True)
                unjudged = row.among - row.marks
                draws.append(audit.Draw(own_ranks, own_verdicts, unjudged, row.known, row.marks))
    estimate = None
    if (count := sum(len(draw.ranks) for draw in draws)) >= audit.LEAST_JUDGED or (
        count and tally.among == tally.marks
    ):
        now = tally.among - tally.marks, tally.known, tally.marks, len(tally.matches) - tally.known
        estimate = Estimate(**_estimate(tuple(draws), *now, TUNED)._asdict(), judged=count)
    return Standing(estimate, pending, _advice(session, tally, estimate))


def _still_holds(draw: AnyRow, tally: Tally, remaining: int) -> bool:
    """Whether the collection is still, near enough, the one that was drawn from."""
    few = _CHANGE_ALLOWED * len(tally.matches)
    return bool(
        (tally.matches >= draw.next_id).sum() <= few
        and tally.among - remaining <= _ARRIVALS_ALLOWED * draw.among
        and abs(draw.among - remaining) <= max(few, _DEPARTURES_ALLOWED * draw.among)
        # Few of the collection, but perhaps the very pictures that were sought.
        and (draw.among == remaining or tally.known >= draw.known)
    )


def _advice(session: Session, tally: Tally, estimate: Estimate | None) -> Advice:
    drawn = {each for row in session.draws for each, _ in row.pictures}
    chosen = [mark.positive for mark in session.marks if mark.image_id not in drawn]
    if estimate is None:
        return "teach" if len(chosen) < _MARKS_BEFORE_AUDIT < tally.among else "audit"
    if estimate.precision[1] < _ENOUGH_PRECISION and estimate.precision[1] < estimate.recall[1]:
        return "prune"
    if estimate.recall[1] < _ENOUGH_RECALL:
        found_lately = sum(chosen[-_RECENT_MARKS:])
        return "stalled" if len(chosen) >= _RECENT_MARKS and found_lately <= 1 else "teach"
    sure = estimate.recall[0] >= _ENOUGH_RECALL and estimate.precision[0] >= _ENOUGH_PRECISION
    return "done" if sure else "audit_more"
