"""A stored session, read as the question that it now asks."""

import hashlib
import json
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from app import limits
from app.codes.encoding import Encoding
from app.errors import ForbiddenError
from app.filter import Filter
from app.keys import Caller
from app.search.choosing import Chosen, chosen_marks
from app.search.question import Example, Question, options_from
from app.search.schemas import Box, Concept, Mark
from app.storage import concepts, sessions
from app.storage.changes import read_state
from app.storage.database import Connection
from app.storage.rows import ConceptRow, DrawRow, MarkRow, SessionRow
from core.query.question import Options

_STAND_INS = 32


class Session(NamedTuple):
    row: SessionRow
    question: Question
    marks: list[Mark]
    """The latest."""
    counts: tuple[int, int]
    """Of all its right marks, and all its wrong ones."""
    seeds: list[Mark]
    concepts: list[Concept]
    can_change: bool
    taught: str
    draws: list[DrawRow]

    @property
    def undoes(self) -> Literal["marks", "words"] | None:
        if not self.row.round:
            return None
        changed = (
            earlier_words_keys(self.row.round).values() & (self.row.earlier_words or {}).keys()
        )
        return "words" if changed else "marks"


def earlier_words_keys(round_number: int) -> dict[str, str]:
    """For each column of words, where `earlier_words` keeps what a round replaced."""
    return {"text": str(round_number), "without": f"{round_number} without"}


def words_without_round(row: SessionRow, number: int) -> dict[str, Any]:
    """The session's columns of words, had that round never been."""
    columns: dict[str, Any] = {"earlier_words": {}}
    earlier = row.earlier_words or {}
    for name in ("text", "without"):
        keys = [earlier_words_keys(each)[name] for each in range(row.round + 1)]
        changing = [each for each, key in enumerate(keys) if key in earlier]
        # What each of those rounds replaced, and then what is in force.
        words = [*(earlier[keys[each]] for each in changing), getattr(row, name)]
        if number in changing:
            del words[changing.index(number) + 1]
            changing.remove(number)
        *replaced, columns[name] = words
        for each, former in zip(changing, replaced, strict=True):
            columns["earlier_words"][keys[each - (each > number)]] = former
    return columns


