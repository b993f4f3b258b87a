"""Multiple-instance learning: a mark is on a picture, so find the part of it that was meant."""

import numpy as np

from core.query.bags import Bags
from core.query.tuning import Tuning
from core.query.vectors import Numbers, Vectors, scan_scores, signs


def meant_vectors(right: Bags, known: Vectors, tuning: Tuning) -> tuple[Numbers, Vectors]:
    """Each right picture's vector that agrees best with all the rest, and their sum with `known`.

    `known` is a direction among codes, from words and crops. Each picture starts as its whole, and
    has no say in its own choice, or it would never move.
    """
    bits = len(known)
    size = bits**-0.5
    chosen = np.zeros(len(right), np.int64)
    own = signs(right.codes_of(chosen), bits, size)
    for _ in range(0 if right.only_wholes else tuning.choosing_steps):
        total = known + own.sum(axis=0)
        differing = right.codes_of(chosen).repeat(right.counts, axis=0) ^ right.codes
        own_share = 1 - 2 * np.bitwise_count(differing).sum(axis=1) / bits
        # Under a tenth of a picture is nothing to go by.
        rest = np.maximum(np.linalg.norm(total - own, axis=1), 0.1).repeat(right.counts)
        cosines = (scan_scores(right.codes, total * size) - own_share) / rest
        cosines[right.starts] += tuning.whole_lead
        before, chosen = chosen, right.best(cosines)
        if np.array_equal(before, chosen):
            break
        own = signs(right.codes_of(chosen), bits, size)
    return chosen, known + own.sum(axis=0)
