"""Feedback sessions: judgements accumulate, and each look trains on all of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

import numpy as np
from sqlalchemy import Connection, select

from app.collection.collection import Collection
from app.collection.filters import conditions
from app.errors import ConflictError, ForbiddenError, NotFoundError
from app.keys import Caller
from app.search.concepts import list_concepts
from app.search.corpus import Scored
from app.search.history import (
    Session,
    option_columns,
    read_session,
    record_round,
    session_row,
    summary,
    undo_round,
)
from app.search.question import Question, require_words
from app.search.records import Result, SessionRound, SessionSummary, Timings
from app.search.searcher import Run, Searcher
from app.storage.database import AnyRow, in_chunks
from app.storage.schema import concepts, images, marks, sessions
from app.storage.store import require_epoch
from core import query

Show = Literal["ranking", "matches", "newest", "oldest"]

_SUGGESTIONS = 12
_USUAL_MATCHES = 1_000  # Scanning this deep at once usually spares a second scan to count them.


class Sessions:
    def __init__(self, collection: Collection, searcher: Searcher) -> None:
        self._collection = collection
        self._database = collection.database
        self._searcher = searcher

    def create(self, question: Question, caller: Caller) -> int:
        question.require_something()
        new = sessions.insert().values(round=0, owner=caller.key_id)
        with self._database.write() as connection:
            require_epoch(connection, question.epoch)
            conditions(connection, question.options.filter)
            session_id: int = connection.execute(
                new.values(option_columns(question.options)).returning(sessions.c.id)
            ).scalar_one()
            record_round(connection, session_id, 0, question)
        return session_id

    def feedback(
        self,
        session_id: int,
        caller: Caller,
        judged: Question,
        forget: Sequence[int] = (),
        forget_marks: Sequence[int] = (),
    ) -> None:
        with self._changing(session_id, caller) as (connection, row):
            require_epoch(connection, judged.epoch)
            if judged.positives or judged.negatives or judged.examples or forget or forget_marks:
                record_round(connection, session_id, row.round + 1, judged, forget, forget_marks)
                read_session(connection, session_id).question.require_something()

    def change(self, session_id: int, caller: Caller, options: dict[str, Any]) -> None:
        if options.get("text"):
            require_words(self._collection.encoding())
        with self._changing(session_id, caller) as (connection, _):
            changed = replace(read_session(connection, session_id).question.options, **options)
            conditions(connection, changed.filter)
            this = sessions.update().where(sessions.c.id == session_id)
            connection.execute(this.values(option_columns(changed)))
            read_session(connection, session_id).question.require_something()

    def undo(self, session_id: int, caller: Caller) -> None:
        with self._changing(session_id, caller) as (connection, row):
            undo_round(connection, row)

    def delete(self, session_id: int, caller: Caller) -> None:
        with self._changing(session_id, caller) as (connection, _):
            saved = select(concepts.c.name).where(concepts.c.session_id == session_id)
            if name := connection.scalar(saved.limit(1)):
                raise ConflictError(f"The concept {name!r} is saved from this session.")
            connection.execute(sessions.delete().where(sessions.c.id == session_id))

    def recent(self, limit: int) -> list[SessionSummary]:
        newest = select(sessions).order_by(sessions.c.updated_at.desc()).limit(limit)
        with self._database.read() as connection:
            return [summary(connection, row) for row in connection.execute(newest).all()]

    def mark_picture(self, session_id: int, mark_id: int) -> bytes:
        this = select(marks.c.picture).where(
            marks.c.session_id == session_id, marks.c.id == mark_id
        )
        with self._database.read() as connection:
            picture: bytes | None = connection.scalar(this)
        if picture is None:
            raise NotFoundError(f"Session {session_id} has no crop or upload with id {mark_id}.")
        return picture

    def matches(self, session_id: int) -> Scored:
        _, run = self._searcher.start_session(session_id, _USUAL_MATCHES)
        return self._searcher.matches(run) if run else (np.empty(0, np.int64), np.empty(0))

    def look(
        self, session_id: int, limit: int, offset: int = 0, show: Show = "ranking"
    ) -> SessionRound:
        session, run = self._searcher.start_session(
            session_id, offset + limit + _USUAL_MATCHES, first_page=offset == 0
        )
        if run is None:
            return self._round(session, _NOTHING_TO_RANK)
        matching = self._searcher.matches(run)
        suggestions = [] if offset else self._suggestions(run)
        if show == "ranking":
            listed = self._searcher.ranking(run, offset + limit + 1)
        else:
            listed = self._searcher.listing(run, self._ordered(matching, show), offset + limit + 1)
        page = self._searcher.page(run, listed, offset, limit)
        return self._round(
            session, {**dict(page), "matches": len(matching[0]), "suggestions": suggestions}
        )

    def _round(self, session: Session, found: dict[str, Any]) -> SessionRound:
        with self._database.read() as connection:
            saved = list_concepts(connection, concepts.c.session_id == session.row.id)
        return SessionRound(**session.row._asdict() | found, marks=session.marks, concepts=saved)

    def _suggestions(self, run: Run) -> list[Result]:
        ids = query.suggest(run.classifier, run.corpus, _SUGGESTIONS)
        scores = run.classifier.scores(run.corpus.examples(ids))
        return self._searcher.describe(run, dict(zip(ids.tolist(), scores.tolist(), strict=True)))

    def _ordered(self, matching: Scored, show: Show) -> Scored:
        """By date taken if asked, and then with the undated pictures last."""
        if show == "matches":
            return matching
        ids, scores = matching
        dated = select(images.c.id, images.c.taken_at).where(images.c.taken_at.is_not(None))
        taken: dict[int, datetime] = {}
        with self._database.read() as connection:
            for chunk in in_chunks(ids.tolist()):
                rows = connection.execute(dated.where(images.c.id.in_(chunk)))
                taken.update((row.id, row.taken_at) for row in rows)
        seconds = np.array(
            [(taken[i] - datetime.min).total_seconds() if i in taken else np.nan for i in ids]
        )
        order = np.argsort(-seconds if show == "newest" else seconds, kind="stable")
        return ids[order], scores[order]

    @contextmanager
    def _changing(self, session_id: int, caller: Caller) -> Iterator[tuple[Connection, AnyRow]]:
        with self._database.write() as connection:
            row = session_row(connection, session_id)
            if not caller.can_write and row.owner != caller.key_id:
                raise ForbiddenError(
                    "A read-only key can change only the sessions that it started."
                )
            yield connection, row


# A session whose examples were all deleted and then re-encoded away waits for new ones.
_NOTHING_TO_RANK: dict[str, Any] = {
    "results": [],
    "next_offset": None,
    "ranked": 0,
    "top_bits": [],
    "timings_ms": Timings(encode=0, train=0, scan=0, total=0),
    "matches": 0,
    "suggestions": [],
}
