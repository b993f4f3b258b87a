"""Chooses the pictures whose judgement would teach most."""

import numpy as np

from core.query.corpus import Corpus
from core.query.tuning import Tuning
from core.query.vectors import Scored, signs


def suggest(found: Scored, cutoff: float, corpus: Corpus, count: int, tuning: Tuning) -> Scored:
    """Near the cut-off, and unlike each other. `found` holds every match and the candidates."""
    if not count:
        return found.first(0)
    size = tuning.pool_per_suggestion * count
    # No further, so that they do not depend on how deep a ranking was asked for.
    matches = int((found.scores > cutoff).sum())
    found = found.first(max(tuning.candidates, size, matches))
    # A rare thing needs more examples first, and those are like each other.
    best = found.first(round(tuning.best_suggested * count) if matches < size else 0)
    rest = found.take(slice(len(best.ids), None))
    pool = rest.take(np.argsort(abs(rest.scores - cutoff), kind="stable")[:size])
    vectors = signs(corpus.codes(pool.ids, pool.vectors), corpus.bits, corpus.bits**-0.5)
    likeness = np.zeros(len(vectors))
    farness = np.linspace(0, tuning.suggestion_nearness, len(vectors))
    chosen: list[int] = []
    for _ in range(min(count - len(best.ids), len(vectors))):
        chosen.append(int(np.argmin(likeness + farness)))
        likeness = np.maximum(likeness, vectors @ vectors[chosen[-1]])
        likeness[chosen] = np.inf
    return best.joined(pool.take(np.array(chosen, np.intp)))
