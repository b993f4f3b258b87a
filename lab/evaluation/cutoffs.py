"""Which results a first query takes for matches, as a concept goes from absent to common."""

from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from core.query.engine import rank
from core.query.question import Query
from lab.evaluation.labelled import Labelled, filter_of
from lab.evaluation.search import Table, Trial

RARE = 5


def cutoff_quality(pictures: Labelled, trials: Sequence[Trial], seed: int) -> Table:
    """For each situation: mean precision and recall, and the median number of matches.

    Precision is taken over the queries that matched anything.
    """
    random = np.random.default_rng(seed)
    outcomes: dict[str, list[tuple[int, int, int]]] = {}
    for trial in tqdm(trials, "queries", leave=False, disable=None):
        for name, present, part, query in _situations(pictures, trial, random):
            matches = rank(query, part.corpus, matches=True, tuning=part.tuning).matches()
            ids = np.setdiff1d(matches.ids, query.marked_right)
            right = (part.labels[ids - 1] == trial.label).sum()
            outcomes.setdefault(name, []).append((right, len(ids), present))
    table: Table = {}
    for name, rows in outcomes.items():
        right, found, there = np.array(rows).T
        table[name] = {"matches": round(np.median(found)), "present": round(np.median(there))}
        if there.all():
            precision = np.mean(right[found > 0] / found[found > 0]) if found.any() else 0
            table[name] |= {"precision": float(precision), "recall": float(np.mean(right / there))}
    return table


def _situations(
    pictures: Labelled, trial: Trial, random: np.random.Generator
) -> Iterator[tuple[str, int, Labelled, Query]]:
    wanted = np.setdiff1d(pictures.members(trial.label), trial.positives)
    others = pictures.labels != trial.label
    yield "whole class", len(wanted), pictures, Query(trial.positives, text=trial.text)

    strangers = random.permutation(np.flatnonzero(others) + 1)
    examples = np.arange(len(trial.positives)) + 1
    for name, kept, rest in (
        ("a third", wanted, strangers[: 2 * len(wanted)]),
        ("rare", wanted[:RARE], strangers),
    ):
        part = pictures.part(np.concatenate([trial.positives, random.permutation([*kept, *rest])]))
        yield name, len(kept), part, Query(examples, text=trial.text)
    allowed = filter_of(others)
    yield "filtered out", 0, pictures, Query(trial.positives, text=trial.text, allowed=allowed)
