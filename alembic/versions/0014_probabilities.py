"""Probabilities: where a session's matches begin, audits by logit, and concepts to fit again."""

import hashlib
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

Json = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.add_column("concepts", sa.Column("refit", Json))
    for table in ("sessions", "concepts"):
        least = sa.Column("min_probability", sa.Double(), nullable=False, server_default="0.4")
        op.add_column(table, least)
    op.add_column(
        "draws", sa.Column("first_id", sa.BigInteger(), nullable=False, server_default="1")
    )
    op.add_column("draws", sa.Column("unjudged", Json))
    tables = sa.MetaData()
    tables.reflect(op.get_bind())
    _note_lessons(tables.tables)
    _ranks_to_logits(tables.tables["draws"])
    op.drop_column("draws", "marks")


def _note_lessons(tables: Any) -> None:
    """A concept keeps its tags, and is fitted again from what it was saved with."""
    run = op.get_bind().execute
    concepts, sessions, marks = (tables[name] for name in ("concepts", "sessions", "marks"))
    next_id = run(sa.select(tables["collection"].c.next_id)).scalar()
    for concept in run(sa.select(*concepts.c["id", "session_id", "taught", "saved_at"])).all():
        session = run(sa.select(sessions).where(sessions.c.id == concept.session_id)).one()
        own = sa.select(*marks.c["id", "round", "retired"]).where(marks.c.session_id == session.id)
        # Undone marks are gone, and so are words that a PATCH replaced. Its tags then stand in.
        lesson: dict[str, Any] = {"marks": None}
        for past in _pasts(session, run(own.order_by(marks.c.id)).all()):
            digest = hashlib.sha256(ascii(tuple(past.values())).encode()).hexdigest()[:32]
            if digest == concept.taught or session.updated_at <= concept.saved_at:
                lesson = past
                break
        changes = {"refit": lesson | {"next_id": next_id}, "classifier": b"", "taught": None}
        run(concepts.update().where(concepts.c.id == concept.id).values(changes))


def _pasts(session: Any, marks: Any) -> Iterator[dict[str, Any]]:
    """How the session may have stood, the latest first."""
    text, without, earlier = session.text, session.without, session.earlier_words or {}
    for number in range(session.round, -1, -1):
        ids = [m.id for m in marks if m.round <= number and (m.retired or math.inf) > number]
        for rerank, fold in product(
            *((x, not x) for x in (session.rerank, session.fold_duplicates))
        ):
            options = {"rerank": rerank, "fold_duplicates": fold}
            yield {"text": text, "without": without, **options, "marks": ids}
        text, without = earlier.get(str(number), text), earlier.get(f"{number} without", without)


def _ranks_to_logits(draws: sa.Table) -> None:
    """Along the curve that those audits assumed. Its height is found from the judgements."""
    run = op.get_bind().execute
    for draw in run(sa.select(draws)).all():
        size = max(draw.among - draw.marks, 1)
        logits = [step / 2 for step in range(-28, 15)]
        # The rank at which each logit's bin ends, from the lowest.
        ends = [size, *(min(size, 50 * math.exp(-(each + 0.25) / 1.4)) for each in logits[:-1]), 0]
        changes = {
            "pictures": [[each, 1.4 * math.log(50 / (rank + 0.5))] for each, rank in draw.pictures],
            "unjudged": [ends[at] - ends[at + 1] for at in range(len(logits))],
        }
        this = (draws.c.session_id == draw.session_id) & (draws.c.number == draw.number)
        run(draws.update().where(this).values(changes))
