"""Probabilities mean what they say, on data of a kind that they were not fitted to."""

import numpy as np
import pytest

from core.query.engine import rank, warm_up
from core.query.fitted import Fitted
from core.query.question import Query
from core.query.tuning import TUNED, Tuning
from core.query.vectors import unit
from lab.evaluation.fitting import fitted_to
from lab.evaluation.situations import Source
from lab.evaluation.sources import classes_of
from lab.evaluation.things import Thing
from tests.core.generated import WIDTH, blobs, centres, first, lifelike


@pytest.fixture(
    scope="module",
    params=[(50, 40), (200, 500), pytest.param((200, 5000), marks=pytest.mark.trial)],
    ids=["2,000", "100,000", "1,000,000"],
)
def collection(request):
    warm_up()
    return lifelike(*request.param, bits=1024 if request.param[1] < 5000 else 256, noise=1.3)


def taught(pictures, thing, query, rounds, tuning=TUNED):
    """The ranking before any round, and after each."""
    for _ in range(rounds + 1):
        yield (ranking := rank(query, pictures.corpus, matches=True, tuning=tuning))
        query = thing.judged(query, ranking.suggestions(10).ids)


def f1(ranking, thing):
    ids = ranking.matches().ids
    return 2 * thing.is_in(ids).sum() / (len(ids) + len(thing.ids))


def test_right_answers_help_and_the_probabilities_come_true(collection):
    pictures, _ = collection
    scores, said, truths = [], [], []
    for thing in classes_of(pictures)[: 40 if len(pictures.labels) < 10_000 else 10]:
        rankings = list(taught(pictures, thing, Query(thing.ids[:5]), 4))
        scores.append([f1(each, thing) for each in rankings])
        for found in (each.likely(0.05) for each in rankings[1:]):
            said += found.probabilities.tolist()
            truths += thing.is_in(found.ids).tolist()
    before, after_ten, *_, after_forty = np.mean(scores, axis=0)
    assert before - 0.02 < after_ten and max(before, after_ten) < after_forty
    said, truths = np.array(said), np.array(truths)
    for low, high in ((0.05, 0.3), (0.3, 0.7), (0.7, 1)):
        band = (low <= said) & (said <= high)
        assert truths[band].mean() == pytest.approx(said[band].mean(), abs=0.2)


def test_a_mark_far_from_the_line_hardly_moves_the_count(collection):
    pictures, _ = collection
    growth = []
    for thing in classes_of(pictures)[:32:4]:
        *_, ranking = taught(pictures, thing, query := Query(thing.ids[:15]), 0)
        stranger = first(1500, query, pictures.corpus).ids[-1:] if len(thing.ids) < 100 else None
        stranger = np.flatnonzero(pictures.labels == 49)[:1] + 1 if stranger is None else stranger
        marks = stranger, ranking.page(1).results.ids
        counts = (len(rank(thing.judged(query, m), pictures.corpus).matches().ids) for m in marks)
        growth.append([count / len(ranking.matches().ids) for count in counts])
    assert np.allclose(np.median(growth, axis=0), 1, atol=0.15)


def test_words_for_what_is_not_there_match_nothing():
    pictures = blobs([100] * 30)
    words = unit(np.random.default_rng(7).standard_normal((10, WIDTH), np.float32))
    assert [len(rank(Query(text=each), pictures.corpus).matches().ids) for each in words] == [
        0
    ] * 10
    assert len(rank(Query(text=centres(1)[0]), pictures.corpus).matches().ids) == 100


@pytest.mark.parametrize("size", [50_000, pytest.param(1_000_000, marks=pytest.mark.trial)])
@pytest.mark.parametrize("share", [0.4, 50])
def test_a_very_common_thing_and_a_very_rare_one_can_both_be_taught(size, share):
    count = int(share * size) if share < 1 else share
    pictures = blobs([count] + [(size - count) // 60] * 60, noise=1.8)
    thing = Thing("", pictures.members(0))
    *_, ranking = taught(pictures, thing, Query(thing.ids[:5]), 4)
    assert f1(ranking, thing) > 0.85


def test_a_fit_learns_from_its_sessions_and_its_file_holds_it(tmp_path):
    pictures, _ = lifelike(16, 30, noise=1.3)
    things = classes_of(pictures)
    fitted = fitted_to([Source("lifelike", 1, pictures, things[::2])], 150, 0, TUNED)
    fitted.save(tmp_path / "fitted.npz")
    tuning = Tuning(Fitted.load(tmp_path / "fitted.npz"))
    rankings = (rank(Query(t.ids[:5]), pictures.corpus, tuning=tuning) for t in things[1::2])
    assert np.mean(list(map(f1, rankings, things[1::2]))) > 0.8
    assert not np.allclose(fitted.reranking, TUNED.fitted.reranking)
