"""A session's rounds of judgements, as they are stored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from app.collection.filters import Filter
from app.collection.images import require_images
from app.errors import ConflictError, NotFoundError
from app.search.question import Example, Options, Question
from app.search.records import Mark, SessionSummary
from app.storage.database import AnyRow
from app.storage.schema import marks, now, sessions
from app.storage.store import read_state
from core.errors import InputError

# A mark without a code of its own judges the whole of a stored picture.
_WHOLE = marks.c.code.is_(None)


class Session(NamedTuple):
    row: AnyRow
    question: Question
    marks: list[Mark]


def session_row(connection: Connection, session_id: int) -> AnyRow:
    row = connection.execute(select(sessions).where(sessions.c.id == session_id)).first()
    if row is None:
        raise NotFoundError(f"There is no session with id {session_id}.")
    return row


def option_columns(options: Options) -> dict[str, Any]:
    return {
        "text": options.text or None,
        "filter": options.filter and options.filter.model_dump(mode="json"),
        "exact": options.exact,
        "fold_duplicates": options.fold_duplicates,
        "rerank": options.rerank,
        "updated_at": now(),
    }


def read_session(connection: Connection, session_id: int) -> Session:
    """Needs a connection that sees one moment."""
    row = session_row(connection, session_id)
    in_force = select(marks).where(marks.c.session_id == session_id, marks.c.retired.is_(None))
    rows = connection.execute(in_force.order_by(marks.c.id)).all()
    whole = [mark for mark in rows if mark.code is None]
    question = Question(
        str(read_state(connection).epoch),
        frozenset(mark.image_id for mark in whole if mark.positive),
        frozenset(mark.image_id for mark in whole if not mark.positive),
        tuple(Example(m.positive, m.code, m.vector, m.image_id) for m in rows if m.picture),
        Options(
            row.text,
            row.filter and Filter(**row.filter),
            row.exact,
            row.fold_duplicates,
            row.rerank,
        ),
    )
    if question.empty:
        # Every positive has been deleted; their bare codes keep the session working.
        bare = (Example(True, mark.code, None) for mark in rows if mark.positive)
        question = replace(question, examples=(*question.examples, *bare))
    return Session(row, question, [_shown(mark) for mark in rows if mark.image_id or mark.picture])


def summary(connection: Connection, session: AnyRow) -> SessionSummary:
    pictured = marks.c.image_id.is_not(None) | marks.c.picture.is_not(None)
    positives = select(marks).where(
        marks.c.session_id == session.id, marks.c.retired.is_(None), marks.c.positive, pictured
    )
    first = connection.execute(positives.order_by(marks.c.id).limit(1)).first()
    return SessionSummary(**session._asdict(), thumbnail=_shown(first).thumbnail if first else None)


def _shown(mark: AnyRow) -> Mark:
    whole = mark.code is None
    owner = f"images/{mark.image_id}" if whole else f"sessions/{mark.session_id}/marks/{mark.id}"
    return Mark(
        id=mark.id,
        positive=mark.positive,
        round=mark.round,
        image_id=mark.image_id,
        whole=whole,
        thumbnail=f"/v1/{owner}/thumbnail",
    )


def record_round(
    writing: Connection,
    session_id: int,
    number: int,
    judged: Question,
    forget: Sequence[int] = (),
    forget_marks: Sequence[int] = (),
) -> None:
    whole = sorted(judged.positives | judged.negatives)
    if both := set(whole).intersection(forget):
        raise InputError(f"Image {min(both)} is both judged and forgotten.")
    cropped = [each.image_id for each in judged.examples if each.image_id]
    require_images(writing, [*whole, *cropped, *forget])
    own = marks.c.session_id == session_id
    if unknown := set(forget_marks).difference(writing.scalars(select(marks.c.id).where(own))):
        raise NotFoundError(f"Session {session_id} has no mark with id {min(unknown)}.")
    replaced = (_WHOLE & marks.c.image_id.in_([*whole, *forget])) | marks.c.id.in_(forget_marks)
    writing.execute(
        marks.update().where(own, marks.c.retired.is_(None), replaced).values(retired=number)
    )
    blank = dict.fromkeys(Example._fields)
    rows = [blank | {"image_id": each, "positive": each in judged.positives} for each in whole]
    if rows := rows + [each._asdict() for each in judged.examples]:
        writing.execute(marks.insert().values(session_id=session_id, round=number), rows)
    _set_round(writing, session_id, number)


def undo_round(writing: Connection, session: AnyRow) -> None:
    if session.round == 0:
        raise ConflictError(f"Session {session.id} has no feedback to undo.")
    own = marks.c.session_id == session.id
    writing.execute(marks.delete().where(own, marks.c.round == session.round))
    writing.execute(
        marks.update().where(own, marks.c.retired == session.round).values(retired=None)
    )
    _set_round(writing, session.id, session.round - 1)


def _set_round(writing: Connection, session_id: int, number: int) -> None:
    writing.execute(
        sessions.update().where(sessions.c.id == session_id).values(round=number, updated_at=now())
    )
