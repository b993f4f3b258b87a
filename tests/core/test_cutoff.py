"""The count of matches answers to marks near the cut-off, and not to those far from it."""

from dataclasses import replace

import numpy as np
import pytest

from core.query.cutoff import Evidence, estimate_cutoff
from core.query.engine import answer, warm_up
from core.query.question import Options, Query
from core.query.tuning import TUNED
from core.query.vectors import scan_scores
from tests.core.generated import lifelike

CONCEPTS = 7
# Any right marks end the wariness of rare things, which test_finding.py covers.
UNWARY = replace(TUNED, wary_among=1e12)


@pytest.fixture(
    scope="module",
    params=[(50, 40), (200, 500), pytest.param((200, 5000), marks=pytest.mark.trial)],
    ids=["2,000", "100,000", "1,000,000"],
)
def collection(request):
    warm_up()
    return lifelike(*request.param)


def growth(pictures, subjects, label, examples):
    """What each kind of mark multiplies the estimated matches by. No examples means words."""
    start = pictures.members(label)[:examples]

    def ask(right=(), wrong=()):
        query = Query([*start, *right], wrong, text=None if examples else subjects[label])
        options = Options(rerank=False)
        return answer(query, pictures.corpus, options, depth=2000, matches=True, tuning=UNWARY)

    first = ask()
    weights, cutoff = first.classifier.weights, first.classifier.cutoff
    strangers = np.flatnonzero(pictures.labels[:200] != label) + 1
    unrelated = strangers[scan_scores(pictures.codes[strangers - 1], weights) < cutoff / 3]
    ids, scores, _ = first.ranking
    best = ids[pictures.labels[ids - 1] == label]
    near = ids[np.argsort(abs(scores - cutoff))]
    near_right = pictures.labels[near - 1] == label
    later = {
        "one unrelated, wrong": ask(wrong=unrelated[:1]),
        "twenty unrelated, wrong": ask(wrong=unrelated[:20]),
        "the best, right": ask(right=best[:1]),
        "the twenty best, right": ask(right=best[:20]),
        "near, wrong": ask(wrong=near[~near_right][:10]),
        "near, right": ask(right=near[near_right][:10]),
    }
    # One example can match a mere few of its class, and so small a count moves with any weight.
    few = len(pictures.members(label)) / 50 if examples == 1 else 0
    before = len(first.matches.ids) + few
    return {name: (len(each.matches.ids) + few) / before for name, each in later.items()}


@pytest.mark.parametrize("examples", [0, 1, 5, 15])
def test_only_marks_near_the_cutoff_move_the_count(collection, examples):
    trials = [growth(*collection, 4 * concept, examples) for concept in range(CONCEPTS)]
    usual = {name: np.median([trial[name] for trial in trials]) for name in trials[0]}
    assert all(0.75 < trial["one unrelated, wrong"] < 1.35 for trial in trials)
    assert 0.85 < usual["twenty unrelated, wrong"] < 1.15
    if examples != 1:  # From one picture, a second teaches so much that it finds many more.
        assert 0.85 < usual["the best, right"] < 1.15
        assert 0.6 < usual["the twenty best, right"] < 1.6
    if examples > 1:
        assert usual["near, wrong"] < usual["near, right"] > 1


@pytest.mark.parametrize("examples", [0, 5, 15, 200])
def test_each_mark_pushes_the_cutoff_away_from_itself(examples):
    random = np.random.default_rng(0)
    sample = np.r_[random.normal(0, 0.06, 1019), random.normal(0.25, 0.06, 5)]
    start = random.normal(0.25, 0.06, examples)

    def cutoff(right=(), wrong=()):
        evidence = Evidence(np.r_[start, right], np.array(wrong), sample, 1)
        return estimate_cutoff(evidence, Evidence(start, start[:0], sample, 1), TUNED)

    first = cutoff()
    assert cutoff(wrong=[0.0]) == cutoff(wrong=[0.1] * 20) == first
    assert cutoff(right=[-0.1]) == cutoff(right=[0.6]) == pytest.approx(first, abs=0.004)
    near = first + np.linspace(-0.02, 0.02, 10 + examples // 2)
    assert cutoff(wrong=near) > first + 0.01
    assert cutoff(right=near) < first - 0.01
    assert all(cutoff(wrong=[score]) >= first for score in np.linspace(-0.1, 0.6, 15))


def test_a_typical_positive_matches_until_wrong_marks_reach_it():
    sample, positives = np.random.default_rng(0).normal(0, 0.06, 1024), np.full(5, 0.02)
    alone = Evidence(positives, positives[:0], sample, typical=0.15)

    def cutoff(wrong):
        return estimate_cutoff(alone._replace(negatives=np.full(10, wrong)), alone, TUNED)

    assert estimate_cutoff(alone, alone, TUNED) == cutoff(0.0) == pytest.approx(0.12)
    assert cutoff(0.16) > 0.14
