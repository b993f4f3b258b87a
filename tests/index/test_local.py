import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from index.cores import Cores
from index.kernels import popcount, shuffle
from index.kernels.weights import FixedWeights
from index.local import LocalIndex
from index.scanner import Scanner, Search
from tests.index.oracle import WEIGHTS, assert_ranks, mask_of, random_codes, random_weights, rank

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
        return index.store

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
    states = {(found.tobytes(), scores.tobytes()) for found, scores in states}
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


def test_random_operations_with_restarts_agree_with_a_dict(tmp_path):
    random = np.random.default_rng(4)
    pool = np.r_[1:200, 2**18 - 100 : 2**18 + 100, 2**32 - 1]
    index, model = LocalIndex(BITS), {}
    for _ in range(60):
        ids = random.choice(pool, random.integers(300))
        action = random.random()
        if action < 0.4:
            codes = random_codes(random, len(ids), BITS)
            index.add(ids, codes)
            model |= dict(zip(ids, codes, strict=True))
        elif action < 0.85:
            index.remove(ids)
            model = {key: code for key, code in model.items() if key not in ids}
        else:
            index.save(tmp_path / "snapshot", "")
            index, _ = LocalIndex.load(tmp_path / "snapshot")
        weights = random_weights(random, BITS)
        codes = np.array(list(model.values()), np.uint8).reshape(-1, BITS // 8)
        assert_ranks(index.top_k(weights, 999), rank(np.array(list(model), int), codes, weights))
        assert sorted(index.sample(999)) == sorted(model)


def test_growing_moves_no_code():
    index, codes = LocalIndex(BITS), random_codes(np.random.default_rng(5), 1, BITS)
    index.add(np.array([1]), codes)
    before = index.store.segments[0].codes
    for id_ in (1, 2, 2**18 - 1, 2**22):
        index.add(np.array([id_]), codes)
    assert index.store.segments[0].codes is before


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
    weights = FixedWeights(random_weights(np.random.default_rng(7), 512, kind), 512).values
    tables, steps, slacks = popcount.bounds(weights)
    for table, planes, step, slack in zip(tables, popcount.PLANES, steps, slacks, strict=True):
        bits = np.unpackbits(table, bitorder="little").reshape(-1, 512)[1 : 1 + planes]
        levels = 2 ** np.arange(planes)[::-1] @ bits
        assert np.maximum(levels * step - abs(weights), 0).sum() == slack

    (table,), (step,), (slack,) = shuffle.bounds(weights)
    nibbles = np.unpackbits(np.arange(16, dtype=np.uint8)[:, None], 1, 4, "little")
    costs = ((nibbles != (weights > 0).reshape(-1, 1, 4)) * abs(weights).reshape(-1, 1, 4)).sum(-1)
    assert (table.reshape(-1, 16) * step - costs).max(axis=1).sum() == slack
