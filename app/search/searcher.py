"""From a question to a trained classifier and pages of results."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from bitarray import bitarray
from cachetools import LRUCache, TTLCache
from numpy.typing import NDArray
from sqlalchemy import bindparam, select

from app import limits
from app.collection.collection import Collection, View
from app.collection.encoding import Encoding
from app.collection.filters import Filter, mask
from app.collection.images import UnknownImageError
from app.errors import ReencodedError
from app.search.corpus import IndexCorpus, Scored
from app.search.history import Session, read_session
from app.search.question import Question, require_words
from app.search.records import Bit, Result, Results, Timings
from app.storage.schema import images
from core import query
from core.errors import InputError
from index.interface import Ids

_PIN_SECONDS = 1800
_PINNED_BYTES = 128 * 2**20
_MASKS = 16
_TEXTS = 256
_BITS_REPORTED = 10

_SHOWN = select(*images.c["id", "name", "width", "height", "taken_at"]).where(
    images.c.id.in_(bindparam("ids", expanding=True))
)


class _Pin(NamedTuple):
    """How a ranking began, so that its later pages fit even if the collection has changed."""

    classifier: query.Classifier
    ids: Ids
    scores: NDArray[np.float64]
    size: int


@dataclass
class Run:
    """One question being answered."""

    question: Question
    view: View
    corpus: IndexCorpus
    classifier: query.Classifier
    pin: _Pin | None
    started: float
    encode_seconds: float
    train_seconds: float
    duplicates: dict[int, list[int]] = field(default_factory=dict)


class Searcher:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._database = collection.database
        self._lock = threading.Lock()
        self._pins: TTLCache[Question, _Pin] = TTLCache(
            _PINNED_BYTES, _PIN_SECONDS, getsizeof=lambda pin: pin.size
        )
        # Every round of a session asks for the same words.
        self._text_vector = lru_cache(_TEXTS)(_text_vector)
        self._masks: LRUCache[str, tuple[int, bitarray | None]] = LRUCache(_MASKS)

    def search(self, question: Question, offset: int, limit: int) -> Results:
        question.require_something()
        run = self.start(question, offset + limit + 1, first_page=offset == 0)
        return self.page(run, self.ranking(run, offset + limit + 1), offset, limit)

    def count(self, wanted: Filter | None) -> int:
        view = self._collection.view()
        allowed = self._mask(view, wanted)
        return view.size if allowed is None else allowed.count()

    def start(self, question: Question, depth: int, *, first_page: bool = True) -> Run:
        """Train the classifier; for a later page, take the one that made the first."""
        started = time.perf_counter()
        view = self._collection.view()
        if view.encoding.epoch != question.epoch:
            raise ReencodedError
        judged = np.array(sorted(question.positives | question.negatives), np.int64)
        if len(missing := judged[~view.index.contains(judged)]):
            raise UnknownImageError(int(missing[0]))
        corpus = IndexCorpus(
            view,
            self._database,
            self._mask(view, question.options.filter),
            question.marked_right | question.negatives,
            exact=question.options.exact,
            depth=min(depth, view.size + 1),
        )
        with self._lock:
            pin = None if first_page else self._pins.get(question)
        before_text = time.perf_counter()
        text = None if pin else self._text_vector(view.encoding, question.options.text)
        before_training = time.perf_counter()
        if pin:
            classifier = pin.classifier
        else:
            sides = (_side(question, view.encoding, corpus, side) for side in (True, False))
            positives, negatives = sides
            asked = query.Query(positives, negatives, text)
            classifier = query.train(
                asked,
                corpus,
                view.encoding.descriptor,
                rerank="ridge" if question.options.rerank else None,
            )
        return Run(
            question,
            view,
            corpus,
            classifier,
            pin,
            started - question.encode_seconds,
            question.encode_seconds + before_training - before_text,
            time.perf_counter() - before_training - corpus.scan_seconds,
        )

    def start_session(
        self,
        session_id: int,
        depth: int,
        *,
        first_page: bool = True,
        whole_collection: bool = False,
    ) -> tuple[Session, Run | None]:
        """The session as it stands, and its run if it has anything to rank by."""
        with self._database.frozen() as connection:
            session = read_session(connection, session_id)
        question = session.question
        options = question.options
        if self._collection.encoding().text_encoder is None:
            # The collection may have been re-encoded to features without words.
            options = replace(options, text=None)
        if whole_collection:
            options = replace(options, filter=None, exact=True)
        question = replace(question, options=options)
        if question.empty:
            return session, None
        try:
            return session, self.start(question, depth, first_page=first_page)
        except UnknownImageError:
            with self._database.frozen() as connection:
                if read_session(connection, session_id).question == session.question:
                    raise
            # One of its pictures was deleted just after the session was read.
            return self.start_session(
                session_id, depth, first_page=first_page, whole_collection=whole_collection
            )

    def matches(self, run: Run) -> Scored:
        """The pictures marked right, at the best score, and then all the estimated matches."""
        ids, scores = query.matches(run.classifier, run.corpus)
        allowed = run.corpus.allowed
        right = [
            each
            for each in sorted(run.question.marked_right)
            if allowed is None or (each < len(allowed) and allowed[each])
        ]
        best = scores.max(initial=run.classifier.cutoff)
        return np.r_[np.array(right, np.int64), ids], np.r_[np.full(len(right), best), scores]

    def listing(self, run: Run, listed: Scored, count: int) -> Scored:
        """For results in an order of the caller's: later pages keep this classifier."""
        if run.pin is None:
            self._pin(run, (listed[0][:0], listed[1][:0]))
        return self._folded(run, listed, count)

    def ranking(self, run: Run, count: int) -> Scored:
        """At least the first `count` results, where there are so many."""
        depth = min(count, run.view.size + 1)
        while True:
            ids, scores = query.rank(run.classifier, run.corpus, depth)
            exhausted = len(ids) < depth
            if run.pin and len(run.pin.ids):
                follows = ~np.isin(ids, run.pin.ids) & (scores <= run.pin.scores[-1])
                ids = np.concatenate([run.pin.ids, ids[follows]])
                scores = np.concatenate([run.pin.scores, scores[follows]])
            shown = self._folded(run, (ids, scores), count)
            if exhausted or len(shown[0]) >= count:
                self._pin(run, (ids, scores))
                return shown
            depth *= 2

    def _pin(self, run: Run, ranking: Scored) -> None:
        examples = sum(
            len(each.vector or b"") + len(each.picture or b"") for each in run.question.examples
        )
        judged = len(run.question.positives) + len(run.question.negatives)
        size = 2**16 + run.classifier.size + 16 * len(ranking[0]) + 100 * judged + examples
        with self._lock:
            self._pins.pop(run.question, None)
            if size <= _PINNED_BYTES:
                self._pins[run.question] = _Pin(run.classifier, *ranking, size)

    def _folded(self, run: Run, ranking: Scored, count: int) -> Scored:
        """Without near-duplicates, if the question asks; they are noted in `run.duplicates`."""
        if not run.question.options.fold_duplicates:
            return ranking
        ids, scores = ranking[0][: limits.FOLDED_RESULTS], ranking[1][: limits.FOLDED_RESULTS]
        leaders = query.fold(
            run.corpus.codes(ids), run.corpus.bits, run.corpus, run.view.encoding.descriptor
        )
        leads = leaders == np.arange(len(ids))
        if len(ids) < len(ranking[0]) and leads.sum() < count:
            raise InputError(
                f"Near-duplicates are folded in the first {limits.FOLDED_RESULTS:,} results only. "
                "Turn folding off to go further."
            )
        run.duplicates = {}
        for follower, leader in zip(
            ids[~leads].tolist(), ids[leaders[~leads]].tolist(), strict=True
        ):
            run.duplicates.setdefault(leader, []).append(follower)
        return ids[leads], scores[leads]

    def page(self, run: Run, ranking: Scored, offset: int, limit: int) -> Results:
        ids, scores = (column[offset : offset + limit].tolist() for column in ranking)
        results = self.describe(run, dict(zip(ids, scores, strict=True)))
        allowed = run.corpus.allowed
        return Results(
            results=results,
            next_offset=offset + limit if len(ranking[0]) > offset + limit else None,
            exact=run.corpus.exact,
            ranked=run.view.size if allowed is None else allowed.count(),
            top_bits=_top_bits(run),
            timings_ms=Timings(
                encode=_milliseconds(run.encode_seconds),
                train=_milliseconds(run.train_seconds),
                scan=_milliseconds(run.corpus.scan_seconds),
                total=_milliseconds(time.perf_counter() - run.started),
            ),
        )

    def describe(self, run: Run, scores: Mapping[int, float]) -> list[Result]:
        """In the order given, leaving out any image deleted since the scan."""
        with self._database.read() as connection:
            rows = {row[0]: row for row in connection.execute(_SHOWN, {"ids": list(scores)})}
        right = run.question.marked_right
        return [
            Result(
                id=image_id,
                name=name,
                score=scores[image_id],
                match=scores[image_id] > run.classifier.cutoff or image_id in right,
                width=width,
                height=height,
                taken_at=taken_at and taken_at.isoformat(),
                duplicates=run.duplicates.get(image_id, []),
            )
            for image_id, name, width, height, taken_at in (rows[i] for i in scores if i in rows)
        ]

    def _mask(self, view: View, wanted: Filter | None) -> bitarray | None:
        if wanted is None:
            return None
        key = wanted.model_dump_json()
        with self._lock:
            revision, allowed = self._masks.get(key, (-1, None))
        if revision < view.state.revision:
            with self._database.read() as connection:
                allowed = mask(connection, wanted)
            with self._lock:
                self._masks[key] = view.state.revision, allowed
        return allowed


