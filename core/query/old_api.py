"""The calls that app/search makes until it calls `engine.answer` itself."""

from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np

from core.query import duplicates, engine, question
from core.query.classifier import Classifier
from core.query.corpus import Corpus
from core.query.vectors import Codes, Examples, Ids, Scored, Vectors


class Query(NamedTuple):
    positives: Examples
    negatives: Examples
    text: Vectors | None = None


def _corpus(old: Any, descriptor: Any = None) -> Corpus:
    def top_k(weights: Vectors, k: int, *, above: float | None, **_: object) -> object:
        ids, scores = old.top_k(weights, k)
        if above is not None and len(ids) == k and scores[-1] > above:
            ids, scores = old.above(weights, above)
        return SimpleNamespace(ids=ids, scores=scores, exact=True)

    index = SimpleNamespace(bits=old.bits, codes=old.codes, sample=old.background, top_k=top_k)
    return Corpus(cast(Any, index), descriptor, lambda ids: old.examples(ids).features)


def _again(classifier: Classifier, old: Any, **wanted: Any) -> engine.Answer:
    cursor = engine.Cursor(classifier, Scored(np.empty(0, np.int64), np.empty(0)))
    return engine.answer(question.Query(), _corpus(old), cursor=cursor, **wanted)


def train(query: Query, old: Any, descriptor: Any, *, rerank: str | None = "ridge") -> Classifier:
    asked = question.Query((), (), query.positives, query.negatives, text=query.text)
    options = question.Options(rerank=bool(rerank))
    return engine.answer(asked, _corpus(old, descriptor), options).classifier


def rank(classifier: Classifier, old: Any, count: int) -> Scored:
    return _again(classifier, old, depth=count).ranking


def matches(classifier: Classifier, old: Any) -> Scored:
    return _again(classifier, old, matches=True).matches


def suggest(classifier: Classifier, old: Any, count: int) -> Ids:
    return _again(classifier, old, suggestions=count).suggestions.ids


def fold(codes: Codes, bits: int, old: Any, descriptor: Any) -> Ids:
    return duplicates.first_copies(codes, bits, duplicates.copy_distance(_corpus(old, descriptor)))
