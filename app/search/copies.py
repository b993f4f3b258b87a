"""What a question's examples and marks mean for their copies."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np

from app.codes.current import CurrentCodes, View
from app.search.question import Question
from app.storage import copies
from core.query.question import Query

_UPLOADS_REMEMBERED = 256


class ExampleCopies:
    def __init__(self, current: CurrentCodes) -> None:
        self._database = current.store.database
        # Every page and round asks again.
        self._copies_of = lru_cache(_UPLOADS_REMEMBERED)(
            lambda thumbnail, _signatures: current.copies.copies_of(thumbnail)
        )

    def added_to(self, query: Query, question: Question, view: View) -> Query:
        """Those of the right ones rank first; but when folding, a mark covers them instead."""
        if view.encoding.descriptor is None:
            return query
        uploaded = self._with_copies(self._uploaded(question, view), view)
        right = self._with_copies(query.marked_right.tolist(), view)
        if not question.options.fold_duplicates:
            return replace(query, own_copies=list(dict.fromkeys(uploaded + right)))
        judged = set(query.marked.tolist())
        wrong = set(self._with_copies({*question.negatives, *query.judged_wrong.tolist()}, view))
        return replace(
            query,
            own_copies=uploaded,
            right_copies=set(right) - judged,
            wrong_copies=wrong - set(right) - judged,
        )

    def _uploaded(self, question: Question, view: View) -> list[int]:
        """A stored copy of each whole picture that was uploaded as a right example."""
        wholes = (e for e in question.examples if e.positive and not (e.image_id or e.uncropped))
        if not (thumbnails := [each.picture for each in wholes if each.picture]):
            return []
        with self._database.read() as connection:
            state = view.state.revision, copies.last_signature(connection)
        return [each for thumbnail in thumbnails for each in self._copies_of(thumbnail, state)]

    def _with_copies(self, given: Iterable[int], view: View) -> list[int]:
        """Each once: these, and then their copies, the best first."""
        if not (ids := list(given)):
            return []
        with self._database.read() as connection:
            groups = copies.members(connection, set(copies.numbers(connection, ids).values()))
        found = np.array([*ids, *chain.from_iterable(groups.values())])
        return list(dict.fromkeys(found[view.index.contains(found)].tolist()))