def _text_vector(encoding: Encoding, text: str | None) -> NDArray[np.float32] | None:
    if not text:
        return None
    require_words(encoding)
    assert encoding.text_encoder
    return np.asarray(encoding.text_encoder.encode([text])[0] - encoding.text_encoder.mean)


def _side(
    question: Question, encoding: Encoding, corpus: IndexCorpus, positive: bool
) -> query.Examples:
    ids: Sequence[int] = sorted(question.positives if positive else question.negatives)
    stored = corpus.examples(np.array(ids, np.int64))
    given = sorted(
        (each.code, each.vector) for each in question.examples if each.positive == positive
    )
    if not given:
        return stored
    extra = encoding.examples([code for code, _ in given], [vector for _, vector in given])
    features = None
    if stored.features is not None and extra.features is not None:
        features = np.concatenate([stored.features, extra.features])
    return query.Examples(np.concatenate([stored.codes, extra.codes]), features)


def _top_bits(run: Run) -> list[Bit]:
    descriptor = run.view.encoding.descriptor
    if descriptor is None or descriptor.names is None:
        return []
    weights = run.classifier.weights
    heaviest = np.argsort(-np.abs(weights), kind="stable")[:_BITS_REPORTED]
    return [Bit(name=descriptor.names[bit], weight=float(weights[bit])) for bit in heaviest]


def _milliseconds(seconds: float) -> float:
    return round(1000 * seconds, 2)
