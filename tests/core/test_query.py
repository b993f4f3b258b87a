import io
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import Image
from sklearn.kernel_ridge import KernelRidge

from core.descriptors.descriptor import Descriptor, default_descriptor, random_hyperplanes, through
from core.errors import InputError
from core.evaluation.labelled import Labelled
from core.features.catalog import load_extractor
from core.query import (
    Classifier,
    Examples,
    augment,
    fold,
    matches,
    pool_copies,
    rank,
    suggest,
    train,
    warm_up,
)
from core.query.corpus import unit
from core.query.rescoring import HEAD, Model
from index.local import LocalIndex

WIDTH = 256


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    warm_up()


def centres(count):
    return unit(np.random.default_rng(1).standard_normal((count, WIDTH), np.float32))


def collection(sizes, *, bits=1024, noise=1.0, features=True, around=None):
    """Clusters of these sizes, in order: ids 1 to sizes[0] have label 0."""
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    scatter = unit(random.standard_normal((len(labels), WIDTH), np.float32))
    vectors = unit((centres(len(sizes)) if around is None else around)[labels] + noise * scatter)
    planes = through(np.zeros(WIDTH), random_hyperplanes(WIDTH, bits, random))
    made = Labelled.of(labels, vectors, Descriptor("made", "made", "lsh", planes), LocalIndex)
    return made if features else replace(made, features=None, descriptor=None)


def trained(pictures, *examples, rerank="ridge", **more):
    query, corpus = pictures.ask(*examples, **more)
    return train(query, corpus, pictures.descriptor, rerank=rerank), corpus


def share_right(pictures, ids, label=0):
    return np.mean(pictures.labels[ids - 1] == label)


@pytest.fixture(scope="module", params=[True, False], ids=["features", "codes"])
def pictures(request):
    return collection([30] * 40, features=request.param)


@pytest.mark.parametrize("rerank", ["ridge", "svm", None])
@pytest.mark.parametrize("positives", [[1], [1, 2, 3, 4, 5]])
def test_finds_the_class_and_its_end_in_one_scan(pictures, positives, rerank):
    classifier, corpus = trained(pictures, positives, rerank=rerank)
    rank(classifier, corpus, 100)
    assert set(matches(classifier, corpus)[0]) == set(range(1, 31)) - set(positives)
    assert corpus.scans == 1


@pytest.mark.parametrize(
    ("bits", "features", "rerank"),
    [*product([1, 7, 64, 1001], [True, False], ["ridge", "svm", None]), (15_232, False, "ridge")],
)
def test_pages_matches_and_saved_concepts_agree(bits, features, rerank):
    pictures = collection([100, 80, 80, 40], bits=bits, noise=2.5, features=features)
    classifier, corpus = trained(pictures, [1, 2, 3], [101, 181], rerank=rerank)
    ids, scores = rank(classifier, corpus, 1000)
    assert sorted(ids) == sorted(set(range(1, 301)) - {1, 2, 3, 101, 181})
    assert np.array_equal(np.lexsort((ids, -scores)), np.arange(len(ids)))
    for count in (0, 1, 25, HEAD, HEAD + 1, 250):
        again = rank(*trained(pictures, [1, 2, 3], [101, 181], rerank=rerank), count)
        assert np.array_equal(again, (ids[:count], scores[:count]))
    matching = scores > classifier.cutoff
    assert np.array_equal(matches(classifier, corpus), (ids[matching], scores[matching]))
    saved = Classifier.from_bytes(classifier.to_bytes())
    assert np.array_equal(saved.accepts(pictures.examples(ids)), matching)
    assert saved.accepts(pictures.examples([1, 2, 3])).any()
    assert saved.accepts(pictures.examples([])).shape == (0,)


