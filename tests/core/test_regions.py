"""Patches into regions, and the engine on pictures of many vectors."""

import numpy as np
import pytest

from core.descriptors.frames import FrameFeatures
from core.features.patches import boxes_of, clustered, covered_by
from core.query.bags import Bags
from core.query.engine import rank
from core.query.model import Model
from core.query.question import Query
from core.query.vectors import unit
from tests.core.generated import WIDTH, accepted, centres, encoded, first

REGIONS = 12


def test_like_patches_join_and_a_box_takes_the_largest_part():
    grid = np.zeros((8, 8), int)
    grid[1:3, 4:7], grid[7, 0], grid[5:7, 2:4] = 1, 1, 2
    masks = clustered(np.eye(3, dtype=np.float32)[grid.ravel()], 3)
    assert {tuple(mask) for mask in masks} == {tuple(grid.ravel() == n) for n in range(3)}
    assert sorted((8 * boxes_of(masks)).tolist()) == [[0, 0, 8, 8], [2, 5, 4, 7], [4, 1, 7, 3]]


@pytest.mark.parametrize("count", [1, 24, 64])
def test_a_blank_picture_has_as_many_regions_as_any(count):
    masks = clustered(np.ones((196, 8), np.float32), count)
    assert masks.shape == (count, 196)
    assert (masks.sum(axis=0) == 1).all()


@pytest.mark.parametrize(
    ("box", "shares"),
    [((0, 0, 0.75, 0.5), [1, 0.5, 0, 0]), ((0.6, 0.6, 0.6 + 1e-12, 0.6 + 1e-12), [0, 0, 0, 1])],
)
def test_a_box_covers_patches_in_part(box, shares):
    assert covered_by(box, 4).tolist() == [shares]


def test_a_bag_names_its_first_best_vector():
    bags = Bags(np.arange(3), np.zeros((6, 1), np.uint8), np.array([2, 1, 3]))
    assert bags.best(np.array([1, 2, 0, 5, 7, 7.0])).tolist() == [1, 0, 1]


@pytest.fixture(scope="module")
def scenes():
    """Each picture's regions are 12 of 150 subjects, and its whole shows them faintly."""
    random, subjects = np.random.default_rng(0), centres(150)
    held = np.array([random.choice(150, REGIONS, replace=False) for _ in range(600)])
    noise = unit(random.standard_normal((600, REGIONS + 1, WIDTH), np.float32))
    regions = unit(subjects[held] + 0.8 * noise[:, 1:])
    wholes = unit(regions.mean(axis=1) + 0.2 * noise[:, 0])
    boxes = np.zeros((REGIONS, 4))
    frames = [FrameFeatures.of(*each, boxes) for each in zip(wholes, regions, strict=True)]
    plain = encoded(np.zeros(600, np.intp), wholes)
    return held, plain, plain.with_regions(frames)


def test_marks_on_pictures_teach_what_those_have_in_common(scenes):
    held, plain, with_regions = scenes
    precisions, placed = {plain: [], with_regions: []}, []
    for subject in range(10):
        holding = np.flatnonzero((held == subject).any(axis=1)) + 1
        for pictures, found in precisions.items():
            ids, _, vectors, _ = first(25, Query(holding[:6]), pictures.corpus)
            found.append(np.isin(ids, holding).mean())
        placed += (held[ids - 1, vectors - 1] == subject)[vectors > 0].tolist()
    assert np.mean(precisions[with_regions]) > 0.95 > 0.7 > np.mean(precisions[plain])
    assert np.mean(placed) > 0.95


def test_a_saved_classifier_agrees_with_its_ranking(scenes):
    held, _, pictures = scenes
    holding = (held == 0).any(axis=1)
    query = Query(np.flatnonzero(holding)[:6] + 1, np.flatnonzero(~holding)[:6] + 1)
    found = rank(query, pictures.corpus, depth=600, matches=True)
    results, matches = found.page(600).results, found.matches().ids
    saved, reading = Model.from_bytes(found.model.to_bytes()), pictures.corpus.pictures
    scanned = reading.bags(results.ids).scanned(saved.weights)
    assert np.array_equal(scanned.vectors, results.vectors)
    assert np.allclose(saved.scores(scanned, reading), results.scores, atol=1e-4)
    assert np.array_equal(accepted(saved, pictures, results.ids), np.isin(results.ids, matches))
    assert np.isin(np.flatnonzero(holding) + 1, matches).mean() > 0.9
    assert holding[matches - 1].mean() > 0.9


def test_a_small_part_that_all_examples_share_beats_a_large_one_that_most_pictures_have():
    random, subjects = np.random.default_rng(0), centres(150)
    held = np.array([random.choice(np.arange(2, 150), REGIONS, replace=False) for _ in range(600)])
    held[:400, :6], held[:40, 6], held[400:440, 6] = 0, 1, 1  # Rooms, and bottles.
    regions = unit(subjects[held] + 0.8 * unit(random.standard_normal((*held.shape, WIDTH), "f")))
    wholes, boxes = unit(regions.mean(axis=1)), np.zeros((REGIONS, 4))
    frames = [FrameFeatures.of(*each, boxes) for each in zip(wholes, regions, strict=True)]
    pictures = encoded(np.zeros(600, np.intp), wholes).with_regions(frames)
    ids = first(70, Query([1, 2, 3, 4, 5]), pictures.corpus).ids
    assert (held[ids - 1] == 1).any(axis=1).mean() > 0.9
