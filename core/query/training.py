"""Trains a query: a linear SVM for the scan, a cut-off, and a model that reorders the best."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from core.descriptors.descriptor import Descriptor
from core.errors import InputError
from core.query.classifier import Classifier, Rescored
from core.query.corpus import (
    Corpus,
    Examples,
    Ids,
    Query,
    Scores,
    Vectors,
    scan_scores,
    signs,
    unit,
)
from core.query.cutoff import USUAL_DEVIATION, estimate_cutoff
from core.query.rescoring import HEAD, Method, Model, Rescorer, Space
from core.query.svm import balanced_costs, fit_svm

BACKGROUND = 256
"""How many unjudged pictures stand in as negatives."""

_HEAD_BACKGROUND = 128
_CUTOFF_SAMPLE = 1024
# A smaller background is made up with zero vectors, which stand for the average of all pictures.
_LEAST_BACKGROUND = 8
# A picture's cosine to words that fit it is far below that to a picture like it. Were words only
# an example, the negatives would outweigh them, so each model also starts from this much of them.
_WORDS_IN_SCAN = 6.0
_WORDS_IN_HEAD = 2.0
# The best results that pass the cut-off join the positives, with shares falling from this to 0.
_LIKELY_SHARES = np.linspace(0.6, 0, 16, endpoint=False)
# Results from this rank on that fail the cut-off join the background: they are its hardest cases.
_NEAR_MISSES_FROM = 120
# These methods' values before the sign are centred and of one scale: a finer form of the code.
_ROTATIONS = ("lsh", "itq")

_Number = TypeVar("_Number", np.float32, np.float64)


def warm_up() -> None:
    """Call once in a process that serves queries; it holds BLAS to one thread from then on.

    Training multiplies small matrices, after which idle BLAS threads would spin against the scan.
    """
    import scipy.linalg  # noqa: F401
    import sklearn.svm  # noqa: F401
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")


def train(
    query: Query, corpus: Corpus, descriptor: Descriptor | None, *, rerank: Method | None = "ridge"
) -> Classifier:
    """Deterministic. `rerank` names the second model; its scan is the one that `rank` needs."""
    words = np.empty((0, corpus.bits), np.float32)
    if query.text is not None:
        if descriptor is None:
            raise InputError("imported codes cannot be searched with words")
        words = unit(descriptor.direction(query.text))[None]
    elif not len(query.positives):
        raise InputError("a query needs words or at least one positive example")

    weights, cutoff = _train_scan(query, words, corpus, descriptor)
    if rerank is None:
        return Classifier(weights, cutoff)

    ids, scores = corpus.top_k(weights, HEAD + 1)
    gate = float(scores[-1] if len(ids) > HEAD else scores.min(initial=1) - 1e-6)
    ids, scores = ids[scores > gate], scores[scores > gate]
    if len(ids) < 2:
        return Classifier(weights, cutoff)
    matching = int((scores > cutoff).sum())
    rest = corpus.background(_HEAD_BACKGROUND)
    rest = rest[scan_scores(corpus.codes(rest), weights) <= cutoff]
    space, model, outputs = _train_head(rerank, query, words, corpus, ids, matching, rest)
    levels, places = np.unique(np.sort(outputs), return_index=True)
    rescorer = Rescorer(gate, space, model, levels, scores[::-1][places])
    rescored = Rescored(ids, scores, np.interp(outputs, rescorer.outputs, rescorer.scores))
    return Classifier(weights, cutoff, rescorer, rescored)


def _train_scan(
    query: Query, words: Vectors, corpus: Corpus, descriptor: Descriptor | None
) -> tuple[Vectors, float]:
    """Weights under which a code scores its cosine to the SVM's normal, and the cut-off."""
    size = corpus.bits**-0.5

    def finest(examples: Examples) -> Vectors:
        rotated = descriptor and descriptor.method in _ROTATIONS and descriptor.encoding == "whole"
        if descriptor and rotated and examples.features is not None and len(examples):
            return unit(descriptor.project(examples.features))
        return signs(examples.codes, corpus.bits, size)

    positives, negatives = finest(query.positives), finest(query.negatives)
    unjudged = _made_up(signs(corpus.codes(corpus.background(BACKGROUND)), corpus.bits, size))
    rows = np.vstack([words, positives, negatives, unjudged])
    wanted = len(words) + len(positives)
    costs = balanced_costs(np.ones(wanted), len(negatives), len(unjudged), caution=0.5)
    coefficients = fit_svm(rows, wanted, costs)
    coefficients[: len(words)] += _WORDS_IN_SCAN * _trust_in_words(query)
    coefficients /= max(float(np.linalg.norm(coefficients @ rows)), 1e-6)
    normal = coefficients @ rows
    weights = normal * np.float32(size)

    def held_out(examples: Examples, side: Vectors, first_row: int) -> Scores:
        """What one side's examples would score if each one's coefficient went to the others."""
        codes = signs(examples.codes, corpus.bits, size)
        own = np.einsum("ij,ij->i", codes, side)
        others = (codes @ side.sum(axis=0) - own) / max(len(side) - 1, 1)
        moved = coefficients[first_row : first_row + len(side)] * (own - others)
        return np.asarray(codes @ normal - moved, np.float64)

    cutoff = estimate_cutoff(
        held_out(query.positives, positives, len(words)) if len(positives) > 1 else np.empty(0),
        held_out(query.negatives, negatives, wanted),
        _made_up(scan_scores(corpus.codes(corpus.background(_CUTOFF_SAMPLE)), weights)),
    )
    if len(positives):
        # However few the bits, a copy of a typical positive matches.
        typical = float(np.median(scan_scores(query.positives.codes, weights)))
        cutoff = min(cutoff, typical - USUAL_DEVIATION / 2)
    return weights, cutoff


