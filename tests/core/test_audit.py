"""The audit's intervals hold, whatever the concept's size and however wrong its probabilities."""

import numpy as np
import pytest
from scipy.special import expit

from core.query import audit
from core.query.tuning import TUNED
from lab.evaluation.finding import measure
from lab.evaluation.sources import classes_of
from tests.core.generated import lifelike

PICTURES = 50_000


def audited(truth, probabilities, judged, random):
    """The estimate for pictures that are right or not like this."""
    rows = audit.draw(probabilities, judged, random, TUNED)
    logits, everything = audit.logits_of(probabilities[rows]), audit.histogram(probabilities)
    draw = audit.Draw(tuple(logits), tuple(truth[rows]), tuple(everything), 0)
    left = np.delete(probabilities, rows)
    sides = (tuple(audit.histogram(left[side])) for side in (left >= 0.4, left < 0.4))
    return audit.estimate((audit.Stratum(*sides, int(truth[rows].sum()), (draw,)),), TUNED)


def scored(count, separation, random, size=PICTURES):
    """The model's logits are too high or low and too steep or flat, as real ones are."""
    truth = np.arange(size) < count
    scores = random.standard_normal(size) + separation * truth
    logits = separation * (scores - separation / 2) + np.log(count / (size - count))
    return truth, expit(logits * np.exp(random.normal(0, 0.15)) + random.normal(0, 0.6))


@pytest.mark.parametrize(("count", "widest"), [(40, 4), (600, 1.6), (15_000, 1.2)])
def test_the_total_is_held_and_not_by_a_useless_range(count, widest):
    random = np.random.default_rng(0)
    each = (scored(count, separation, random) for separation in np.linspace(2.2, 4.5, 20))
    low, high = np.array([audited(*pair, 200, random).total for pair in each]).T
    assert np.mean((low <= count) & (count <= high)) >= 0.8
    assert np.median(high / low) < widest


def test_more_judgements_narrow_it_until_nothing_is_in_doubt():
    random = np.random.default_rng(0)
    pair = scored(300, 3, random, 2000)
    widths = [np.ptp(audited(*pair, judged, random).total) for judged in (50, 400, 2000)]
    assert widths[0] > widths[1] > widths[2] == 0
    assert audited(*pair, 2000, random)[:4] == ((300, 300), (1, 1), (1, 1), 0)


def test_a_model_that_knows_nothing_is_not_taken_for_complete():
    random = np.random.default_rng(0)
    truth, (_, probabilities) = random.random(PICTURES) < 0.1, scored(100, 4, random)
    found = audited(truth, probabilities, 200, random)
    assert found.recall[1] < 0.1 and found.precision[1] < 0.7
    assert found.total[0] < 5000 < 1.2 * found.total[1]


def test_it_says_about_how_many_more_judgements_will_settle_it():
    random, said, took = np.random.default_rng(0), [], []
    for _ in range(40):
        pair = scored(3000, 3.9, random)
        if needed := audited(*pair, 25, random).needed:
            said.append(needed)
            settled = (n for n in range(25, 500, 25) if not audited(*pair, 25 + n, random).needed)
            took.append(next(settled, 500))
    assert len(said) > 10 and 0.5 <= np.median(said) / np.median(took) <= 2


@pytest.mark.parametrize(
    ("judged", "usable"),
    [("", 0), ("yyyy", 4), ("nyyy", 0), ("yynynnyn", 2), ("y" * 9 + "n" + "y" * 5 + "nn", 15)],
)
def test_only_a_stretch_that_is_nearly_all_judged_counts(judged, usable):
    assert audit.usable([each == "y" for each in judged]) == usable


@pytest.mark.trial
def test_it_stays_honest_while_the_engine_learns_from_it():
    pictures, _ = lifelike(40, 250, bits=1024, noise=1.9)
    found = measure(pictures, classes_of(pictures)[::4], seed=0)
    for row in found["audit"].values():
        assert min(row["total_held"], row["precision_held"], row["recall_held"]) >= 0.6, found
    matches = found["matches"]
    assert matches["whole, 100 marks"]["f1"] > matches["whole, 0 marks"]["f1"] + 0.1
    assert min(row["precision"] for name, row in matches.items() if "whole" in name) > 0.8
