"""Finds near-duplicates in a ranking."""

import numpy as np
from numpy.typing import NDArray

from core.descriptors.descriptor import Descriptor
from core.query.corpus import Codes, Corpus, signs

NEAR = 0.2
"""Copies differ by at most this share of the distance between two unrelated pictures."""

# siglip2 notices recompression more than others do. Past this, distinct photos begin to fold.
_NEAR_FOR_SIGLIP = 0.25
_SAMPLE = 300
_BALANCED_CODES = 8


def fold(
    codes: Codes, bits: int, corpus: Corpus | None = None, descriptor: Descriptor | None = None
) -> NDArray[np.int64]:
    """For each row, the first earlier unfolded row that is a near-duplicate of it, or itself.

    Later rows never change the answer for earlier ones. With `corpus`, "near" is relative to how
    much its pictures differ: sparse bits, or a collection of one subject, make all codes close.
    """
    sample = codes[:0] if corpus is None else corpus.codes(corpus.background(_SAMPLE))
    siglip = descriptor is not None and descriptor.fingerprint.startswith("siglip:")
    limit = (_NEAR_FOR_SIGLIP if siglip else NEAR) * usual_distance(sample, bits)
    words = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 8))).view(np.uint64)
    # One word rules out nearly every pair: allow it its share of the limit and four deviations.
    share = limit * min(1, 64 / bits)
    screen = int(share + 4 * share**0.5)
    into = np.arange(len(codes))
    leaders, first_words, count = np.empty_like(into), np.empty(len(codes), np.uint64), 0
    for row, code in enumerate(words):
        close = leaders[(np.bitwise_count(first_words[:count] ^ code[0]) <= screen).nonzero()[0]]
        if len(close):
            close = close[np.bitwise_count(words[close] ^ code).sum(axis=1) <= limit]
        if len(close):
            into[row] = close[0]
        else:
            leaders[count], first_words[count] = row, code[0]
            count += 1
    return into


def usual_distance(sample: Codes, bits: int) -> float:
    """The mean Hamming distance between pictures; a small sample leans towards half the bits."""
    means = signs(sample, bits).sum(axis=0) / (len(sample) + _BALANCED_CODES)
    return float((1 - means**2).sum() / 2)
