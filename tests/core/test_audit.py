"""The audit's intervals hold, whatever the concept's size and however well it is ranked."""

import numpy as np
import pytest

from core.evaluation.finding import measure
from core.query import audit
from core.query.tuning import TUNED
from tests.core.generated import lifelike

PICTURES = 50_000


def audited(truth, judged, random, matches=0):
    """The estimate for a ranking whose pictures are right or not like this."""
    ranks = audit.draw_ranks(len(truth), judged, matches, random, TUNED)
    draw = audit.Draw(tuple(ranks.tolist()), tuple(truth[ranks].tolist()), len(truth), 0, 0)
    left, known = int((ranks >= matches).sum()), int(truth[ranks].sum())
    unjudged_matches = matches - (len(ranks) - left)
    return audit.estimate(
        [draw], len(truth) - len(ranks), known, len(ranks), unjudged_matches, TUNED
    )


def ranked(count, separation, random):
    """Scores are normal, so the curve that the audit assumes is not the true one."""
    truth = np.arange(PICTURES) < count
    return truth[np.argsort(-(random.standard_normal(PICTURES) + separation * truth))]


@pytest.mark.parametrize(("count", "widest"), [(40, 12), (600, 3), (15_000, 2)])
def test_the_total_is_held_and_not_by_a_useless_range(count, widest):
    random = np.random.default_rng(0)
    rankings = (ranked(count, separation, random) for separation in np.linspace(2.2, 4.5, 20))
    low, high = np.array([audited(truth, 200, random, count).total for truth in rankings]).T
    assert np.mean((low <= count) & (count <= high)) >= 0.8
    assert np.median(high / low) < widest


def test_more_judgements_narrow_it_until_nothing_is_in_doubt():
    random = np.random.default_rng(0)
    truth = ranked(600, 3, random)[:2000]
    widths = [np.ptp(audited(truth, judged, random, 500).total) for judged in (50, 400, 2000)]
    assert widths[0] > widths[1] > widths[2] == 0
    assert audited(truth, 2000, random) == ((truth.sum(),) * 2, (1, 1), (1, 1))


def test_a_ranking_that_knows_nothing_is_not_taken_for_complete():
    random = np.random.default_rng(0)
    found = audited(ranked(5000, 0, random), 200, random, 100)
    assert found.recall[1] < 0.1 and found.precision[1] < 0.7
    assert found.total[0] < 5000 < 1.2 * found.total[1]


@pytest.mark.parametrize(
    ("judged", "usable"),
    [("", 0), ("yyyy", 4), ("nyyy", 0), ("yynynnyn", 2), ("y" * 9 + "n" + "y" * 5 + "nn", 15)],
)
def test_only_a_stretch_that_is_nearly_all_judged_counts(judged, usable):
    assert audit.usable([each == "y" for each in judged]) == usable


@pytest.mark.trial
def test_it_stays_honest_while_the_engine_learns_from_it():
    found = measure(lifelike(40, 250)[0], range(0, 40, 4), seed=0)
    for row in found["audit"].values():
        assert min(row["total_held"], row["precision_held"], row["recall_held"]) >= 0.6, found
    matches = found["matches"]
    assert matches["whole, 100 marks"]["f1"] > matches["whole, 0 marks"]["f1"] + 0.1
    assert min(row["precision"] for name, row in matches.items() if "whole" in name) > 0.8
