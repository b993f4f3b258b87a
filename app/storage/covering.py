"""A mark covers the copies of its picture, in the concepts that were taught with it."""

from collections.abc import Sequence

from sqlalchemy import select

from app.storage.concepts import add_members, remove_members, verdicts
from app.storage.database import Connection, in_chunks
from app.storage.schema import concepts, sessions


def tag_copies(writing: Connection, group: Sequence[int]) -> None:
    """As in a ranking: a right mark wins, and a wrong one reaches only as far as it folds."""
    taught = select(concepts.c.id, concepts.c.session_id, sessions.c.fold_duplicates).join(sessions)
    judged = verdicts(writing, group)
    for concept in writing.execute(taught).all() if judged else ():
        marks = judged.get(concept.session_id, {})
        is_right = any(marks.values())
        if is_right or (marks and concept.fold_duplicates):
            covered = [each for each in group if each not in marks]
            for chunk in in_chunks(covered):
                (add_members if is_right else remove_members)(writing, concept.id, chunk)
