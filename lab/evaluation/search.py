"""How well a first query ranks: by example and by words, beside float baselines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from core.query.engine import rank
from core.query.question import Options, Query
from core.query.vectors import Examples, Ids, Vectors
from lab.evaluation.baselines import SVM_WEIGHTS, FloatSearch, ranking
from lab.evaluation.labelled import Labelled

DEPTH = 25
OURS = "likethese"

Figures = dict[str, float]
Table = dict[str, Figures]


@dataclass(frozen=True, eq=False)
class Trial:
    """One query for one class."""

    label: int
    positives: Ids
    text: Vectors | None = None


Ranker = Callable[[Trial], Ids]


def draw_trials(pictures: Labelled, examples: int, each: int, seed: int) -> list[Trial]:
    """`each` random sets of examples for every class."""
    random = np.random.default_rng(seed)
    return [
        Trial(label, random.choice(pictures.members(label), examples, replace=False))
        for _ in range(each)
        for label in range(pictures.labels.max() + 1)
    ]


def word_trials(texts: Vectors) -> list[Trial]:
    return [Trial(label, np.empty(0, np.int64), text) for label, text in enumerate(texts)]


def by_example(pictures: Labelled, features: Vectors, trials: Sequence[Trial]) -> Table:
    plain, centred = (FloatSearch(pictures, features, centred=each) for each in (False, True))

    def baseline(scores: Callable[[Ids], Vectors]) -> Ranker:
        return lambda trial: ranking(scores(trial.positives), trial.positives)

    def best_svm(floats: FloatSearch) -> Figures:
        tried = (baseline(partial(floats.svm, weight=weight)) for weight in SVM_WEIGHTS)
        figures = (_quality(pictures, trials, ranker, "float SVM") for ranker in tried)
        return max(figures, key=lambda found: found["precision_at_25"])

    return _table(
        pictures,
        trials,
        {
            OURS: _ours(pictures),
            f"{OURS}, scan only": _ours(pictures, rerank=False),
            "mean of examples": baseline(plain.mean_of),
            "mean of examples, centred": baseline(centred.mean_of),
        },
    ) | {"float SVM": best_svm(plain), "float SVM, centred": best_svm(centred)}


def by_words(
    pictures: Labelled, features: Vectors, texts: Vectors, mean: Vectors, trials: Sequence[Trial]
) -> Table:
    """`texts` holds a vector for each class, and `trials` supply the examples that refine it."""
    floats = FloatSearch(pictures, features, centred=False)
    centred = texts - mean
    alone = {
        OURS: _ours(pictures),
        f"{OURS}, scan only": _ours(pictures, rerank=False),
        "float text search": lambda trial: ranking(
            floats.nearest(texts[trial.label]), trial.positives
        ),
    }
    refined = [replace(trial, text=centred[trial.label]) for trial in trials]
    return _table(pictures, word_trials(centred), alone) | _table(
        pictures, refined, {f"{OURS}, with the examples": _ours(pictures)}
    )


def augmented(pictures: Labelled, trials: Sequence[Trial], pooled: Examples) -> Table:
    """`pooled` holds each trial's examples in turn, each pooled with its copies."""

    def ranker(trial: Trial) -> Ids:
        start = trials.index(trial) * len(trial.positives)
        examples = pooled.take(slice(start, start + len(trial.positives)))
        return _whole_ranking(pictures, Query(positive_examples=examples, cropped=trial.positives))

    return _table(pictures, trials, {f"{OURS}, augmented examples": ranker})


def average_precision(right: NDArray[np.bool_]) -> float:
    return float((np.cumsum(right) / np.arange(1, len(right) + 1))[right].mean())


def _ours(pictures: Labelled, *, rerank: bool = True) -> Ranker:
    return lambda trial: _whole_ranking(pictures, Query(trial.positives, text=trial.text), rerank)


def _whole_ranking(pictures: Labelled, query: Query, rerank: bool = True) -> Ids:
    options, depth = Options(rerank=rerank), len(pictures.labels)
    found = rank(query, pictures.corpus, options, depth=depth, tuning=pictures.tuning)
    return found.page(depth).results.ids


def _table(pictures: Labelled, trials: Sequence[Trial], rankers: Mapping[str, Ranker]) -> Table:
    return {name: _quality(pictures, trials, ranker, name) for name, ranker in rankers.items()}


def _quality(pictures: Labelled, trials: Sequence[Trial], ranker: Ranker, name: str) -> Figures:
    top, average = [], []
    for trial in tqdm(trials, name, leave=False, disable=None):
        right = pictures.labels[ranker(trial) - 1] == trial.label
        top.append(right[:DEPTH].mean())
        average.append(average_precision(right))
    return {"precision_at_25": float(np.mean(top)), "map": float(np.mean(average))}
