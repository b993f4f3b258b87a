"""What marks, neighbours and words to avoid do to a ranking and its matches."""

from dataclasses import replace

import numpy as np
import pytest

from core.descriptors.frames import FrameFeatures
from core.query.engine import Cursor, rank
from core.query.model import Model
from core.query.question import Query
from core.query.tuning import TUNED
from core.query.vectors import unit
from lab.evaluation.search import average_precision
from tests.core.generated import WIDTH, accepted, blobs, centres, encoded, first, lifelike


@pytest.fixture(scope="module")
def hard():
    return lifelike(40, 200, noise=1.6)


def mean_precision(pictures, queries, tuning=TUNED):
    found = (first(3000, q, pictures.corpus, tuning=tuning).ids for q in queries)
    return np.mean([average_precision(pictures.labels[i - 1] == n) for n, i in enumerate(found)])


def test_spreading_improves_the_ranking(hard):
    pictures = replace(hard[0], features=None)
    queries = [Query(pictures.members(label)[:2]) for label in range(12)]
    alone = mean_precision(pictures, queries, replace(TUNED, neighbour_share=0))
    assert mean_precision(pictures, queries) > alone + 0.01


def test_wrong_marks_alone_do_not_push_the_right_pictures_away(hard):
    pictures, subjects = hard
    before, after = [], []
    for label in range(12):
        ids = first(3000, Query(text=subjects[label]), pictures.corpus).ids
        before.append(Query(text=subjects[label]))
        after.append(Query([], ids[pictures.labels[ids - 1] != label][:20], text=subjects[label]))
    assert mean_precision(pictures, after) > mean_precision(pictures, before)


@pytest.mark.parametrize("noise", [0.3, 1])
def test_a_group_that_stands_apart_is_matched_to_its_last_picture(noise):
    pictures = blobs([80, 200, 200], noise=noise)
    for examples in (1, 5):
        found = rank(Query(range(1, examples + 1)), pictures.corpus)
        assert sorted(found.matches().ids) == list(range(1, 81))


def test_a_later_picture_in_the_gap_under_the_matches_is_in_doubt():
    pictures, subjects = blobs([80, 200, 200], noise=0.6), centres(5)
    query = Query(pictures.members(0)[:8], pictures.members(1)[:4])
    found = rank(query, pictures.corpus, matches=True)
    assert sorted(found.matches().ids) == list(range(1, 81))
    noise = 0.6 * unit(np.random.default_rng(5).standard_normal((40, WIDTH), np.float32))
    doubting, verdicts = replace(found.model, min_probability=found.model.doubt), {}
    for name, centre in (("same", subjects[0]), ("akin", unit(subjects[0] + subjects[4]))):
        later = encoded(np.zeros(40, np.intp), unit(centre + noise))
        verdicts[name] = accepted(found.model, later).mean(), accepted(doubting, later).mean()
    assert verdicts["same"][0] > 0.9
    assert verdicts["akin"][0] < 0.2 and verdicts["akin"][1] > 0.9


def test_what_is_avoided_is_sought_in_every_region_and_goes_last():
    random, subjects = np.random.default_rng(0), centres(60)
    held = np.array([random.choice(np.arange(2, 60), 6, replace=False) for _ in range(1500)])
    held[:200, 0], held[100:400, 1] = 0, 1  # Streets, and cars.
    regions = unit(subjects[held] + 0.7 * unit(random.standard_normal((1500, 6, WIDTH), "f")))
    wholes = unit(regions.mean(axis=1))
    frames = [
        FrameFeatures.of(*each, np.zeros((6, 4))) for each in zip(wholes, regions, strict=True)
    ]
    corpus = encoded(np.zeros(1500, np.intp), wholes).with_regions(frames).corpus

    for wanted in (Query(text=subjects[0]), Query(range(1, 9))):
        assert (first(90, wanted, corpus).ids > 100).mean() > 0.2
        query = replace(wanted, without=subjects[1])
        found = rank(query, corpus, depth=1500, matches=True)
        ids, scores, _, probabilities = found.page(1500).results
        assert (ids[:80] <= 100).all() and (found.matches().ids <= 100).all()
        assert len(ids) == 1500 - len(query.positives) and (np.diff(scores) <= 0).all()
        assert probabilities[-1] == 0
        assert np.array_equal(first(30, query, corpus).ids, ids[:30])
        saved = Model.from_bytes(found.model.to_bytes())
        assert saved.avoids(np.arange(101, 401), corpus.pictures).mean() > 0.97
        assert np.array_equal(first(1500, wanted, corpus, cursor=Cursor(saved)).ids, ids)


def test_a_few_alike_matches_do_not_shut_out_later_pictures_that_vary_more():
    pictures = blobs([5, 200, 200], noise=0.3)
    model = rank(Query([1, 2, 3]), pictures.corpus).model
    noise = unit(np.random.default_rng(5).standard_normal((40, WIDTH), np.float32))
    later = encoded(np.zeros(40, np.intp), unit(centres(3)[0] + noise))
    assert accepted(model, later).mean() > 0.9
