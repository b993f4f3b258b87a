"""Learns the reranker's weights and the calibrating network from simulated sessions.

What a user is asked depends on the model, so it takes three passes, each with the last one's fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from core.ensemble import Ensemble
from core.query.calibration import INPUTS, Evidence, inputs
from core.query.engine import ranking_of
from core.query.fitted import Fitted
from core.query.fitting import Fit, fit
from core.query.question import MIN_PROBABILITY, Query
from core.query.reranking import SHAPE
from core.query.tuning import Tuning
from core.query.vectors import Flags, Scores, Vectors
from lab.evaluation.ensembles import fit_ensemble
from lab.evaluation.situations import Situation, Source, User, log_uniform_ranks, situation

_PASSES = 0.15, 0.25, 0.6  # Their shares of the sessions.
_ROWS = 48  # Pictures from each round.
_ARRIVALS = 600
_GAP = 0.012
_NETWORKS = 6


class Round(NamedTuple):
    """What one ranking of a simulated session teaches."""

    source: str
    evidence: Evidence
    scores: Scores
    truths: Flags
    pairs: Scores
    """For a right candidate and a wrong one: the differences in scan score and in each term."""


def fitted_to(sources: Sequence[Source], sessions: int, seed: int, tuning: Tuning) -> Fitted:
    first, second, third = (round(share * sessions) for share in _PASSES)
    random, fitted = np.random.default_rng(seed), untrained()
    rounds = list(simulate(sources, first, random, replace(tuning, fitted=fitted)))
    fitted = replace(fitted, reranking=reranking_weights(rounds))
    rounds = []
    for count, members in ((second, 2), (third, _NETWORKS)):
        rounds += simulate(sources, count, random, replace(tuning, fitted=fitted))
        fitted = Fitted(fitted.reranking, networks(rounds, members, seed))
    return fitted


def untrained() -> Fitted:
    """The scan's own order, with even odds at a cosine of a quarter."""
    line = np.zeros((INPUTS + 1, 1), np.float32)
    line[[0, -1], 0] = 40, -10
    limits = np.tile(np.array([[-1], [1]], np.float32), INPUTS)
    return Fitted(np.zeros(SHAPE, np.float32), Ensemble(limits, (line[None],)))


def simulate(
    sources: Sequence[Source], sessions: int, random: np.random.Generator, tuning: Tuning
) -> Iterator[Round]:
    for _ in tqdm(range(sessions), "sessions", leave=False, disable=None):
        now = situation(sources, random)
        user, query = User(now.thing, random), now.query
        for count in (*user.batches(), 0):
            fitted = fit(query, now.corpus, now.options, 0, MIN_PROBABILITY, tuning)
            ranking = ranking_of(fitted, query, now.corpus, now.options, tuning)
            scores, truths = _examples(now, query, fitted, random)
            yield Round(
                now.source.name, fitted.evidence, scores, truths, _pairs(now, fitted, random)
            )
            query = user.judged(query, ranking, count) if count else query


def _examples(
    now: Situation, query: Query, fitted: Fit, random: np.random.Generator
) -> tuple[Scores, Flags]:
    """Pictures are chosen by their scores alone, so the share that is right stays as it is."""
    model, everything = fitted.model, now.source.pictures.corpus.pictures
    order = np.argsort(-fitted.scores)
    ids, scores = fitted.scan.found.ids[order], fitted.scores[order]
    likely = int((model.curve.probabilities(scores) > 0.2).sum())
    ranks = [log_uniform_ranks(len(ids), _ROWS // 2, head, random) for head in (4, likely + 10)]
    rows = np.unique(np.concatenate(ranks))

    # Pictures that arrive later say what lies in the gaps between a collection's scores.
    outside = now.source.pictures.corpus.index.top_k(model.weights, _ARRIVALS, allowed=now.outside)
    later = outside.ids[log_uniform_ranks(len(outside.ids), _ROWS, 20, random)]
    later = np.unique(np.r_[later, random.permutation(query.marked)[:2]])
    later_scores = model.scores(everything.bags(later).scanned(model.weights), everything)
    apart = abs(later_scores[:, None] - fitted.evidence.levels.scores).min(axis=1) > _GAP
    gaps = random.permutation(np.flatnonzero(apart))[: _ROWS // 6]

    sample = now.corpus.sample.scanned(model.weights).without(query.marked)
    sample = sample.take(query.allows(sample.ids) & (sample.scores < fitted.scan.bound))
    deep = sample.take(np.argsort(-sample.scores))
    deep = deep.take(np.unique(log_uniform_ranks(len(deep.ids), _ROWS // 3, 10, random)))

    ids = np.r_[ids[rows], later[gaps], deep.ids]
    scores, clear = np.r_[scores[rows], later_scores[gaps], deep.scores], now.thing.clear(ids)
    return scores[clear], now.thing.is_in(ids[clear])


def _pairs(now: Situation, fitted: Fit, random: np.random.Generator) -> Scores:
    rows = np.unique(log_uniform_ranks(len(fitted.terms), 2 * _ROWS, 40, random))
    found = fitted.scan.found.take(rows)
    values = np.c_[found.scores, fitted.terms[rows].reshape(len(rows), np.prod(SHAPE))]
    is_right, clear = now.thing.is_in(found.ids), now.thing.clear(found.ids)
    right, wrong = values[is_right], values[~is_right & clear]
    count = min(len(right) * len(wrong), _ROWS)
    return np.asarray(random.choice(right, count) - random.choice(wrong, count))


def reranking_weights(rounds: Sequence[Round]) -> Vectors:
    """By pairwise logistic regression, as in RankNet. The scan's score keeps a weight of 1."""
    from sklearn.linear_model import LogisticRegression

    pairs = np.concatenate([each.pairs for each in rounds]) / 0.02
    signs = np.resize([1, -1], len(pairs))
    regression = LogisticRegression(C=0.01, fit_intercept=False, max_iter=1000)
    [[own, *weights]] = regression.fit(pairs * signs[:, None], signs).coef_
    return np.asarray(np.reshape(weights, SHAPE) / own, np.float32)


def _weight(evidence: Evidence) -> int:
    """Most searches end after their first round, which is also the hardest to judge."""
    if len(evidence.right) or len(evidence.wrong):
        return 1
    return 7 if evidence.kind.has_words else 2


def networks(rounds: Sequence[Round], count: int, seed: int) -> Ensemble:
    rounds = [each for each in rounds for _ in range(_weight(each.evidence))]
    rows = np.concatenate([inputs(each.evidence, each.scores) for each in rounds])
    truths = np.concatenate([each.truths for each in rounds])
    return fit_ensemble(rows, truths, hidden=(64, 32), decay=0.15, count=count, seed=seed)
