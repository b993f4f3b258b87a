"""Random sessions for `eval fit`: things from absent to common, in collections of every size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from bitarray import bitarray

from core.query.corpus import Corpus
from core.query.engine import Ranking
from core.query.question import Options, Query
from core.query.vectors import Ids, cosines
from lab.evaluation.labelled import Labelled, filter_of
from lab.evaluation.things import Cropper, Thing, marked

Choice = TypeVar("Choice")

# Each is how often it is chosen. They are what the probabilities take for usual.
_PREVALENCE = {
    "as it is": 48,
    "absent": 13,
    "rare": 14,
    "common": 15,
    "everywhere": 4,
    "a handful": 8,
}
_STARTS = {
    "words": 42,
    "5": 24,
    "1": 17,
    "2 to 4": 7,
    "many": 5,
    "crop": 5,
    "words and examples": 5,
}
_HABITS = {"suggestions": 64, "best": 16, "anywhere": 12, "only wrong": 4}
_BATCHES = {10: 70, 1: 8, 3: 12, 25: 10}
_ROUNDS = {0: 42, 2: 19, 4: 26, 7: 13}
_TOO_LARGE_TO_COPY = 200_000


@dataclass(frozen=True, eq=False)
class Source:
    """Labelled pictures from which collections are cut."""

    name: str
    share: float
    pictures: Labelled
    things: Sequence[Thing]
    cropped: Cropper | None = None
    stored: Ids | None = None
    """If given, only these are in a collection, and examples are uploads of the others."""


class Situation(NamedTuple):
    source: Source
    thing: Thing
    corpus: Corpus
    query: Query
    options: Options
    outside: bitarray
    """The pictures that are not in the collection, and might be added."""


def pick(shares: dict[Choice, float] | dict[Choice, int], random: np.random.Generator) -> Choice:
    weights = np.array(list(shares.values()))
    return list(shares)[random.choice(len(shares), p=weights / weights.sum())]


def situation(sources: Sequence[Source], random: np.random.Generator) -> Situation:
    source = pick({each: each.share for each in sources}, random)
    thing, pictures = source.things[int(random.integers(len(source.things)))], source.pictures
    every = np.arange(1, len(pictures.labels) + 1)
    ids = _collection(source, thing, every if source.stored is None else source.stored, random)
    query = _start(source, thing, ids, random)
    ids = np.union1d(ids, query.marked)
    is_in = np.isin(every, ids, kind="table")
    if is_in.all():
        corpus = pictures.corpus
    elif source.stored is None and (len(ids) > _TOO_LARGE_TO_COPY or random.random() < 0.2):
        corpus, query = pictures.corpus, replace(query, allowed=filter_of(is_in))
    else:
        corpus = pictures.among(ids)
    options = Options(rerank=random.random() > 0.08)
    return Situation(source, thing, corpus, query, options, filter_of(~is_in))


def _collection(source: Source, thing: Thing, ids: Ids, random: np.random.Generator) -> Ids:
    ids, labels = random.permutation(ids[thing.clear(ids)]), source.pictures.labels
    wanted, others = ids[thing.is_in(ids)], ids[~thing.is_in(ids)]
    if len(ids) < _TOO_LARGE_TO_COPY and random.random() < 0.5:
        if labels.any() and random.random() < 0.5:  # Few subjects, rather than a few of each.
            classes = random.permutation(labels.max() + 1)[: _log_uniform(1, labels.max(), random)]
            others = others[np.isin(labels[others - 1], classes)]
        share = _log_uniform(2, len(ids), random) / len(ids)
        wanted, others = (
            each[: random.binomial(len(each), share) + 1] for each in (wanted, others)
        )
    if labels.any() and len(ids) < _TOO_LARGE_TO_COPY and len(thing.ids) and random.random() < 0.15:
        others = others[labels[others - 1] != _look_alike(source.pictures, thing, others[:2000])]
    match pick(_PREVALENCE, random):
        case "absent":
            wanted = wanted[:0]
        case "rare":
            wanted = wanted[: _log_uniform(1, max(15, len(others) ** 0.35), random)]
        case "common" if len(wanted) and len(ids) < _TOO_LARGE_TO_COPY:
            others = others[: round(len(wanted) * np.exp(random.uniform(-1, 2.5))) + 1]
        case "everywhere" if len(wanted):
            others = others[:0]
        case "a handful":
            wanted, others = wanted[: random.integers(6)], others[: _log_uniform(1, 20, random)]
    return np.concatenate([wanted, others])


def _look_alike(pictures: Labelled, thing: Thing, others: Ids) -> int:
    """The class to leave out, so that it can arrive later."""
    alike = cosines(pictures.codes[others - 1], pictures.codes[thing.ids[:20] - 1], pictures.bits)
    return int(pictures.labels[others[alike.mean(axis=1).argmax()] - 1]) if len(others) else -1


def _start(source: Source, thing: Thing, ids: Ids, random: np.random.Generator) -> Query:
    start = pick(_STARTS, random)
    if not len(thing.ids) or (start == "words" and thing.words is not None):
        return Query(text=thing.words)
    pool = thing.ids if source.stored is None else np.setdiff1d(thing.ids, source.stored)
    inside = np.isin(pool, ids, kind="table")
    # Examples come from outside, if there are any, so that they leave the thing as rare as it was.
    examples = np.r_[random.permutation(pool[~inside]), random.permutation(pool[inside])]
    if start == "crop" and source.cropped and thing.boxes:
        # From few pictures, since each crop costs two passes through the model.
        image_id = int(random.choice(thing.ids[:8]))
        crop = source.cropped(image_id, thing.largest(image_id) or (0, 0, 1, 1))
        return Query(positive_crops=crop, cropped=[image_id])
    counts = {
        "1": 1,
        "crop": 1,
        "2 to 4": random.integers(2, 5),
        "many": _log_uniform(8, 60, random),
    }
    examples = examples[: 1 if source.stored is not None and random.random() < 0.6 else None]
    examples = examples[: counts.get(start, 5)]
    query = Query(text=thing.words if start == "words and examples" else None)
    if source.stored is not None or random.random() < 0.2:
        uploads = source.pictures.corpus.examples(examples)
        if source.pictures.regions and random.random() < 0.7:  # Vectors and seeds have none.
            uploads = replace(uploads, regions=list(source.pictures.regions.codes[examples - 1]))
        query = replace(query, positive_examples=uploads, cropped=examples[np.isin(examples, ids)])
    else:
        query = marked(query, examples.tolist(), [])
    if start in ("many", "2 to 4") and random.random() < 0.5:
        query = marked(query, [], ids[~thing.is_in(ids)][: len(examples)].tolist())
    return query


class User:
    """Judges in one way, and now and then errs."""

    def __init__(self, thing: Thing, random: np.random.Generator) -> None:
        self._thing, self._random = thing, random
        self._habit, self._batch = pick(_HABITS, random), pick(_BATCHES, random)
        self._errors = 0.04 * (random.random() < 0.2)
        self._rounds = pick(_ROUNDS, random)

    def batches(self) -> Iterator[int]:
        """They grow, so that a few rounds reach hundreds of marks."""
        return (self._batch * 2 ** max(0, number - 3) for number in range(self._rounds))

    def judged(self, query: Query, ranking: Ranking, count: int) -> Query:
        if self._habit == "anywhere" and self._random.random() < 0.6:
            reach = 4 * len(ranking.likely(0.5).ids) + 30 * count
            ids = ranking.page(reach).results.ids
            ids = np.unique(ids[log_uniform_ranks(len(ids), count, 5 * count, self._random)])
        elif self._habit in ("suggestions", "anywhere"):
            ids = ranking.suggestions(count).ids
        else:
            ids = ranking.page(count).results.ids
        ids = ids[self._thing.clear(ids)]
        is_right = self._thing.is_in(ids) ^ (self._random.random(len(ids)) < self._errors)
        right = ids[is_right & (self._habit != "only wrong")]
        return marked(query, right.tolist(), ids[~is_right].tolist())


def log_uniform_ranks(size: int, count: int, head: float, random: np.random.Generator) -> Ids:
    """Even over the first `head` ranks, and from there even in the logarithm."""
    drawn = head * (np.exp(random.uniform(0, np.log1p(size / head), count * bool(size))) - 1)
    return np.asarray(np.minimum(drawn, size - 1), np.int64)


def _log_uniform(low: float, high: float, random: np.random.Generator) -> int:
    return int(np.exp(random.uniform(np.log(low), np.log(max(low, high) + 1))))
