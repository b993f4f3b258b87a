"""What every index must do. Both kinds match one oracle to the last bit, and so each other."""

import itertools
from contextlib import closing

import numpy as np
import pytest
from bitarray import bitarray

from index.local import LocalIndex
from index.ray.sharded import ShardedIndex
from tests.index.oracle import WEIGHTS, assert_ranks, mask_of, random_codes, random_weights, rank

BITS = 203
_unused_ids = itertools.count(1, 1000)


@pytest.fixture(scope="module", params=["local", pytest.param("sharded", marks=pytest.mark.trial)])
def empty(request):
    if request.param == "local":
        index = LocalIndex(BITS)
    else:
        address = request.getfixturevalue("cluster")
        index = ShardedIndex(BITS, address=address, shards=3, source=lambda: iter(()))
    with closing(index):
        yield index


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def filled(empty, random):
    ids = next(_unused_ids) + random.permutation(1000)[:600]
    codes = random_codes(random, len(ids), BITS)
    codes[::5] = codes[0]
    empty.add(ids, codes)
    yield empty, ids, codes
    empty.remove(ids)


def test_an_empty_index_answers_with_nothing(empty, random):
    weights = random_weights(random, BITS)
    assert empty.available
    assert len(empty) == len(empty.sample(5)) == 0
    assert len(empty.top_k(weights, 5).ids) == len(empty.top_k(weights, 0, above=-np.inf).ids) == 0


@pytest.mark.parametrize("kind", WEIGHTS)
def test_top_k_is_the_oracles(filled, random, kind):
    index, ids, codes = filled
    weights = random_weights(random, BITS, kind)
    for k in (0, 1, 130, 10**12):
        assert_ranks(index.top_k(weights, k), rank(ids, codes, weights), k)


def test_everything_above_a_score_comes_with_the_best_k(filled, random):
    index, ids, codes = filled
    weights = random_weights(random, BITS)
    expected = rank(ids, codes, weights)
    at = expected[1][20]
    for threshold in (-np.inf, np.inf, 1e308, at, np.nextafter(at, -np.inf)):
        for k in (0, 5, 20, 21, 22, 300):
            found = index.top_k(weights, k, above=threshold)
            assert_ranks(found, expected, max(k, (expected[1] > threshold).sum()))


def test_only_allowed_ids_are_ranked(filled, random):
    index, ids, codes = filled
    weights = random_weights(random, BITS)
    for allowed in (mask_of([]), mask_of(np.sort(ids)[:9]), mask_of([*ids[::2], 10**6])):
        expected = rank(ids, codes, weights, allowed)
        assert_ranks(index.top_k(weights, 20, allowed=allowed), expected, 20)
        assert_ranks(index.top_k(weights, 3, above=-np.inf, allowed=allowed), expected)


def test_a_small_index_answers_an_approximate_query_exactly_and_says_so(filled, random):
    index, ids, codes = filled
    weights = random_weights(random, BITS)
    assert_ranks(index.top_k(weights, 9, exact=False), rank(ids, codes, weights), 9)


def test_removed_ids_are_gone_everywhere(filled, random):
    index, ids, codes = filled
    index.remove(np.r_[ids[:400], ids[:3], 10**7, -1, 2**40])
    weights = random_weights(random, BITS)
    assert len(index) == 200
    assert_ranks(index.top_k(weights, 999), rank(ids[400:], codes[400:], weights))
    asked = np.r_[ids, -5, 2**40]
    assert index.contains(asked).tolist() == [False] * 400 + [True] * 200 + [False] * 2
    np.testing.assert_array_equal(index.codes(asked), np.pad(codes[400:], ((400, 2), (0, 0))))
    assert sorted(index.sample(999)) == sorted(ids[400:])


def test_adding_an_id_again_replaces_its_code_and_the_last_wins(filled, random):
    index, ids, codes = filled
    new = random_codes(random, 3, BITS)
    index.add(ids[[4, 9, 4]], new)
    codes[[9, 4]] = new[1:]
    assert len(index) == len(ids)
    np.testing.assert_array_equal(index.codes(ids), codes)


def test_a_removed_id_comes_back_with_its_old_code_or_a_new_one(filled, random, tmp_path):
    index, ids, codes = filled
    weights = random_weights(random, BITS)
    for _ in range(2):
        index.remove(ids[:40])
        codes[:20] = random_codes(random, 20, BITS)
        index.add(ids[:40], codes[:40])
        index.save(tmp_path / "snapshot", "")
        for each in (index, LocalIndex.load(tmp_path / "snapshot")[0]):
            assert_ranks(each.top_k(weights, 999), rank(ids, codes, weights))


