"""What marks, neighbours and words to avoid do to a ranking and its matches."""

from dataclasses import replace

import numpy as np
import pytest

from core.descriptors.frames import FrameFeatures
from core.evaluation.search import average_precision
from core.query.classifier import Classifier
from core.query.cutoff import Evidence
from core.query.engine import Cursor, answer
from core.query.question import Query
from core.query.sureness import Scanned, made_sure
from core.query.training_set import TrainingSet
from core.query.tuning import TUNED
from core.query.vectors import Examples, Scored, unit
from tests.core.generated import WIDTH, blobs, centres, encoded, lifelike


@pytest.fixture(scope="module")
def hard():
    return lifelike(40, 200, noise=1.6)


def mean_precision(pictures, queries, tuning=TUNED):
    found = (answer(q, pictures.corpus, depth=3000, tuning=tuning).ranking.ids for q in queries)
    return np.mean([average_precision(pictures.labels[i - 1] == n) for n, i in enumerate(found)])


def test_spreading_improves_the_ranking(hard):
    pictures = replace(hard[0], features=None)
    queries = [Query(pictures.members(label)[:2]) for label in range(12)]
    alone = mean_precision(pictures, queries, replace(TUNED, most_spread=0, least_spread=0))
    assert mean_precision(pictures, queries) > alone + 0.01


def test_wrong_marks_alone_do_not_push_the_right_pictures_away(hard):
    pictures, subjects = hard
    before, after = [], []
    for label in range(12):
        ids = answer(Query(text=subjects[label]), pictures.corpus, depth=3000).ranking.ids
        before.append(Query(text=subjects[label]))
        after.append(Query([], ids[pictures.labels[ids - 1] != label][:20], text=subjects[label]))
    assert mean_precision(pictures, after) > mean_precision(pictures, before)


def test_few_results_are_sure_where_scores_tail_off_without_a_break():
    """As in a large collection that lacks the thing: its look-alikes pass the first cut-off."""
    random = np.random.default_rng(0)
    scores = np.sort(0.045 * random.standard_t(6, 100_000))[::-1]
    examples = TrainingSet(Examples(blobs([1]).codes), Examples(blobs([1]).codes[:0]), None, None)
    evidence = Evidence(scores[:0], scores[:0], random.choice(scores, 1024), typical=1)
    first = Classifier(np.ones(1024, np.float32), cutoff=scores[200])
    sure, _ = made_sure(first, examples, evidence, Scanned(scores[:1001], len(scores)), TUNED)
    assert (scores > sure.cutoff).sum() < 30
    assert sure.doubt < first.cutoff


def test_in_a_large_collection_a_slope_of_good_scores_is_sure_only_with_many_examples():
    """A common thing gives such a slope, and so does the common neighbour of a rare one."""
    scores = 0.5 - 0.03 * np.log(np.arange(1, 1002))
    first = Classifier(np.ones(1024, np.float32), cutoff=scores[400])

    def matches(positives, among):
        codes = np.random.default_rng(0).integers(0, 256, (positives, 128), np.uint8)
        examples = TrainingSet(Examples(codes), Examples(codes[:0]), None, None)
        evidence = Evidence(np.full(positives, 0.4), scores[:0], np.zeros(1024), typical=1)
        sure = made_sure(first, examples, evidence, Scanned(scores, among), TUNED)
        return (scores > sure.classifier.cutoff).sum(), (scores > sure.likely).sum()

    sure, likely = matches(5, 100_000)
    assert sure < likely / 3
    assert matches(5, 2000)[0] > 20
    assert matches(20, 100_000)[0] > 20


@pytest.mark.parametrize("noise", [0.3, 1])
def test_a_group_that_stands_apart_is_matched_to_its_last_picture(noise):
    pictures = blobs([80, 200, 200], noise=noise)
    for examples in (1, 5):
        found = answer(Query(range(1, examples + 1)), pictures.corpus, matches=True)
        assert sorted(found.matches.ids) == list(range(1, 81))


def test_a_later_picture_in_the_gap_under_the_matches_is_in_doubt():
    pictures, subjects = blobs([80, 200, 200], noise=0.6), centres(5)
    query = Query(pictures.members(0)[:8], pictures.members(1)[:4])
    found = answer(query, pictures.corpus, matches=True)
    assert sorted(found.matches.ids) == list(range(1, 81))
    noise = 0.6 * unit(np.random.default_rng(5).standard_normal((40, WIDTH), np.float32))
    verdicts = {}
    for name, centre in (("same", subjects[0]), ("akin", unit(subjects[0] + subjects[4]))):
        later = encoded(np.zeros(40, np.intp), unit(centre + noise))
        scores = found.classifier.scores(Examples(later.codes, later.features))
        verdicts[name] = (
            np.mean(scores > found.classifier.cutoff),
            np.mean(scores > found.classifier.doubt),
        )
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
        assert (answer(wanted, corpus, depth=90).ranking.ids > 100).mean() > 0.2
        query = replace(wanted, without=subjects[1])
        found = answer(query, corpus, depth=1500, matches=True)
        ids, scores, _ = found.ranking
        assert (ids[:80] <= 100).all() and (found.matches.ids <= 100).all()
        assert len(ids) == 1500 - len(query.positives) and (np.diff(scores) <= 0).all()
        assert np.array_equal(answer(query, corpus, depth=30).ranking.ids, ids[:30])
        saved = Classifier.from_bytes(found.classifier.to_bytes())
        assert saved.avoids(corpus.bags(np.arange(101, 401))).mean() > 0.97
        again = answer(wanted, corpus, depth=1500, cursor=Cursor(saved, Scored.nothing()))
        assert np.array_equal(again.ranking.ids, ids)


def test_a_few_alike_matches_do_not_shut_out_later_pictures_that_vary_more():
    pictures = blobs([5, 200, 200], noise=0.3)
    classifier = answer(Query([1, 2, 3]), pictures.corpus).classifier
    noise = unit(np.random.default_rng(5).standard_normal((40, WIDTH), np.float32))
    later = encoded(np.zeros(40, np.intp), unit(centres(3)[0] + noise))
    assert classifier.accepts(Examples(later.codes, later.features)).all()
