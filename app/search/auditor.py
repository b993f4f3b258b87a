"""Drawing pictures by chance, for a person to judge."""

import numpy as np

from app.codes.current import CurrentCodes
from app.errors import ConflictError
from app.keys import Caller
from app.search import history
from app.search.pages import Paging
from app.search.records import Shown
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

    def draw(self, session_id: int, caller: Caller, size: int) -> Shown:
        """Those that are waiting come first, so nobody can draw again until the pictures suit."""
        with self._database.read() as connection:
            changeable(connection, session_id, caller)
        every_match = Paging(limit=0, show="matches", exact=True)
        session, ranked = self._searcher.rank_session(session_id, caller, every_match)
        if ranked is None:
            raise InputError(f"Session {session_id} has no positive example left.")
        standing = self._searcher.standing(session, ranked)
        unjudged, part = ranked.ranking.unjudged(audit.DEEPEST), standing.next_part
        order = {image_id: place for place, image_id in enumerate(standing.pending)}
        waiting = unjudged.take(np.isin(unjudged.ids, standing.pending))
        waiting = waiting.take(np.argsort([order[each] for each in waiting.ids.tolist()])[:size])

        within = unjudged.within(part.ids)
        fresh = within.without(np.array(standing.pending, np.int64))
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
        return Shown(items=self._searcher.results(ranked, waiting.joined(drawn)))