def test_an_id_with_several_vectors_is_ranked_once_by_its_best(filled, random, tmp_path):
    index, ids, _ = filled
    weights, allowed = random_weights(random, BITS, "ties"), mask_of(ids[::3])
    for most in (33, 3, 1):
        counts = random.integers(1, most + 1, len(ids))
        codes = random_codes(random, counts.sum(), BITS)
        index.add(ids, codes, counts)
        index.save(tmp_path / "snapshot", "")
        for each in (index, LocalIndex.load(tmp_path / "snapshot")[0]):
            expected = rank(ids, codes, weights, counts=counts)
            above = expected[1][50]
            assert_ranks(each.top_k(weights, 20), expected, 20)
            assert_ranks(each.top_k(weights, 5, above=above), expected, (expected[1] > above).sum())
            expected = rank(ids, codes, weights, allowed, counts)
            assert_ranks(each.top_k(weights, 20, allowed=allowed), expected, 20)
            assert sorted(each.sample(9999)) == sorted(ids)
            assert len(each) == len(ids)


def test_each_vector_can_be_read_back_and_all_go_together(filled, random):
    index, ids, _ = filled
    codes = random_codes(random, 9, BITS)
    index.add(ids[[0, 1, 2, 0]], codes, np.array([2, 1, 2, 4]))
    assert index.counts(np.r_[ids[:4], 10**7, 2**32]).tolist() == [4, 1, 2, 1, 0, 0]
    np.testing.assert_array_equal(index.codes(ids[:3]), codes[[5, 2, 3]])
    np.testing.assert_array_equal(
        index.codes(ids[[0, 2, 1]], np.array([3, 1, 0])), codes[[8, 4, 2]]
    )
    assert not index.codes(ids[[0, 0, 1, 2, 2]], np.array([4, -1, 1, 2, -1])).any()
    index.remove(ids[:1])
    assert not index.codes(ids[[0, 0]], np.array([0, 1])).any()


def test_the_sample_depends_only_on_the_ids_present(filled):
    index, ids, codes = filled
    other = LocalIndex(BITS)
    other.add(np.r_[ids[::-1], 10**6], np.r_[~codes, codes[:1]])
    other.remove(np.array([10**6]))
    everything = other.sample(len(ids))
    for count in (0, 1, 7, 300):
        assert index.sample(count).tolist() == everything[:count].tolist()


def test_a_snapshot_brings_everything_back(filled, random, tmp_path):
    index, ids, codes = filled
    index.save(tmp_path / "snapshot", "revision 12 é")
    loaded, label = LocalIndex.load(tmp_path / "snapshot")
    weights = random_weights(random, BITS)
    assert (label, loaded.bits) == ("revision 12 é", BITS)
    assert_ranks(loaded.top_k(weights, 999), rank(ids, codes, weights))


def test_bad_arguments_are_refused_and_change_nothing(filled, random):
    index, ids, codes = filled
    weights = random_weights(random, BITS)
    for call, message in [
        (lambda: index.top_k(weights[1:], 1), "203 weights"),
        (lambda: index.top_k(weights * np.nan, 1), "finite"),
        (lambda: index.top_k(weights, -1), "negative"),
        (lambda: index.top_k(weights, 1, allowed=bitarray(8, endian="big")), "little-endian"),
        (lambda: index.top_k(weights, 1, above=np.nan), "not a number"),
        (lambda: index.add(ids, codes[:, 1:]), "shape"),
        (lambda: index.add(ids[:2], codes[:4], np.array([2, 3])), "shape"),
        (lambda: index.add(ids[:2], codes[:4], np.array([4])), "2 counts"),
        (lambda: index.add(ids[:2], codes[:4], np.array([4, 0])), "not 0"),
        (lambda: index.add(ids[:1], codes[:4], np.array([2**16 + 1])), "not 65537"),
        (lambda: index.codes(ids[:2], np.array([0])), "2 vectors"),
        (lambda: index.add(ids, codes.astype(int)), "uint8"),
        (lambda: index.add(np.array([ids[0], 2**32]), ~codes[:2]), "4294967296"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_ranks(index.top_k(weights, 999), rank(ids, codes, weights))
