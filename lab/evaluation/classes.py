"""Exclusive classes, mistakes and samples on labelled pictures, beside plain cosine."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from core.labels.classes import RIVALS, Classes, Weights, fit_softmax, rivalry
from core.labels.embedding import Embeddings, as_directions, embed_stored, length
from core.labels.marks import wrong_marks
from core.labels.sampling import diverse_sample, random_sample
from core.query.vectors import Ids, Numbers, Vectors, unit
from lab.evaluation.labelled import Labelled
from lab.evaluation.things import Thing

_TESTED = 200
_PLANTED, _LISTED = 20, 30


class Trial(NamedTuple):
    rows: Embeddings
    labels: Numbers
    tests: Embeddings
    answers: Numbers
    strangers: Embeddings


def rows_of(pictures: Labelled) -> Embeddings:
    return embed_stored(np.arange(1, len(pictures.labels) + 1), pictures.corpus)


def trials(
    rows: Embeddings, labels: Numbers, foreign: Embeddings, random: np.random.Generator
) -> Iterator[Trial]:
    """Few and many classes, of even and uneven sizes. Half of the strangers are other classes."""
    classes = np.unique(labels)
    for count in (2, 2, 3, 6, len(classes) // 3, 3 * len(classes) // 4):
        for least, most in ((1, 1), (1, 1), (2, 4), (1, 20), (8, 25)):
            chosen, others = np.split(random.permutation(classes), [count])
            members = [random.permutation(np.flatnonzero(labels == each)) for each in chosen]
            taught = [own[:-2][: random.integers(least, most + 1)] for own in members]
            left = np.setdiff1d(np.concatenate(members), train := np.concatenate(taught))
            tests, numbers = random.choice(left, _TESTED), np.zeros(labels.max() + 1, np.int64)
            numbers[chosen] = np.arange(count)
            near = random.choice(rows[np.isin(labels, others)], _TESTED // 4)
            strangers = np.r_[near, random.choice(foreign, _TESTED // 4)]
            own = numbers[labels]
            yield Trial(rows[train], own[train], rows[tests], own[tests], strangers)


def centred(trial: Trial) -> Trial:
    """As imported vectors are: seen from the middle of their own collection."""
    return _moved(trial, -as_directions(np.r_[trial.rows, trial.tests]).mean(axis=0))


def narrowed(trial: Trial, random: np.random.Generator) -> Trial:
    """As the products of one shop are, which have much in common."""
    shared = unit(random.standard_normal(trial.rows.shape[1:], np.float32))
    return _moved(trial, shared * np.float32(random.uniform(0.5, 1.2)))


def _moved(trial: Trial, step: Vectors) -> Trial:
    def moved(rows: Embeddings) -> Embeddings:
        return (unit(as_directions(rows) + step) * length(rows)).clip(-127, 127).astype(np.int8)

    rows, labels, tests, answers, strangers = trial
    return Trial(moved(rows), labels, moved(tests), answers, moved(strangers))


def fitted_to(tried: Sequence[Trial]) -> Weights:
    prior, contests = np.full(3, 5, np.float32), []
    for trial in tried:
        scores = Classes(trial.rows, trial.labels).scores(trial.tests)
        _, own = rivalry(scores, trial.answers, prior)
        contests.append(
            np.pad(own, [(0, 0), (0, RIVALS - own.shape[1]), (0, 0)], constant_values=-9)
        )
    weights = Weights(softmax=_rounded(fit_softmax(np.concatenate(contests), prior)))
    sides = []
    for trial in tried:
        model = Classes(trial.rows, trial.labels, weights=weights)
        sides += [model.evidence(trial.tests)[1], -model.evidence(trial.strangers)[1]]
    signed = np.concatenate(sides)
    found = minimize(
        lambda w: np.logaddexp(0, -signed @ w).sum() + w @ w / 2,
        np.zeros(signed.shape[1]),
        jac=lambda w: w - expit(-signed @ w) @ signed,
    )
    return weights._replace(known=_rounded(found.x))


def _rounded(weights: Vectors) -> tuple[float, ...]:
    return tuple(round(float(each), 2) for each in weights)


def recognition(
    rows: Embeddings, labels: Numbers, taught: Numbers, strangers: Embeddings
) -> dict[str, float]:
    """On the pictures that were not `taught`."""
    tests, answers = np.delete(rows, taught, axis=0), np.delete(labels, taught)
    names, own = np.unique(labels[taught], return_inverse=True)
    model = Classes(rows[taught], own)
    classes, probabilities = model.best(tests, 1)
    nearest = (as_directions(tests) @ as_directions(rows[taught]).T).argmax(axis=1)
    is_right, is_likely = names[classes[:, 0]] == answers, probabilities[:, 0] >= 0.5
    return {
        "cosine": np.mean(labels[taught][nearest] == answers),
        "top-1": is_right.mean(),
        "over_.5": is_likely.mean(),
        "right_there": is_right[is_likely].sum() / max(is_likely.sum(), 1),
        "strangers_under_.5": np.mean(model.best(strangers, 1)[1] < 0.5),
    }


def planted_in_classes(
    rows: Embeddings, labels: Numbers, random: np.random.Generator
) -> dict[str, float]:
    """How many of the labels that were changed at random are among the first mistakes."""
    changed, given, count = (
        random.choice(len(rows), _PLANTED, False),
        labels.copy(),
        labels.max() + 1,
    )
    given[changed] = (given[changed] + random.integers(1, count, _PLANTED)) % count
    found = Classes(rows, given).mistakes(np.arange(len(rows)))
    return _hits(changed, found.places, _by_cosine(rows, given))


def planted_in_marks(
    pictures: Labelled, rows: Embeddings, thing: Thing, random: np.random.Generator
) -> dict[str, float]:
    ids = np.flatnonzero(thing.clear(np.arange(1, len(rows) + 1))) + 1
    changed, given = random.choice(len(ids), _PLANTED, False), thing.is_in(ids).astype(np.int64)
    given[changed] ^= 1
    found = wrong_marks(ids, Classes(rows[ids - 1], given), None, pictures.corpus)
    return _hits(changed, found.places, _by_cosine(rows[ids - 1], given))


def _by_cosine(rows: Embeddings, labels: Numbers) -> Numbers:
    """First those that are much nearer to a picture with another label than to one with theirs."""
    alike, same = as_directions(rows) @ as_directions(rows).T, labels[:, None] == labels
    np.fill_diagonal(alike, -1)
    return np.argsort(np.where(same, alike, -1).max(1) - np.where(same, -1, alike).max(1))


def _hits(changed: Numbers, ours: Numbers, cosine: Numbers) -> dict[str, float]:
    orders = {"cosine": cosine, "ours": ours}
    return {name: np.isin(order[:_LISTED], changed).sum() for name, order in orders.items()}


def sampled(
    pictures: Labelled, rows: Embeddings, pool: Ids, size: int, seed: int
) -> dict[str, float]:
    """How many classes each sample holds, and the top-1 that it teaches outside the pool."""
    samples = {
        "random": random_sample(pool, size, seed),
        "diverse": diverse_sample(pool, size, seed, pictures.corpus),
    }
    figures, others = {}, np.delete(np.arange(len(rows)), pool - 1)
    for name, ids in samples.items():
        held, own = np.unique(pictures.labels[ids - 1], return_inverse=True)
        answers = held[Classes(rows[ids - 1], own).best(rows[others], 1)[0][:, 0]]
        figures[f"{name}_classes"] = float(len(held))
        figures[f"{name}_top-1"] = np.mean(answers == pictures.labels[others])
    return figures