def _trust_in_words(query: Query) -> float:
    """Words are a start, and give way to judgements. Negatives say less of what is wanted."""
    return 1 / (1 + len(query.positives) / 2 + len(query.negatives) / 4)


def _train_head(
    method: Method,
    query: Query,
    words: Vectors,
    corpus: Corpus,
    head: Ids,
    matching: int,
    rest: Ids,
) -> tuple[Space, Model, Scores]:
    """The second model, and its outputs for `head`, whose first `matching` pass the cut-off."""
    ids = np.concatenate([head, rest])
    judged = [side for side in (query.positives, query.negatives) if len(side)]
    with_features = all(side.features is not None for side in judged)
    pictures = corpus.examples(ids) if with_features else Examples(corpus.codes(ids))
    on_features = pictures.features is not None
    raw = signs(pictures.codes, corpus.bits) if pictures.features is None else pictures.features
    space = Space(on_features, _made_up(raw[len(head) :]).mean(axis=0))
    candidates, unjudged = np.split(unit(raw - space.centre), [len(head)])
    unjudged = _made_up(np.vstack([unjudged, candidates[max(matching, _NEAR_MISSES_FROM) :]]))
    likely = min(matching, len(_LIKELY_SHARES))

    positives = np.vstack([space.place(query.positives), candidates[:likely]])
    shares = np.concatenate([np.ones(len(query.positives)), _LIKELY_SHARES[:likely]])
    prior = np.zeros_like(space.centre)
    if query.text is not None:
        meaning = unit(query.text if on_features else words[0])
        positives, shares = np.vstack([positives, meaning]), np.append(shares, 1)
        prior = _WORDS_IN_HEAD * _trust_in_words(query) * meaning
    rows = np.vstack([positives, space.place(query.negatives), unjudged])
    costs = balanced_costs(shares, len(query.negatives), len(unjudged), caution=1)
    model = Model.fit(method, rows, len(positives), costs, prior)
    model = model.putting_first(positives[: len(query.positives)])
    return space, model, model.predict(candidates)


def _made_up(background: NDArray[_Number]) -> NDArray[_Number]:
    shape = (max(0, _LEAST_BACKGROUND - len(background)), *background.shape[1:])
    return np.concatenate([background, np.zeros(shape, background.dtype)])