def subject(row: SessionRow) -> str:
    """An audit is of these words within this filter."""
    content = json.dumps([row.text, row.without, row.filter], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def visible_row(connection: Connection, session_id: int, caller: Caller) -> SessionRow:
    row = sessions.with_id(connection, session_id)
    if caller.only_sessions_of not in (None, row.owner):
        raise ForbiddenError("A read-only key can use only the sessions that it started.")
    return row


def read_session(
    connection: Connection, session_id: int, caller: Caller, encoding: Encoding
) -> Session:
    """Needs a connection that sees one moment."""
    row = visible_row(connection, session_id, caller)
    marks = chosen_marks(connection, session_id)
    saved = saved_concepts(connection, session_id)
    question = chosen_question(connection, row, marks, encoding)
    # So that a session shows just what its concept tags, however the collection has changed.
    for concept in (concept for concept in saved if concept.up_to_date):
        question = replace(
            question, saved=concepts.classifier(connection, concept.id, question.epoch)
        )
    visible = [mark for mark in marks.latest if mark.picture or _is_present(mark)]
    judged = [shown(mark) for mark in visible if not mark.seed]
    right = sum(mark.positive for mark in judged)
    return Session(
        row,
        question,
        judged,
        marks.counts or (right, len(judged) - right),
        [shown(mark) for mark in visible if mark.seed],
        saved,
        can_change=caller.can_write or not saved,
        taught=sessions.teaching_of(row, marks.ids),
        draws=sessions.draws_of(connection, session_id),
    )


def saved_concepts(connection: Connection, session_id: int | None = None) -> list[Concept]:
    heads = concepts.heads(connection, session_id=session_id)
    found = [Concept(**concepts.summary(connection, head)) for head in heads]
    return sorted(found, key=lambda concept: concept.name.casefold())


def chosen_question(
    connection: Connection, row: SessionRow, marks: Chosen, encoding: Encoding
) -> Question:
    question = _read_question(connection, row, marks.teaching, encoding)
    return replace(question, judged_right=marks.right, judged_wrong=marks.wrong)


def _read_question(
    connection: Connection, row: SessionRow, marks: list[MarkRow], encoding: Encoding
) -> Question:
    whole = [mark for mark in marks if mark.is_whole and _is_present(mark) and not mark.seed]
    own_pictures = (
        Example(m.positive, m.code, m.vector, m.image_id if _is_present(m) else None, box=_box(m))
        for m in marks
        if m.picture
    )
    # These teach, but judge no picture that is ranked: seeds, and the marks of missing pictures.
    unranked = (
        Example(m.positive, m.image_code, m.image_vector)
        for m in marks
        if m.is_whole and m.image_code
    )
    question = Question(
        str(read_state(connection).epoch),
        frozenset(mark.image_id for mark in whole if mark.positive),
        frozenset(mark.image_id for mark in whole if not mark.positive),
        (*own_pictures, *unranked),
        # The collection may have been re-encoded to features without words.
        row.text if row.text and encoding.text_encoder else None,
        Filter(**row.filter) if row.filter else None,
        options_from(row._asdict()),
        row.without if row.without and encoding.text_encoder else None,
    )
    if question.empty:
        # Every positive has been deleted; their bare codes keep the session working.
        bare = (Example(True, mark.code, None) for mark in marks if mark.positive and mark.code)
        question = replace(question, examples=(*question.examples, *bare))
    if question.empty:
        # A re-encoding takes even those. Pictures that its concept tags then stand in for them.
        saved = concepts.heads(connection, session_id=row.id)
        tagged = {each for head in saved for each in concepts.member_ids(connection, head.id)}
        stand_ins = sorted(tagged - question.negatives)[:_STAND_INS]
        question = replace(question, positives=frozenset(stand_ins))
    return question


def saved_question(connection: Connection, concept: ConceptRow, encoding: Encoding) -> Question:
    """What a concept was saved with, by its `refit`, whatever its session was taught since."""
    lesson, row = concept.refit, sessions.with_id(connection, concept.session_id)
    if lesson["marks"] is not None:
        marks, taught = sessions.marks_ever(connection, row.id), set(lesson["marks"])
        question = _read_question(connection, row, [m for m in marks if m.id in taught], encoding)
        text, without = (lesson[k] if encoding.text_encoder else None for k in ("text", "without"))
        options = Options(rerank=lesson["rerank"], fold_duplicates=lesson["fold_duplicates"])
        return replace(question, filter=None, options=options, text=text, without=without)
    # That is lost. Some of its pictures stand in, against those that it was told to leave out.
    tagged = concepts.member_ids(connection, concept.id)
    now = chosen_question(connection, row, chosen_marks(connection, row.id), encoding)
    if not tagged:
        return replace(now, filter=None)
    wrong = sorted(now.negatives.difference(tagged))[: limits.EXAMPLES - _STAND_INS]
    stand_ins = tagged[:: len(tagged) // _STAND_INS + 1]
    return Question(encoding.epoch, frozenset(stand_ins), frozenset(wrong))


def _box(mark: MarkRow) -> Box | None:
    return tuple(mark.box) if mark.box else None


def _is_present(mark: MarkRow) -> bool:
    return mark.image_id is not None and not mark.is_missing


def shown(mark: MarkRow) -> Mark:
    owner = f"sessions/{mark.session_id}/marks/{mark.id}"
    if not mark.picture:
        owner = f"images/{mark.image_id}"
    return Mark(
        id=mark.id,
        positive=mark.positive,
        round=mark.round,
        image_id=mark.image_id,
        whole=mark.is_whole and not mark.seed,
        box=mark.box,
        time=mark.time,
        finished=mark.finished,
        thumbnail=f"/v1/{owner}/thumbnail",
    )
