"""Trains a query: a linear SVM for the scan, a cut-off, and a model that reorders the best."""

import numpy as np

from core.descriptor import Descriptor
from core.errors import InputError
from core.query.classifier import Classifier
from core.query.corpus import Corpus, Examples, Ids, Query, Scores, Vectors, signs, unit
from core.query.cutoff import USUAL_DEVIATION, estimate_cutoff
from core.query.rescoring import HEAD, Method, Model, Rescorer, Space
from core.query.svm import balanced_costs, fit_svm

BACKGROUND = 256
"""How many unjudged pictures stand in as negatives."""

_CUTOFF_SAMPLE = 1024
# A smaller background is made up with zero vectors, which stand for the average of all pictures.
_LEAST_BACKGROUND = 8
_WORDS_SHARE = 2.0  # Words count as this many examples.
_WORDS_LENGTH = 1.0
# The best results that pass the cut-off join the positives, with shares falling from this to 0.
_LIKELY_SHARES = np.linspace(0.6, 0, 16, endpoint=False)
# Their values before the sign are centred and of one scale, so they are a finer form of the code.
_ROTATIONS = ("lsh", "itq")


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
        words = _WORDS_LENGTH * unit(descriptor.direction(query.text))[None]
    elif not len(query.positives):
        raise InputError("a query needs words or at least one positive example")

    background = corpus.background(BACKGROUND)
    unjudged = _made_up(signs(corpus.codes(background), corpus.bits, corpus.bits**-0.5))
    weights, cutoff = _train_scan(query, words, unjudged, corpus, descriptor)
    if rerank is None:
        return Classifier(weights, cutoff)

    ids, scores = corpus.top_k(weights, HEAD + 1)
    gate = float(scores[-1] if len(ids) > HEAD else scores.min(initial=1) - 1e-6)
    ids, scores = ids[scores > gate], scores[scores > gate]
    if len(ids) < 2:
        return Classifier(weights, cutoff)
    likely = ids[scores > cutoff][: len(_LIKELY_SHARES)]
    below = unjudged[: len(background)] @ weights * corpus.bits**0.5 <= cutoff
    space, model, outputs = _train_head(
        rerank, query, words, corpus, ids, len(likely), np.setdiff1d(background[below], likely)
    )
    outputs, places = np.unique(np.sort(outputs), return_index=True)
    return Classifier(weights, cutoff, Rescorer(gate, space, model, outputs, scores[::-1][places]))


def _train_scan(
    query: Query, words: Vectors, unjudged: Vectors, corpus: Corpus, descriptor: Descriptor | None
) -> tuple[Vectors, float]:
    """Weights under which a code scores its cosine to the SVM's normal, and the cut-off."""
    size = corpus.bits**-0.5

    def coded(examples: Examples) -> Vectors:
        return signs(examples.codes, corpus.bits, size)

    def finest(examples: Examples) -> Vectors:
        rotated = descriptor and descriptor.method in _ROTATIONS and descriptor.encoding == "whole"
        if descriptor and rotated and examples.features is not None and len(examples):
            return unit(descriptor.project(examples.features))
        return coded(examples)

    positives, negatives = finest(query.positives), finest(query.negatives)
    rows = np.vstack([words, positives, negatives, unjudged])
    shares = np.concatenate([np.full(len(words), _WORDS_SHARE), np.ones(len(positives))])
    costs = balanced_costs(shares, len(negatives), len(unjudged), caution=0.5)
    coefficients = fit_svm(rows, len(shares), costs)
    coefficients /= max(np.linalg.norm(coefficients @ rows), 1e-6)
    normal = coefficients @ rows

    _, right, wrong, _ = np.split(
        coefficients, np.cumsum([len(words), len(positives), len(negatives)])
    )
    sample = _made_up(signs(corpus.codes(corpus.background(_CUTOFF_SAMPLE)), corpus.bits, size))
    cutoff = estimate_cutoff(
        # A lone positive held out would leave nothing to score it with.
        _held_out(coded(query.positives), positives, right, normal)[
            : None if len(right) > 1 else 0
        ],
        _held_out(coded(query.negatives), negatives, wrong, normal),
        (sample @ normal).astype(np.float64),
    )
    if len(positives):
        # However few the bits, a copy of a typical positive matches.
        cutoff = min(
            cutoff, float(np.median(coded(query.positives) @ normal)) - USUAL_DEVIATION / 2
        )
    return normal * np.float32(size), cutoff


def _held_out(codes: Vectors, rows: Vectors, coefficients: Vectors, normal: Vectors) -> Scores:
    """What one side's examples would score if each one's coefficient went to the others."""
    own = np.einsum("ij,ij->i", codes, rows)
    others = (codes @ rows.sum(axis=0) - own) / max(len(rows) - 1, 1)
    return np.asarray(codes @ normal - coefficients * (own - others), np.float64)


def _train_head(
    method: Method, query: Query, words: Vectors, corpus: Corpus, head: Ids, likely: int, rest: Ids
) -> tuple[Space, Model, Scores]:
    """The second model, and its outputs for `head`, whose first `likely` are taken to match."""
    ids = np.concatenate([head, rest])
    judged = [side for side in (query.positives, query.negatives) if len(side)]
    with_features = all(side.features is not None for side in judged)
    pictures = corpus.examples(ids) if with_features else Examples(corpus.codes(ids))
    on_features = pictures.features is not None
    raw = signs(pictures.codes, corpus.bits) if pictures.features is None else pictures.features
    space = Space(on_features, _made_up(raw[len(head) :]).mean(axis=0))
    candidates, unjudged = np.split(unit(raw - space.centre), [len(head)])
    unjudged = _made_up(unjudged)

    positives = np.vstack([space.place(query.positives), candidates[:likely]])
    shares = np.concatenate([np.ones(len(query.positives)), _LIKELY_SHARES[:likely]])
    if query.text is not None:
        positives = np.vstack([positives, unit(query.text if on_features else words)])
        shares = np.append(shares, _WORDS_SHARE)
    rows = np.vstack([positives, space.place(query.negatives), unjudged])
    costs = balanced_costs(shares, len(query.negatives), len(unjudged), caution=1)
    model = Model.fit(method, rows, len(positives), costs)
    return space, model, model.predict(candidates)


def _made_up(background: Vectors) -> Vectors:
    missing = _LEAST_BACKGROUND - len(background)
    return np.pad(background, ((0, missing), (0, 0))) if missing > 0 else background
