import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from index.cores import Cores
from index.heaps import Search
from index.kernels import popcount, shuffle
from index.kernels.weights import FixedWeights
from index.local import LocalIndex
from index.scanner import Scanner
from tests.index.oracle import (
    WEIGHTS,
    assert_ranks,
    mask_of,
    random_codes,
    random_weights,
    rank,
    shuffle_rows,
)

BITS = 128


@pytest.fixture(scope="module")
def large():
    """Two segments and enough bytes for two threads; a third of the codes are one and the same."""
    random = np.random.default_rng(0)
    ids = np.arange(1, 280_001)
    codes = random_codes(random, len(ids), BITS)
    codes[random.random(len(ids)) < 0.3] = codes[0]
    with closing(LocalIndex(BITS)) as index:
        index.add(ids, codes)
        yield index, ids, codes


@pytest.mark.parametrize("kind", ["normal", "zero", "sparse", "heavy", "the repeated code"])
def test_threads_and_segments_do_not_show(large, kind):
    index, ids, codes = large
    weights = random_weights(np.random.default_rng(1), BITS, kind if kind in WEIGHTS else "normal")
    if kind not in WEIGHTS:
        weights = np.where(np.unpackbits(codes[0], bitorder="little"), 1, -1) * abs(weights)
    expected = rank(ids, codes, weights)
    for k in (1, 100, 20_000, 300_000):
        assert_ranks(index.top_k(weights, k), expected, k)


def test_queries_that_wait_share_a_pass_and_keep_their_own_answers(large):
    index, ids, codes = large
    random = np.random.default_rng(2)
    scanner, passes, go = Scanner(Cores()), [], threading.Event()
    asked = [(random_weights(random, BITS), 5 + 40 * n, mask_of(ids[n:99_000:3])) for n in range(4)]
    asked[-1] = (*asked[-1][:2], None)

    def latest():
        passes.append(1)
        go.wait()
        return index.contents

    def ask(weights, k, allowed):
        fixed = FixedWeights(weights, BITS)
        return scanner.shared(latest, Search(fixed, k, 0, allowed and allowed.tobytes()))

    with ThreadPoolExecutor(len(asked)) as pool:
        answers = [pool.submit(ask, *asked[0])]
        while not passes:
            go.wait(0.001)
        answers += [pool.submit(ask, *each) for each in asked[1:]]
        while len(scanner._waiting) < len(asked) - 1:
            go.wait(0.001)
        go.set()
    assert len(passes) == 2
    for (weights, k, allowed), answer in zip(asked, answers, strict=True):
        assert answer.result().ids.tolist() == rank(ids, codes, weights, allowed)[0][:k].tolist()


def test_a_query_sees_each_write_whole_or_not_at_all():
    random = np.random.default_rng(3)
    weights = random_weights(random, BITS)
    ids = np.arange(1, 41) * 20_000
    versions = [random_codes(random, len(ids), BITS) for _ in range(3)]
    states = [rank(ids[start:], codes[start:], weights) for codes in versions for start in (0, 30)]
    states = {(found.tobytes(), scores.tobytes()) for found, scores, _ in states}
    index = LocalIndex(BITS)
    index.add(ids, versions[0])

    def write():
        for turn in range(20):
            index.remove(ids[:30])
            index.add(ids, versions[turn % 3])

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            ranking = index.top_k(weights, 99)
            assert (ranking.ids.tobytes(), ranking.scores.tobytes()) in states
    writing.result()


@pytest.mark.parametrize("seed", range(4))
def test_random_operations_with_restarts_agree_with_a_dict(seed, tmp_path, segments_of):
    segments_of(128)  # So that ids straddle segments.
    random = np.random.default_rng(seed)
    pool = np.r_[1:200, 2**14 - 50 : 2**14 + 50, [2**32 - 1] * (seed == 0)].astype(int)
    index, model, former, earlier = LocalIndex(BITS), {}, {}, []
    for _ in range(70):
        ids = random.choice(pool, random.integers(random.choice([4, 300])))
        action = random.random()
        if action < 0.45:
            most = random.choice([1, 6])
            new = [random_codes(random, random.integers(most) + 1, BITS) for _ in ids]
            new = [
                former.get(i, c) if random.random() < 0.4 else c
                for i, c in zip(ids, new, strict=True)
            ]
            index.add(ids, *stacked(new))
            model |= dict(zip(ids, new, strict=True))
            former |= model
        elif action < 0.75:
            index.remove(ids)
            model = {key: codes for key, codes in model.items() if key not in ids}
        elif action < 0.85:
            shuffle_rows(index)
        else:
            index.save(tmp_path / "snapshot", "")
            index, _ = LocalIndex.load(tmp_path / "snapshot")
        ids, (codes, counts) = np.array(list(model), int), stacked(model.values())
        weights = random_weights(random, BITS, random.choice(["normal", "sparse"]))
        for k, allowed in ((999, None), (7, None), (7, mask_of(pool[:300:2]) if seed else None)):
            expected = rank(ids, codes, weights, allowed, counts)
            assert_ranks(index.top_k(weights, k, allowed=allowed), expected, k)
        assert index.counts(pool).tolist() == [len(model.get(id_, ())) for id_ in pool]
        assert sorted(index.sample(999)) == sorted(model)
        earlier.append((index.contents, ids, codes))
    for contents, ids, codes in earlier:
        np.testing.assert_array_equal(contents.batch(ids).codes, codes)


