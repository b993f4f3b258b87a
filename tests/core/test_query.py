"""The engine's parts: what they learn, store and fold."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.kernel_ridge import KernelRidge

from core.errors import InputError
from core.evaluation.labelled import filter_of
from core.query.augmenting import augment, pool_copies
from core.query.classifier import Classifier
from core.query.engine import answer, warm_up
from core.query.question import Query
from core.query.rescoring import Model
from core.query.tuning import TUNED
from core.query.vectors import Examples, unit
from tests.core.generated import blobs, centres, examples_of, share_right


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    warm_up()


def estimated_matches(pictures, *judged, **more):
    query = Query(*judged, **more)
    return np.setdiff1d(answer(query, pictures.corpus, matches=True).matches.ids, query.marked)


@pytest.mark.parametrize("features", [True, False])
@pytest.mark.parametrize("positives", [[1], [1, 2, 3, 4, 5]])
@pytest.mark.parametrize("size", [6, 50, 600])
def test_a_third_of_the_collection_matches(size, positives, features):
    pictures = blobs([size] + [size // 3] * 6, features=features)
    ids = estimated_matches(pictures, positives)
    assert share_right(pictures, ids) > 0.99
    assert len(ids) >= 0.98 * (size - len(positives))


@pytest.mark.parametrize("features", [True, False])
def test_a_filter_that_leaves_no_true_match(features):
    pictures = blobs([30] * 40, features=features)
    query = Query([1], allowed=filter_of(pictures.labels > 30))
    found = answer(query, pictures.corpus, depth=50, matches=True)
    assert (len(found.ranking.ids), len(found.matches.ids)) == (50, 0)


@pytest.mark.parametrize("start", [[1, 2, 3, 301, 302], range(1, 1501, 5), range(1, 1501, 30)])
def test_a_concept_tags_pictures_that_arrive_later(start):
    later = blobs([300] + [40] * 30)
    first = later.part(np.array(start))
    taught = answer(Query(first.members(0)[:10], first.members(1)[:2]), first.corpus)
    accepted = taught.classifier.accepts(examples_of(later, range(1, 1501)))
    assert np.mean(accepted == (later.labels == 0)) > 0.99
    whole = answer(Query(), later.corpus, depth=1500, matches=True, cursor=taught.cursor)
    start = answer(Query(), later.corpus, depth=10, cursor=taught.cursor)
    assert np.array_equal(start.ranking.ids, whole.ranking.ids[:10])
    assert set(whole.matches.ids) == set(np.flatnonzero(accepted) + 1)
    without_features = taught.classifier.accepts(Examples(later.codes))
    assert np.mean(without_features == accepted) > 0.99


def with_a_twin():
    around = centres(30)
    around[1] = unit(around[0] + 0.7 * around[1])
    return blobs([40] * 30, around=around), around


def test_negatives_part_a_class_from_its_twin():
    pictures, _ = with_a_twin()
    assert share_right(pictures, estimated_matches(pictures, [1, 2, 3])) < 0.6
    ids = estimated_matches(pictures, range(1, 11), range(41, 51))
    assert share_right(pictures, ids) > 0.9
    assert len(ids) >= 25


@pytest.mark.parametrize("features", [True, False])
def test_words_alone_and_refined(features):
    pictures, around = with_a_twin()
    pictures = pictures if features else replace(pictures, features=None)
    # Like real words, these lie mostly outside the pictures' space, and they fit both twins.
    text = unit(around[0] + around[1]) + centres(31)[30]

    def first(*examples):
        return answer(Query(*examples, text=text), pictures.corpus, depth=30).ranking.ids

    assert set(pictures.labels[first([]) - 1]) == {0, 1}
    assert share_right(pictures, first([1, 2, 3])) > 0.8
    assert share_right(pictures, first([], [41, 42, 43, 44, 45])) > 0.8
    assert set(estimated_matches(pictures, text=text)) <= set(range(1, 81))


def test_the_ridge_model_is_scikit_learns():
    rows, costs = centres(40), np.linspace(0.1, 2, 30)
    theirs = KernelRidge(alpha=0.125, kernel="rbf", gamma=1).fit(
        rows[:30], np.arange(30) < 5, costs
    )
    ours = Model.fit(rows[:30], 5, costs, 0 * rows[0], TUNED)
    assert np.allclose(ours.predict(rows), theirs.predict(rows), atol=1e-4)


@pytest.mark.parametrize("size", [60, 600])
def test_suggestions_are_near_the_cutoff_and_not_copies(size):
    single = blobs([size] + [size // 3] * 9, noise=1.5)
    pictures = single.part(np.repeat(np.arange(1, len(single.labels) + 1), 2))
    found = answer(Query([1, 3, 5, 7, 9]), pictures.corpus, depth=10_000, suggestions=8)
    classifier, asked, (ids, scores, _) = found.classifier, found.suggestions.ids, found.ranking
    assert len({(each - 1) // 2 for each in asked}) == 8
    distances = abs(scores - classifier.cutoff)
    assert distances[np.isin(ids, asked)].max() < np.median(distances[scores > classifier.cutoff])


def test_saved_bytes_that_cannot_be_read():
    saved = Classifier(np.ones(8, np.float32), 0.5).to_bytes()
    with pytest.raises(InputError, match="damaged"):
        Classifier.from_bytes(saved[:-9])
    newer = io.BytesIO()
    np.savez(newer, version=99)
    with pytest.raises(InputError, match="newer likethese"):
        Classifier.from_bytes(newer.getvalue())


def test_a_version_1_concept_still_tags():
    saved = io.BytesIO()
    first = {"version": 1, "weights": np.float32([1, 1]), "cutoff": 1.5, "gate": -1.0}
    space = {"on_features": True, "centre": np.float32([0, 0]), "linear": np.float32([0, 0])}
    model = {"rows": np.float32([[1, 0]]), "coefficients": np.float32([1]), "sharpness": 2.0}
    np.savez(saved, **first, **space, **model, outputs=[0.2, 0.9], scores=[0.0, 2.0])
    examples = Examples(np.uint8([[1], [3], [0]]), np.float32([[1, 0], [0, 1], [1, 0]]))
    assert Classifier.from_bytes(saved.getvalue()).accepts(examples).tolist() == [
        True,
        False,
        False,
    ]


def test_copies_pool_into_one_example_of_the_usual_length():
    image = Image.radial_gradient("L").convert("RGB").crop((0, 0, 90, 60))
    first, mirrored, *_ = augment(image)
    assert np.array_equal(first, image)
    assert np.array_equal(mirrored, np.asarray(image)[:, ::-1])
    assert np.allclose(pool_copies(np.float16([[2, 0], [0, 2]])), [[2**0.5] * 2], atol=1e-3)
    assert not pool_copies(np.zeros((4, 3), np.float16)).any()
