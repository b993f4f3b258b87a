"""Finding all of a concept: how good the matches are, and whether the audit tells the truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from core.evaluation.feedback import ROUND
from core.evaluation.labelled import Labelled
from core.evaluation.search import Figures, Table
from core.query import audit
from core.query.engine import Answer, answer
from core.query.question import Query
from core.query.vectors import Ids

EXAMPLES = 5
_RARE = 25
_MADE_RARE_AT_ONCE = 20
_MARKS = 40, 100
_DRAWS = 4
_DRAWN = 50


class _User:
    """Starts from five examples of one class, and judges without error."""

    def __init__(self, pictures: Labelled, label: int, random: np.random.Generator) -> None:
        self._pictures, self._random = pictures, random
        self.truth = np.r_[False, pictures.labels == label]
        self.right = random.choice(pictures.members(label), EXAMPLES, replace=False).tolist()
        self.wrong = list[int]()
        self._draws = list[audit.Draw]()
        self.found = self._ask()

    def teach(self, marks: int) -> None:
        for _ in range(marks // ROUND):
            self._judge(self.found.suggestions.ids)

    def check(self) -> None:
        ranking, tuning = self._ask(audit.DEEPEST).ranking.ids, self._pictures.tuning
        unjudged, known, marks, expected = self._tally
        if self._draws:
            expected = audit.likely_left(self.estimate.total, known)
        ranks = audit.draw_ranks(len(ranking), _DRAWN, expected, self._random, tuning)
        verdicts = self.truth[ranking[ranks]].tolist()
        if verdicts:
            draw = audit.Draw(tuple(ranks.tolist()), tuple(verdicts), unjudged, known, marks)
            self._draws.append(draw)
            self._judge(ranking[ranks])

    @property
    def estimate(self) -> audit.Estimate:
        return audit.estimate(self._draws, *self._tally, self._pictures.tuning)

    @property
    def counts(self) -> tuple[int, int, int]:
        """Without the first examples: the right matches, all matches, and all true pictures."""
        matches = self.found.matches.ids
        counts = self.truth[matches].sum(), len(matches), self.truth.sum()
        right, found, there = (int(count) - EXAMPLES for count in counts)
        return right, found, there

    @property
    def _tally(self) -> tuple[int, int, int, int]:
        known, marks = len(self.right), len(self.right) + len(self.wrong)
        return len(self._pictures.labels) - marks, known, marks, len(self.found.matches.ids) - known

    def _judge(self, ids: Ids) -> None:
        self.right += ids[self.truth[ids]].tolist()
        self.wrong += ids[~self.truth[ids]].tolist()
        self.found = self._ask()

    def _ask(self, depth: int = 0) -> Answer:
        query, pictures = Query(self.right, self.wrong), self._pictures
        return answer(
            query,
            pictures.corpus,
            depth=depth,
            matches=True,
            suggestions=ROUND,
            tuning=pictures.tuning,
        )


def measure(pictures: Labelled, labels: Sequence[int], seed: int) -> dict[str, Table]:
    """For whole classes, and for classes cut down to 25 pictures where that is under half."""
    random = np.random.default_rng(seed)
    counts: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    audits: dict[str, list[Figures]] = defaultdict(list)
    situations = tqdm(_situations(pictures, labels), "concepts", leave=False, disable=None)
    for number, (kind, part, label) in enumerate(situations):
        user, done = _User(part, label, random), 0
        for marks in (0, *_MARKS):
            user.teach(marks - done)
            counts[f"{kind}, {marks} marks"].append(user.counts)
            done = marks
        user = _User(part, label, random)
        user.teach(_MARKS[0] * (number % 2))  # Some audit at once, and some teach first.
        for draws in range(1, _DRAWS + 1):
            user.check()
            if draws % 2 == 0:
                audits[f"{kind}, {draws * _DRAWN} judged"].append(_honesty(user))
        user.teach(_MARKS[0])
        audits[f"{kind}, then {_MARKS[0]} more marks"].append(_honesty(user))
    return {
        "matches": {name: _quality(rows) for name, rows in counts.items()},
        "audit": {
            name: {
                key: float((np.median if "/" in key else np.mean)([row[key] for row in rows]))
                for key in rows[0]
            }
            for name, rows in audits.items()
        },
    }


def _situations(pictures: Labelled, labels: Sequence[int]) -> Iterator[tuple[str, Labelled, int]]:
    yield from (("whole", pictures, label) for label in labels)
    kept = _RARE + EXAMPLES
    large = [label for label in labels if len(pictures.members(label)) >= 2 * kept]
    for start in range(0, len(large), _MADE_RARE_AT_ONCE):
        group = large[start : start + _MADE_RARE_AT_ONCE]
        dropped = np.concatenate([pictures.members(label)[kept:] for label in group])
        part = pictures.part(np.setdiff1d(np.arange(len(pictures.labels)) + 1, dropped))
        yield from (("rare", part, label) for label in group)


def _quality(rows: list[tuple[int, int, int]]) -> Figures:
    """Precision is over the sessions that have a match at all."""
    right, found, there = np.array(rows).T
    figures = (
        {"precision": float(np.mean(right[found > 0] / found[found > 0]))} if any(found) else {}
    )
    return figures | {
        "recall": float(np.mean(right / there)),
        "f1": float(np.mean(2 * right / (found + there))),
        "matches": round(np.median(found)),
        "none": float(np.mean(found == 0)),
    }


def _honesty(user: _User) -> Figures:
    right, found, there = (count + EXAMPLES for count in user.counts)
    estimate = user.estimate
    truths = {"total": there, "precision": right / found, "recall": right / there}
    held = {
        f"{name}_held": float(low <= truths[name] <= high)
        for name, (low, high) in estimate._asdict().items()
    }
    return held | {"high / low": estimate.total[1] / estimate.total[0]}
