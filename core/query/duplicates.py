"""Finds near-duplicates in a ranking."""

import numpy as np
from numpy.typing import NDArray

from core.errors import InputError
from core.query.corpus import Corpus
from core.query.tuning import TUNED, Tuning
from core.query.vectors import Codes, Scored, signs

FOLDED_RESULTS = 50_000  # Folding compares every pair.

Duplicates = dict[int, list[int]]
"""For each result that has any, the ids folded into it."""

_BALANCED_CODES = 8


def fold(
    ranking: Scored, corpus: Corpus, depth: int, tuning: Tuning = TUNED
) -> tuple[Scored, Duplicates]:
    """The ranking without its near-duplicates. The caller wants `depth` results of it."""
    head = ranking.first(FOLDED_RESULTS)
    into = first_copies(corpus.codes(head.ids), corpus.bits, copy_distance(corpus, tuning))
    leads = into == np.arange(len(into))
    if len(ranking.ids) > FOLDED_RESULTS and leads.sum() < depth:
        raise InputError(
            f"Near-duplicates are folded in the first {FOLDED_RESULTS:,} results only. "
            "Turn folding off to go further."
        )
    duplicates = Duplicates()
    for copy, first in zip(head.ids[~leads].tolist(), head.ids[into[~leads]].tolist(), strict=True):
        duplicates.setdefault(first, []).append(copy)
    return head.take(leads), duplicates


def copy_distance(corpus: Corpus, tuning: Tuning = TUNED) -> float:
    """The most bits by which near-duplicates differ.

    It is relative to how much the collection's pictures differ: sparse bits, or a collection of
    one subject, make all codes close.
    """
    siglip = corpus.descriptor and corpus.descriptor.fingerprint.startswith("siglip:")
    sample = corpus.background(tuning.fold_sample, left_out=np.empty(0, np.int64))
    share = tuning.siglip_fold_distance if siglip else tuning.fold_distance
    return share * usual_distance(sample.codes, corpus.bits)


def first_copies(codes: Codes, bits: int, limit: float) -> NDArray[np.int64]:
    """For each row, the first earlier unfolded row within `limit` bits of it, or itself.

    Later rows never change the answer for earlier ones.
    """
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
