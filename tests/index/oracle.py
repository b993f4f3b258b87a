"""The plain NumPy ranking that every index must match, and inputs that try to break them."""

import numpy as np
from bitarray import bitarray

LENGTHS = [1, 2, 7, 8, 9, 63, 64, 65, 127, 129, 256, 511, 513, 1024, 2659, 4097, 15_232]
WEIGHTS = ["normal", "zero", "ties", "equal", "sparse", "tiny", "huge", "dominant", "heavy"]


def rank(ids, codes, weights, allowed=None, counts=1):
    """Ids, scores and vectors: every code is scored, and each id keeps its first best."""
    owners = np.repeat(ids, counts)
    vectors = np.concatenate([[], *map(range, counts)]) if np.ndim(counts) else 0 * owners
    signs = np.unpackbits(codes, axis=1, count=len(weights), bitorder="little") * 2.0 - 1
    scores = signs @ weights.astype(np.float64)
    order = np.lexsort((owners, -scores))
    order = order[np.sort(np.unique(owners[order], return_index=True)[1])]
    if allowed is not None:
        order = order[np.isin(owners[order], list(allowed.search(1)))]
    return owners[order], scores[order], vectors[order]


def assert_ranks(ranking, expected, k=None):
    for found, wanted in zip(ranking[:3], expected, strict=True):
        np.testing.assert_array_equal(found, wanted[:k])
    assert ranking.exact


def random_codes(random, count, bits):
    """The unused bits of the last byte are random too, and must not count."""
    return random.integers(0, 256, (count, -(-bits // 8)), dtype=np.uint8)


def clustered_codes(random, count, centres):
    """Each code is one of the centres with an eighth of its bits flipped."""
    noise = np.bitwise_and.reduce(random.integers(0, 256, (3, count, centres.shape[1]), np.uint8))
    return centres[random.integers(len(centres), size=count)] ^ noise


def random_weights(random, bits, kind="normal"):
    """Multiples of a power of two, so that the oracle's float64 sums are exact."""
    normal = np.rint(random.normal(size=bits) * 2**20) / 2**20
    weights = {
        "normal": normal,
        "zero": 0 * normal,
        "ties": np.rint(normal),
        "equal": np.sign(normal),
        "sparse": normal * (random.random(bits) < 3 / bits),
        "tiny": normal * 2.0**-125,
        "huge": normal * 2.0**120,
        "dominant": np.where(np.arange(bits) == random.integers(bits), 2.0**27, normal),
        "heavy": normal * 2.0 ** random.integers(0, 12, bits),
    }
    return weights[kind].astype(np.float32)


def mask_of(ids):
    mask = bitarray(int(max(ids, default=-1)) + 1, endian="little")
    mask[[int(each) for each in ids]] = 1
    return mask


def shuffle_rows(index):
    random = np.random.default_rng(0)
    index.wait_for_partitions()
    for segment in index.contents.segments.values():
        index.reorder(segment, random.permutation(segment.live_rows()))


def check_against_oracle(make, bits, seed):
    """Scattered ids, repeated codes and deletes, under every kind of weights, k and mask.

    Seeds take turns at one code an id, several, and several in shuffled rows.
    """
    random = np.random.default_rng([seed, bits])
    most = 8 if seed % 3 else 1
    count = int(random.integers(1, 700 // most))
    ids = random.choice(int(random.choice([count, 3 * count, 600_000])), count, replace=False) + 1
    counts = random.integers(1, 2 * most, count)
    codes = random_codes(random, counts.sum(), bits)
    codes[random.random(len(codes)) < 0.3] = codes[0]
    index = make(bits)
    index.add(ids, codes, counts)
    if seed % 3 == 2:
        shuffle_rows(index)
    kept = random.random(count) < 0.8
    index.remove(ids[~kept])
    ids, codes, counts = ids[kept], codes[kept.repeat(counts)], counts[kept]
    for kind in WEIGHTS:
        weights = random_weights(random, bits, kind)
        chosen = ids[random.random(len(ids)) < random.choice([0.05, 0.7])]
        allowed = mask_of(chosen) if random.random() < 0.3 else None
        expected = rank(ids, codes, weights, allowed, counts)
        for k in (1, int(random.integers(2, 60)), count + 5):
            assert_ranks(index.top_k(weights, k, allowed=allowed), expected, k)
        threshold = random.choice([0, *expected[1][:80]])
        for k in (0, 30):
            found = index.top_k(weights, k, above=threshold, allowed=allowed)
            assert_ranks(found, expected, max(k, (expected[1] > threshold).sum()))
