"""Drawing pictures by chance, for a person to judge."""

from dataclasses import replace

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
from core.query import audit, engine
from core.query.tuning import TUNED
from core.query.vectors import Scored


class Auditor:
    def __init__(self, current: CurrentCodes, searcher: Searcher) -> None:
        self._database = current.store.database
        self._searcher = searcher

    def draw(self, session_id: int, caller: Caller, size: int) -> Shown:
        """Those that are waiting come first, so nobody can draw again until the pictures suit."""
        with self._database.read() as connection:
            changeable(connection, session_id, caller)
        every_match = Paging(limit=0, show="matches")
        session, ranked = self._searcher.rank_session(session_id, caller, every_match)
        if ranked is None:
            raise InputError(f"Session {session_id} has no positive example left.")
        tally, standing = self._searcher.standing(session, ranked)
        ranking = engine.answer(
            ranked.query,
            ranked.view.corpus,
            replace(session.question.options, exact=True, fold_duplicates=False),
            depth=audit.DEEPEST,
            cursor=engine.Cursor(ranked.ranking.cursor.classifier, Scored.nothing()),
        ).ranking
        waiting = np.flatnonzero(np.isin(ranking.ids, standing.pending))
        order = {image_id: place for place, image_id in enumerate(standing.pending)}
        waiting = waiting[np.argsort([order[each] for each in ranking.ids[waiting].tolist()])][
            :size
        ]

        expected = len(tally.matches) - tally.known
        if standing.estimate:
            expected = audit.likely_left(standing.estimate.total, tally.known)
        random = np.random.default_rng()
        ranks = audit.draw_ranks(len(ranking.ids), size, expected, random, TUNED)
        ranks = ranks[~np.isin(ranks, waiting)][: size - len(waiting)]
        if len(ranks):
            columns = {
                "subject": history.subject(session.row),
                "pictures": np.c_[ranking.ids[ranks], ranks].tolist(),
                "next_id": ranked.view.state.next_id,
                "among": tally.among,
                "known": tally.known,
                "marks": tally.marks,
            }
            with self._database.write() as connection:
                if changeable(connection, session_id, caller).version != session.row.version:
                    raise ConflictError(f"Session {session_id} changed meanwhile. Ask again.")
                sessions.add_draw(connection, session_id, columns)
        return Shown(items=self._searcher.results(ranked, ranking.take(np.r_[waiting, ranks])))
