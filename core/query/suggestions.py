"""Chooses the pictures whose judgement would teach most."""

import numpy as np
from scipy.special import logit

from core.query.corpus import Corpus
from core.query.question import MIN_PROBABILITY
from core.query.vectors import Scored, cosines

_AS_UNSURE = 0.3  # Of a logit.
_NEARNESS = 0.2  # How much more like those chosen the least sure may be than the rest.


def suggest(found: Scored, count: int, pool: int, corpus: Corpus) -> Scored:
    """From a `pool` of the least sure pictures, some that are unlike each other."""
    margins = abs(logit(found.probabilities) - logit(MIN_PROBABILITY))
    near = np.flatnonzero(margins <= max(np.sort(margins)[:pool].max(initial=0), _AS_UNSURE))
    near = near[np.argsort(margins[near], kind="stable")]
    # Where thousands are about as unsure, the pool is spread over them.
    unsure = found.take(near[:: max(1, len(near) // max(pool, 1))][:pool])
    codes = corpus.pictures.codes(unsure.ids, unsure.vectors)
    alike, likeness = cosines(codes, codes, corpus.bits), np.zeros(len(codes))
    order = np.linspace(0, _NEARNESS, len(codes))
    chosen: list[int] = []
    for _ in range(min(count, len(codes))):
        chosen.append(int(np.argmin(likeness + order)))
        likeness = np.maximum(likeness, alike[chosen[-1]])
        likeness[chosen] = np.inf
    return unsure.take(np.array(chosen, np.intp))
