"""The index's best pictures for one set of weights."""

import time
from dataclasses import dataclass

import numpy as np

from core.query.corpus import Corpus
from core.query.question import Query
from core.query.vectors import Scored, Vectors


@dataclass(frozen=True, eq=False)
class Scan:
    found: Scored
    """Best first, without the judged pictures."""
    bound: float
    """No picture that it left unread scores more."""
    exact: bool
    seconds: float


def scan(
    query: Query, corpus: Corpus, weights: Vectors, count: int, above: float, *, exact: bool
) -> Scan:
    """The best `count` pictures within the filter, and any others that score more than `above`."""
    started, asked = time.perf_counter(), count + len(query.marked)
    level = max(above, -2) if above < np.inf else None  # No cosine is lower.
    best = corpus.index.top_k(weights, asked, above=level, allowed=query.allowed, exact=exact)
    found = Scored.of(best.ids, best.scores, best.vectors).without(query.marked)
    bound = -np.inf if len(best.ids) < asked else min(float(best.scores[-1]), above)
    return Scan(found, bound, best.exact, time.perf_counter() - started)
