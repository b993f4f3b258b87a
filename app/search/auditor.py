"""Drawing pictures by chance, for a person to judge."""

from dataclasses import replace

import numpy as np

from app.codes.current import CurrentCodes
from app.errors import ConflictError
from app.keys import Caller
from app.search import history, pages
from app.search.completeness import completeness
from app.search.pages import ALL_MATCHES
from app.search.schemas import Shown
from app.search.searcher import Searcher
from app.search.sessions import changeable
from app.storage import sessions
from core.errors import InputError
from core.query import audit
from core.query.tuning import TUNED


class Auditor:
    def __init__(self, current: CurrentCodes, searcher: Searcher) -> None:
        self._database = current.store.database
        self._searcher = searcher

    def pending(self, session_id: int, caller: Caller) -> list[int]:
        """The pictures that an audit drew, and are yet to be judged."""
        session, ranked = self._searcher.rank_session(session_id, caller, ALL_MATCHES)
        return completeness(session, ranked, self._searcher.listing).pending if ranked else []

    def draw(self, session_id: int, caller: Caller, size: int) -> Shown:
        """Those that are waiting come first, so nobody can draw again until the pictures suit."""
        with self._database.read() as connection:
            changeable(connection, session_id, caller)
        every_match = replace(ALL_MATCHES, exact=True)
        session, ranked = self._searcher.rank_session(session_id, caller, every_match)
        if ranked is None:
            raise InputError(f"Session {session_id} has no positive example left.")
        audited = completeness(session, ranked, self._searcher.listing)
        unjudged, part = ranked.ranking.unjudged(audit.DEEPEST), audited.next_part
        order = {image_id: place for place, image_id in enumerate(audited.pending)}
        waiting = unjudged.take(np.isin(unjudged.ids, audited.pending))
        waiting = waiting.take(np.argsort([order[each] for each in waiting.ids.tolist()])[:size])

        within = unjudged.within(part.ids)
        fresh = within.without(np.array(audited.pending, np.int64))
        random = np.random.default_rng()
        drawn = fresh.take(audit.draw(fresh.probabilities, size - len(waiting.ids), random, TUNED))
        if len(drawn.ids):
            logits = audit.logits_of(drawn.probabilities).tolist()
            columns = {
                "subject": history.subject(session.row),
                "pictures": list(zip(drawn.ids.tolist(), logits, strict=True)),
                "unjudged": np.add(*ranked.ranking.histograms(part.ids, part.unjudged)).tolist(),
                "first_id": part.ids.start,
                "next_id": part.ids.stop,
                "among": part.size,
                "known": part.known,
            }
            with self._database.write() as connection:
                if changeable(connection, session_id, caller).version != session.row.version:
                    raise ConflictError(f"Session {session_id} changed meanwhile. Ask again.")
                sessions.add_draw(connection, session_id, columns)
        return Shown(items=pages.results(self._database, ranked, waiting.joined(drawn)))