def stacked(groups):
    codes = np.concatenate([np.zeros((0, BITS // 8), np.uint8), *groups])
    return codes, np.array([len(group) for group in groups], int)


@pytest.mark.parametrize("kind", ["normal", "zero", "sparse"])
def test_ids_with_many_rows_are_ranked_once_however_the_rows_are_ordered(kind):
    random = np.random.default_rng(8)
    ids, counts = np.arange(1, 8501), np.full(8500, 33)
    # An id's codes are alike, so that they come to the heap one after another.
    codes = random_codes(random, len(ids), BITS).repeat(33, axis=0)
    codes[:, :4] = random_codes(random, len(codes), 32)
    weights = random_weights(random, BITS, kind)
    expected = rank(ids, codes, weights, counts=counts)
    above = expected[1][500]
    with closing(LocalIndex(BITS)) as index:
        index.add(ids, codes, counts)
        for _ in range(2):
            for k in (1, 100, 3000):
                assert_ranks(index.top_k(weights, k), expected, k)
                matches = (expected[1] > above).sum()
                assert_ranks(index.top_k(weights, k, above=above), expected, max(k, matches))
            shuffle_rows(index)
            assert all(each.slot_rows is not None for each in index.contents.segments.values())


def test_replacing_codes_moves_no_others_and_takes_bounded_memory(segments_of):
    segments_of(128)
    random, ids, index = np.random.default_rng(9), np.arange(1, 101), LocalIndex(BITS)
    index.add(ids, random_codes(random, len(ids), BITS))
    home = index.contents.segments[0].codes
    for id_ in ids[1:]:
        # One of each batch stays as it is, which alone would keep every segment alive.
        index.add(ids[id_ - 1 :], random_codes(random, len(ids) - id_ + 1, BITS))
        assert len(index.contents.segments) <= 3
    assert index.contents.segments[0].codes is home

    before = index.contents.next_slot
    index.add(ids, index.codes(ids))
    assert index.contents.next_slot == before


def test_a_quota_on_cores_limits_the_threads(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert Cores().count == Cores(8).count == 1


def test_growing_moves_no_code():
    index, codes = LocalIndex(BITS), random_codes(np.random.default_rng(5), 1, BITS)
    index.add(np.array([1]), codes)
    before = index.contents.segments[0].codes
    for id_ in (1, 2, 2**18 - 1, 2**22):
        index.add(np.array([id_]), codes)
    assert index.contents.segments[0].codes is before


def test_the_sample_is_spread_evenly_and_survives_a_delete(large):
    _, ids, codes = large
    with closing(LocalIndex(BITS)) as index:
        index.add(ids[:50_000], codes[:50_000])
        sample = index.sample(300)
        assert np.bincount((sample - 1) // 5000).min() >= 25
        assert np.bincount(sample % 10).min() >= 15
        index.remove(sample[:1])
        assert index.sample(299).tolist() == sample[1:].tolist()


def test_rounding_weights_costs_less_than_a_float64_sum_does():
    random = np.random.default_rng(6)
    weights = (random.normal(size=1024) * 10.0 ** random.integers(-20, 3, 1024)).astype(np.float32)
    ids, codes = np.arange(1, 201), random_codes(random, 200, 1024)
    index = LocalIndex(1024)
    index.add(ids, codes)
    ranking, expected = index.top_k(weights, 200), rank(ids, codes, weights)
    assert ranking.ids.tolist() == expected[0].tolist()
    assert abs(ranking.scores - expected[1]).max() <= 1024 * 2.0**-52 * abs(weights).sum()


@pytest.mark.parametrize("kind", WEIGHTS)
def test_bounds_hold_for_the_code_that_gains_most_from_rounding(kind):
    """Random codes stay far from a bound, so they would not notice a slack that is too small."""
    fixed = FixedWeights(random_weights(np.random.default_rng(7), 512, kind), 512)
    weights, (tables, steps, slacks) = fixed.values, popcount.bounds(fixed)
    for table, planes, step, slack in zip(tables, popcount.PLANES, steps, slacks, strict=True):
        bits = np.unpackbits(table, bitorder="little").reshape(-1, 512)[1 : 1 + planes]
        levels = 2 ** np.arange(planes)[::-1] @ bits
        assert np.maximum(levels * step - abs(weights), 0).sum() == slack

    (table,), (step,), (slack,) = shuffle.bounds(fixed)
    table = table.reshape(-1, 32, shuffle.WIDTH // 16, 16).swapaxes(1, 2)
    nibbles = np.unpackbits(np.arange(16, dtype=np.uint8)[:, None], 1, 4, "little")
    costs = ((nibbles != (weights > 0).reshape(-1, 1, 4)) * abs(weights).reshape(-1, 1, 4)).sum(-1)
    assert (table.reshape(-1, 16) * step - costs).max(axis=1).sum() == slack