@pytest.mark.parametrize("features", [True, False])
@pytest.mark.parametrize("positives", [[1], [1, 2, 3, 4, 5]])
@pytest.mark.parametrize("size", [6, 50, 600])
def test_a_third_of_the_collection_matches(size, positives, features):
    pictures = collection([size] + [size // 3] * 6, features=features)
    ids, _ = matches(*trained(pictures, positives))
    assert share_right(pictures, ids) == 1
    assert len(ids) >= 0.98 * (size - len(positives))


@pytest.mark.parametrize("features", [True, False])
def test_the_smallest_collections(features):
    alike, unlike = collection([2], features=features), collection([1, 1], features=features)
    assert matches(*trained(alike, [1]))[0].tolist() == [2]
    assert matches(*trained(unlike, [1]))[0].tolist() == []
    assert rank(*trained(unlike, [1]), 5)[0].tolist() == [2]
    for judged in ([[1, 2]], [[1], [2]]):
        classifier, corpus = trained(unlike, *judged)
        assert rank(classifier, corpus, 5)[0].size == suggest(classifier, corpus, 5).size == 0
        assert classifier.accepts(unlike.examples([1, 2])).tolist() == [True, len(judged) == 1]


def test_identical_pictures_even_on_both_sides():
    pictures = collection([300], noise=0)
    ids, scores = rank(*trained(pictures, [1], [2]), 300)
    assert ids.tolist() == list(range(3, 301))
    assert np.isfinite(scores).all()


def test_a_filter_that_leaves_no_true_match(pictures):
    classifier, corpus = trained(pictures, [1], allowed=pictures.labels > 30)
    assert len(rank(classifier, corpus, 50)[0]) == 50
    assert len(matches(classifier, corpus)[0]) == 0


@pytest.mark.parametrize("start", [[1, 2, 3, 301, 302], range(1, 1501, 5), range(1, 1501, 30)])
def test_a_concept_tags_pictures_that_arrive_later(start):
    later = collection([300] + [40] * 30)
    first = later.part(np.array(start))
    classifier, _ = trained(first, first.members(0)[:10], first.members(1)[:2])
    accepted = classifier.accepts(later.examples(range(1, 1501)))
    assert np.mean(accepted == (later.labels == 0)) > 0.99
    corpus = later.ask([])[1]
    ids, _ = rank(classifier, corpus, 1500)
    assert np.array_equal(rank(classifier, later.ask([])[1], 10)[0], ids[:10])
    assert set(matches(classifier, corpus)[0]) == set(np.flatnonzero(accepted) + 1)
    without_features = classifier.accepts(Examples(later.codes))
    assert np.mean(without_features == accepted) > 0.99


def with_a_twin():
    around = centres(30)
    around[1] = unit(around[0] + 0.7 * around[1])
    return collection([40] * 30, around=around), around


def test_negatives_part_a_class_from_its_twin():
    pictures, _ = with_a_twin()
    assert share_right(pictures, matches(*trained(pictures, [1, 2, 3]))[0]) < 0.6
    ids, _ = matches(*trained(pictures, range(1, 11), range(41, 51)))
    assert share_right(pictures, ids) > 0.9
    assert len(ids) >= 25


@pytest.mark.parametrize("features", [True, False])
def test_words_alone_and_refined(features):
    pictures, around = with_a_twin()
    pictures = pictures if features else replace(pictures, features=None)
    # Like real words, these lie mostly outside the pictures' space, and they fit both twins.
    text = unit(around[0] + around[1]) + centres(31)[30]

    def first(*examples):
        return rank(*trained(pictures, *examples, text=text), 30)[0]

    assert set(pictures.labels[first([]) - 1]) == {0, 1}
    assert share_right(pictures, first([1, 2, 3])) > 0.8
    assert share_right(pictures, first([], [41, 42, 43, 44, 45])) > 0.8
    assert set(matches(*trained(pictures, [], text=text))[0]) <= set(range(1, 81))


def test_queries_that_cannot_be_answered():
    pictures = collection([5], features=False)
    with pytest.raises(InputError, match="needs words or at least one positive"):
        trained(pictures, [], [1])
    with pytest.raises(InputError, match="cannot be searched with words"):
        trained(pictures, [1], text=centres(1)[0])


def test_rescoring_beats_the_scan_on_short_codes():
    pictures = collection([30] * 40, bits=128, noise=1.6)

    def precision(rerank):
        rankings = (rank(*trained(pictures, [30 * c + 1], rerank=rerank), 25)[0] for c in range(20))
        return np.mean([share_right(pictures, ids, c) for c, ids in enumerate(rankings)])

    assert min(precision("ridge"), precision("svm")) > precision(None) + 0.1


def test_the_ridge_model_is_scikit_learns():
    rows, costs = centres(40), np.linspace(0.1, 2, 30)
    theirs = KernelRidge(alpha=0.125, kernel="rbf", gamma=1).fit(
        rows[:30], np.arange(30) < 5, costs
    )
    ours = Model.fit("ridge", rows[:30], 5, costs, prior=0 * rows[0])
    assert np.allclose(ours.predict(rows), theirs.predict(rows), atol=1e-4)


@pytest.mark.parametrize("size", [60, 600])
def test_suggestions_are_near_the_cutoff_and_not_copies(size):
    single = collection([size] + [size // 3] * 9, noise=1.5)
    pictures = single.part(np.repeat(np.arange(1, len(single.labels) + 1), 2))
    classifier, corpus = trained(pictures, [1, 3, 5, 7, 9])
    asked = suggest(classifier, corpus, 8)
    ids, scores = rank(classifier, corpus, len(pictures.labels))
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


@pytest.mark.parametrize("bits", [61, 256, 1024, 15_232])
def test_copies_fold_into_the_first_whatever_follows(bits):
    random = np.random.default_rng(0)
    source = random.integers(40, size=200)
    flips = random.random((200, bits)).argsort(axis=1) < bits // 40
    codes = np.packbits((random.random((40, bits)) < 0.5)[source] ^ flips, 1, bitorder="little")
    into = fold(codes, bits)
    assert into.tolist() == [source.tolist().index(each) for each in source]
    assert np.array_equal(fold(codes[:77], bits), into[:77])
    assert fold(codes[:0], bits).size == 0


def test_distinct_pictures_with_close_codes_do_not_fold():
    narrow = collection([200], noise=0.2)
    codes = narrow.codes[[0, 1, 2, 1]]
    assert fold(codes, 1024).tolist() == [0, 0, 0, 0]
    assert fold(codes, 1024, narrow.ask([])[1]).tolist() == [0, 1, 2, 1]


def test_copies_pool_into_one_example_of_the_usual_length():
    image = Image.radial_gradient("L").convert("RGB").crop((0, 0, 90, 60))
    first, mirrored, *_ = augment(image)
    assert np.array_equal(first, image)
    assert np.array_equal(mirrored, np.asarray(image)[:, ::-1])
    assert np.allclose(pool_copies(np.float16([[2, 0], [0, 2]])), [[2**0.5] * 2], atol=1e-3)
    assert not pool_copies(np.zeros((4, 3), np.float16)).any()


@pytest.mark.parametrize(("name", "into"), [("dinov2", [0, 1]), ("siglip2", [0, 0])])
def test_siglip2_copies_may_differ_more(name, into):
    codes = np.packbits(np.arange(1024) % 9 < np.array([[0], [1]]), axis=1)
    descriptor = default_descriptor(load_extractor(name), None)
    assert fold(codes, 1024, descriptor=descriptor).tolist() == into
