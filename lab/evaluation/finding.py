"""Finding all of a thing: how good the matches are, and whether the numbers tell the truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from core.query import audit
from core.query.corpus import Corpus
from core.query.engine import Cursor, Ranking, rank
from core.query.question import Query
from core.query.vectors import Flags, Ids, Scores
from lab.evaluation.feedback import save_figure
from lab.evaluation.labelled import Labelled
from lab.evaluation.search import Figures, Table
from lab.evaluation.things import ROUND, Thing

EXAMPLES = 5
_RARE = 25
_MADE_RARE_AT_ONCE = 20
_MARKS = 0, 10, 40, 100
_TAUGHT = 40
_DRAWN = 25
_JUDGED = 100
_MOST_JUDGED = 300
_EDGES = 0.02, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.98


class Counts(NamedTuple):
    """Without the first examples."""

    right: int
    found: int
    there: int


class _User:
    """Starts from words or from five examples, and judges without error."""

    def __init__(
        self, pictures: Labelled, corpus: Corpus, thing: Thing, by_words: bool, seed: int
    ) -> None:
        self._tuning, self._corpus, self._random = pictures.tuning, corpus, thing.random(seed)
        self.thing, self.draws = thing, list[audit.Draw]()
        self._there = thing.ids[corpus.index.counts(thing.ids) > 0]
        self._given = 0 if by_words else EXAMPLES
        examples = self._random.choice(self._there, self._given, replace=False).tolist()
        self._ask(Query(examples, text=thing.words if by_words else None))

    def teach(self, marks: int) -> None:
        for _ in range(marks // ROUND):
            self._ask(self.thing.judged(self._query, self.ranking.suggestions(ROUND).ids))

    def check(self) -> None:
        unjudged, stratum = self.ranking.unjudged(audit.DEEPEST), self._stratum
        drawn = unjudged.take(
            audit.draw(unjudged.probabilities, _DRAWN, self._random, self._tuning)
        )
        logits, verdicts = audit.logits_of(drawn.probabilities), self.thing.is_in(drawn.ids)
        among = tuple(np.add(stratum.matches, stratum.others))
        self.draws.append(audit.Draw(tuple(logits), tuple(verdicts), among, stratum.known))
        self._ask(self.thing.judged(self._query, drawn.ids))

    @property
    def estimate(self) -> audit.Estimate:
        return audit.estimate((self._stratum,), self._tuning)

    @property
    def counts(self) -> Counts:
        ids = self.ranking.matches().ids
        counts = self.thing.is_in(ids).sum(), self.thing.clear(ids).sum(), len(self._there)
        return Counts(*(int(count) - self._given for count in counts))

    @property
    def truths(self) -> Figures:
        right, found, there = (count + self._given for count in self.counts)
        return {"total": there, "precision": right / max(found, 1), "recall": right / there}

    @property
    def _stratum(self) -> audit.Stratum:
        unjudged = len(self._corpus.index) - len(self._query.marked)
        sides = self.ranking.histograms(range(2**32), unjudged)
        return audit.Stratum(*sides, len(self._query.marked_right), tuple(self.draws))

    def _ask(self, query: Query) -> None:
        self._query = query
        self.ranking = rank(query, self._corpus, matches=True, tuning=self._tuning)


def measure(
    pictures: Labelled, things: Sequence[Thing], seed: int, *, by_words: bool = False
) -> dict[str, Table]:
    """For whole classes, and for classes cut down to 25 pictures where they have 300 or more."""
    counts: dict[str, list[Counts]] = defaultdict(list)
    audits: dict[str, list[Figures]] = defaultdict(list)
    guesses: dict[str, list[tuple[Scores, Flags]]] = defaultdict(list)
    every = np.arange(len(pictures.labels)) + 1
    earlier, later = (pictures.among(every[start::2]) for start in (0, 1))
    for kind, corpus, thing in tqdm(_situations(pictures, things), leave=False, disable=None):
        user = _User(pictures, corpus, thing, by_words, seed)
        for marks, before in zip(_MARKS, (0, *_MARKS), strict=False):
            user.teach(marks - before)
            counts[f"{kind}, {marks} marks"].append(user.counts)
            guesses["taught" if marks else "at once"].append(_guesses(user.ranking, thing))
        if kind == "whole" and (thing.ids % 2).sum() > EXAMPLES and (thing.ids % 2 == 0).any():
            user = _User(pictures, earlier, thing, by_words, seed)
            user.teach(_TAUGHT)
            saved = rank(Query(), later, cursor=Cursor(user.ranking.model))
            counts[f"later pictures, {_TAUGHT} marks"].append(_tagged(saved, thing))
            guesses["later pictures"].append(_guesses(saved, thing))
        # An audit has no answer for an unclear picture.
        if len(thing.unclear):
            corpus = pictures.among(every[thing.clear(every) & (corpus.index.counts(every) > 0)])
        for marks in (0, _TAUGHT):
            user = _User(pictures, corpus, thing, by_words, seed)
            user.teach(marks)
            audits[f"{kind}, {marks} marks"].append(_audited(user))
    return {
        "matches": {name: _quality(rows) for name, rows in counts.items()},
        "probability": {name: _reliability(rows) for name, rows in guesses.items()},
        "audit": {name: _summary(rows) for name, rows in audits.items()},
    }


def absent(pictures: Labelled, things: Sequence[Thing]) -> Table:
    """How many pictures match words for things that are not there."""
    rankings = (rank(Query(text=t.words), pictures.corpus, tuning=pictures.tuning) for t in things)
    found = [len(ranking.matches().ids) for ranking in rankings]
    none = float(np.mean(np.equal(found, 0)))
    return {"absent words": {"matches": round(np.median(found)), "none": none}}


def _situations(pictures: Labelled, things: Sequence[Thing]) -> Iterator[tuple[str, Corpus, Thing]]:
    yield from (("whole", pictures.corpus, thing) for thing in things)
    kept, every = _RARE + EXAMPLES, np.arange(len(pictures.labels)) + 1
    large = [thing for thing in things if len(thing.ids) >= 10 * kept and not thing.boxes]
    for start in range(0, len(large), _MADE_RARE_AT_ONCE):
        group = large[start : start + _MADE_RARE_AT_ONCE]
        dropped = np.concatenate([thing.ids[kept:] for thing in group])
        corpus = pictures.among(np.setdiff1d(every, dropped))
        yield from (("rare", corpus, thing) for thing in group)


def _guesses(ranking: Ranking, thing: Thing) -> tuple[Scores, Flags]:
    found = ranking.likely(_EDGES[0])
    found = found.take(thing.clear(found.ids))
    return found.probabilities, thing.is_in(found.ids)


def _tagged(saved: Ranking, thing: Thing) -> Counts:
    ids: Ids = saved.matches().ids
    counts = thing.is_in(ids).sum(), thing.clear(ids).sum(), (thing.ids % 2 == 0).sum()
    return Counts(*map(int, counts))


def _audited(user: _User) -> Figures:
    """It goes on while the advice would be to audit more."""
    figures: Figures = {}
    for judged in range(_DRAWN, _MOST_JUDGED + 1, _DRAWN):
        user.check()
        estimate, truths = user.estimate, user.truths
        if judged == _JUDGED:
            intervals = {name: getattr(estimate, name) for name in truths}
            figures |= {f"{n}_held": float(a <= truths[n] <= b) for n, (a, b) in intervals.items()}
            figures["high / low"] = estimate.total[1] / max(estimate.total[0], 1)
        if "done" not in figures and (estimate.is_enough or judged == _MOST_JUDGED):
            figures["done"] = float(estimate.is_enough)
            if estimate.is_enough:
                enough = audit.ENOUGH_PRECISION, audit.ENOUGH_RECALL
                is_true = truths["precision"] >= enough[0] and truths["recall"] >= enough[1]
                figures |= {"done_truly": float(is_true), "done_after": judged}
        if judged >= _JUDGED and ("done" in figures or estimate.recall[1] < audit.ENOUGH_RECALL):
            break
    return {"done": 0.0} | figures


def _summary(rows: list[Figures]) -> Figures:
    columns = {key: [row[key] for row in rows if key in row] for row in rows for key in row}
    medians = "high / low", "done_after"
    return {k: float((np.median if k in medians else np.mean)(v)) for k, v in columns.items()}


def _quality(rows: list[Counts]) -> Figures:
    """Precision is over the sessions that have a match at all."""
    right, found, there = np.array(rows).T
    figures = (
        {"precision": float(np.mean(right[found > 0] / found[found > 0]))} if any(found) else {}
    )
    f1 = 2 * right / (found + there)
    return figures | {
        "recall": float(np.mean(right / there)),
        "f1": float(f1.mean()),
        "worst_f1": float(f1.min()),
        "matches": round(np.median(found)),
        "none": float(np.mean(found == 0)),
    }


def _reliability(rows: list[tuple[Scores, Flags]]) -> Figures:
    """For each band of probability, named by its mean: the share that is right."""
    probabilities, truths = map(np.concatenate, zip(*rows, strict=True))
    bands = np.digitize(probabilities, _EDGES)
    middles = np.convolve([*_EDGES, 1], [0.5, 0.5], "valid")
    return {f"{middles[b - 1]:.2f}": float(truths[bands == b].mean()) for b in np.unique(bands)}


def save_plot(reliability: Table, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, shares in reliability.items():
        axes.plot(list(map(float, shares)), list(shares.values()), "o-", label=name, ms=4)
    axes.set(xlabel="probability", ylabel="share of those pictures that is right")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="upper left")
    save_figure(figure, path)
