"""Classes, their mistakes and samples, on made-up vectors."""

import numpy as np
import pytest

from core.labels.classes import Classes, Scatter
from core.labels.embedding import as_directions, embed_stored, length
from core.labels.sampling import diverse_sample, random_sample
from core.query.vectors import unit
from index.local import LocalIndex
from lab.evaluation.labelled import Labelled

WIDTH = 128


def rows_around(centres, labels, random, spread=0.8, nuisance=0):
    """`nuisance` varies every class in the same few directions, as light and background do."""
    noise = spread * random.standard_normal((len(labels), centres.shape[1]))
    noise[:, :6] += nuisance * random.standard_normal((len(labels), 6))
    vectors = unit(centres[labels] + noise)
    return (vectors * length(vectors)).clip(-127, 127).astype(np.int8)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("count", "each"), [(2, 1), (2, 40), (30, 1), (30, 4), (1000, 3)])
def test_members_are_recognised_and_strangers_are_not(random, count, each):
    centres, labels = random.standard_normal((count + 200, WIDTH)), np.arange(count).repeat(each)
    model = Classes(rows_around(centres, labels, random, 0.6), labels)
    answers = random.integers(count, size=200)
    classes, probabilities = model.best(rows_around(centres, answers, random, 0.6), 3)
    assert np.mean(classes[:, 0] == answers) > 0.98
    assert np.mean(probabilities[:, 0] > 0.5) > 0.9
    assert (np.diff(probabilities) <= 0).all() and (probabilities.sum(axis=1) <= 1).all()
    strangers = rows_around(centres, count + np.arange(200), random, 0.6)
    assert np.mean(model.best(strangers, 1)[1] < 0.5) > 0.95


def test_wide_classes_that_lie_well_apart_get_high_probabilities(random):
    centres, labels = random.standard_normal((100, 512)), np.arange(50).repeat(40)
    model = Classes(rows_around(centres, labels, random, 2), labels)
    members, strangers = model.best(rows_around(centres, np.arange(100), random, 2), 1)[1].reshape(
        2, -1
    )
    assert np.median(members) > 0.8 and strangers.max() < 0.5


def test_it_beats_the_nearest_neighbour_and_a_large_class_hides_no_small_one(random):
    centres = random.standard_normal((30, WIDTH))
    labels, answers = np.r_[np.zeros(600, int), np.arange(30).repeat(3)], np.arange(30).repeat(10)
    rows, tests = (rows_around(centres, each, random, nuisance=6) for each in (labels, answers))
    nearest = labels[(as_directions(tests) @ as_directions(rows).T).argmax(axis=1)]
    assert np.mean(nearest == answers) < 0.7
    assert np.mean(Classes(rows, labels).best(tests, 1)[0][:, 0] == answers) > 0.9


def test_a_held_out_score_is_that_of_a_model_without_the_picture(random):
    labels = np.arange(4).repeat(50)
    rows = rows_around(random.standard_normal((4, WIDTH)), labels, random, 2)
    held_out = Classes(rows, labels).scores(rows[:1], np.eye(4, dtype=np.float32)[:1])
    assert held_out == pytest.approx(Classes(rows[1:], labels[1:]).scores(rows[:1]), abs=2e-3)


def test_taking_pictures_out_of_a_scatter_is_exact(random):
    rows = random.choice(np.array([-127, 127, 126], np.int8), (3000, 8))
    changed = Scatter.of(rows[:2000]).changed(rows[2000:], rows[:700])
    wide = rows[700:].astype(np.int64)
    assert np.array_equal(changed.total, wide.T @ wide)


@pytest.mark.parametrize("each", [5, 200])
def test_changed_labels_come_first_with_their_true_class(random, each):
    truth = np.arange(30).repeat(each)
    rows, labels = rows_around(random.standard_normal((30, WIDTH)), truth, random), truth.copy()
    changed = np.arange(10) * each
    labels[changed] += 15
    places, suggested, probabilities = Classes(rows, labels).mistakes(np.arange(len(rows)))
    assert sorted(places) == list(changed)
    assert np.array_equal(suggested, truth[places]) and probabilities.min() > 0.5


def test_a_label_that_no_other_picture_has_is_not_doubted(random):
    labels = np.arange(5)
    rows = rows_around(random.standard_normal((5, WIDTH)), labels, random)
    assert not len(Classes(rows, labels).mistakes(np.arange(5)).places)


def codes_of(labels, bits, random):
    centres = random.random((labels.max() + 1, bits)) < 0.5
    flipped = centres[labels] ^ (random.random((len(labels), bits)) < 0.1)
    return Labelled(
        labels, np.packbits(flipped, axis=1, bitorder="little"), bits, LocalIndex
    ).corpus


@pytest.mark.parametrize("bits", [64, 5000])
def test_codes_of_any_length_are_classified(random, bits):
    labels = np.tile(np.arange(10), 6)
    rows = embed_stored(np.arange(1, 61), codes_of(labels, bits, random))
    assert np.array_equal(Classes(rows[:30], labels[:30]).best(rows[30:], 1)[0][:, 0], labels[30:])


@pytest.mark.parametrize("common", [100, 700])
def test_a_diverse_sample_holds_the_rare_kinds_too(random, common):
    labels = random.permutation(np.r_[np.arange(5).repeat(common), np.arange(5, 40).repeat(4)])
    ids, corpus = np.arange(1, len(labels) + 1), codes_of(labels, 256, random)
    chosen = diverse_sample(ids, 40, 1, corpus)
    assert len(set(chosen)) == 40 and len(set(labels[chosen - 1])) >= 25
    assert len(set(labels[random_sample(ids, 40, 1) - 1])) < 15
    assert np.array_equal(chosen, diverse_sample(ids, 40, 1, corpus))
    assert set(chosen) != set(diverse_sample(ids, 40, 2, corpus))


@pytest.mark.parametrize("size", [1, 2, 1500, 2049])
def test_a_diverse_sample_has_its_size_even_among_identical_pictures(size):
    same = Labelled(np.zeros(2050, int), np.ones((2050, 8), np.uint8), 64, LocalIndex)
    assert len(set(diverse_sample(np.arange(1, 2051), size, 0, same.corpus))) == size
