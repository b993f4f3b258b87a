"""Multiple-instance learning: a mark is on a picture, so find the part of it that was meant."""

import numpy as np

from core.errors import InputError
from core.query.avoiding import apart_from
from core.query.bags import Bags
from core.query.corpus import Corpus
from core.query.question import Query, sorted_ids
from core.query.training_set import TrainingSet, words_among_codes
from core.query.tuning import Tuning
from core.query.vectors import Codes, Numbers, Vectors, scan_scores, signs, unit


def chosen_examples(
    query: Query, corpus: Corpus, tuning: Tuning
) -> tuple[TrainingSet, Codes, Vectors | None]:
    """One vector of each marked picture, one of each in the background, and a direction to avoid.

    A right picture gives the vector that was meant, and any other the one most like those.
    """
    words = words_among_codes(query.text, corpus.bits, corpus.descriptor)
    known = tuning.choosing_words_weight * words.sum(axis=0)
    if given := query.positive_examples:
        each = signs(given.codes, corpus.bits, corpus.bits**-0.5)
        known += tuning.choosing_crop_weight * each.sum(axis=0)
    right, wrong = (corpus.bags(sorted_ids(side)) for side in (query.positives, query.negatives))
    meant, wanted = _meant_vectors(right, known, tuning)
    positives = corpus.examples(right.ids, meant).joined(query.positive_examples)
    negatives = corpus.examples(wrong.ids, wrong.best_under(wanted)).joined(query.negative_examples)
    if not positives and query.text is None:
        raise InputError("a query needs words or at least one positive example")
    text, unwanted = query.text, None
    if query.without is not None:
        [unwanted] = words_among_codes(query.without, corpus.bits, corpus.descriptor)
        unwanted = apart_from(unwanted, wanted, tuning)
        if text is not None:
            text = unit(text) - tuning.avoid_steering * apart_from(
                unit(query.without), text, tuning
            )
            words = words_among_codes(text, corpus.bits, corpus.descriptor)
    background = corpus.sample(tuning.background, query.marked)
    codes = background.codes_of(background.best_under(wanted))
    return TrainingSet(positives, negatives, text, words), codes, unwanted


def _meant_vectors(right: Bags, known: Vectors, tuning: Tuning) -> tuple[Numbers, Vectors]:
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
