"""The one engine, behind the service, `eval` and `bench`.

question -> train -> one scan -> rescore the candidates -> cut off -> answer

A picture has one vector or many, and scores as the best of them.
"""

import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from core.query import spreading
from core.query.avoiding import train_avoided
from core.query.classifier import Classifier
from core.query.corpus import Corpus
from core.query.duplicates import Duplicates, best_of_each, fold, led_by, own_copies_first
from core.query.instances import chosen_examples
from core.query.question import Options, Query
from core.query.reordering import rescore, train_on
from core.query.suggestions import suggest
from core.query.sureness import Scanned, made_sure
from core.query.svm import svm_coefficients
from core.query.training import train
from core.query.tuning import TUNED, Tuning
from core.query.vectors import Scored, among, scan_scores

_DEFAULTS = Options()
_SPARE_FOR_FOLDING = 200
_SIFTED_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class Cursor:
    """How a ranking began, so that its later pages fit even if the collection has changed."""

    classifier: Classifier
    ranking: Scored
    named: Scored = field(default_factory=Scored.nothing)
    """Those that lead for their names, at their own scores, which say whether they match."""

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return self.classifier.size + self.ranking.size + self.named.size


@dataclass(frozen=True, eq=False)
class Answer:
    ranking: Scored
    """The start of one fixed order, whatever the depth: best first, and equal scores by id."""
    duplicates: Duplicates
    matches: Scored
    """If asked for: the pictures marked right, at the best score, then all over the cut-off."""
    suggestions: Scored
    classifier: Classifier
    cursor: Cursor
    exact: bool
    train_seconds: float
    """All but the scan: both models, and reading what they need."""
    scan_seconds: float


class _Scan(NamedTuple):
    found: Scored
    avoided: Scored
    """They follow all the others, so they are here only if those are all in `found`."""
    exact: bool
    seconds: float


def answer(
    query: Query,
    corpus: Corpus,
    options: Options = _DEFAULTS,
    *,
    depth: int = 0,
    matches: bool = False,
    suggestions: int = 0,
    cursor: Cursor | None = None,
    tuning: Tuning = TUNED,
) -> Answer:
    """The first `depth` results, and if asked every match and so many suggestions.

    With the `cursor` of an earlier answer to this query, nothing is trained and that answer's
    ranking is continued. Equal questions get equal answers from equal collections.
    """
    started = time.perf_counter()

    # Train a linear SVM and its first cut-off.
    if cursor:
        examples, classifier = None, cursor.classifier
    else:
        examples, background, unwanted = chosen_examples(query, corpus, tuning)
        sample = corpus.sample(tuning.cutoff_sample, query.marked)
        classifier, evidence = train(examples, background, sample, corpus.descriptor, tuning)
        if unwanted is not None:
            classifier = replace(classifier, avoided=train_avoided(unwanted, sample, tuning))

    # Scan once, for all that the later steps need.
    folding = options.fold_duplicates or query.groups is not None
    reach = 2 * depth + _SPARE_FOR_FOLDING if folding else depth
    head = max(tuning.candidates, tuning.spread_among) + 1
    count = max(reach, head, tuning.pool_per_suggestion * suggestions)
    counting = matches or suggestions > 0
    scans = [_scan(query, corpus, options, classifier, count, counting)]
    found = scans[0].found

    # Rescore the candidates with finer models.
    if examples and options.rerank:
        classifier, found = train_on(found, classifier, examples, query.marked, corpus, tuning)
    else:
        found = rescore(found, classifier, corpus)

    # Cut off.
    uncertain = classifier.cutoff
    if examples:
        ranked = len(corpus.index) if query.allowed is None else query.allowed.count()
        scanned = Scanned(scans[0].found.scores[:head], ranked)
        classifier, uncertain = made_sure(classifier, examples, evidence, scanned, tuning)
    nothing = Scored.nothing()
    led = own_copies_first(found, query, classifier)
    matching = _matches(led, classifier, query, corpus) if matches else nothing
    asking = suggest(led, uncertain, corpus, suggestions, tuning)
    if options.fold_duplicates:
        asking, _ = fold(asking, corpus)

    # Answer.
    named = cursor.named if cursor else _named(query, corpus, options, classifier)

    def in_order(found: Scored, avoided: Scored) -> Scored:
        there = named.take(corpus.index.counts(named.ids) > 0) if len(named.ids) else named
        return own_copies_first(led_by(there, found.joined(avoided), -1), query, classifier)

    found = in_order(found, scans[0].avoided)
    while True:
        listed = _continued(cursor, found.first(reach))
        shown, duplicates = listed, Duplicates()
        if options.fold_duplicates:
            shown, duplicates = fold(listed, corpus)
        if query.groups is not None:
            shown = best_of_each(shown, query.groups)
        if len(shown.ids) >= depth or len(found.ids) < reach:
            break
        # Most results folded away, or have arrived since the cursor's pages. Only this rescans.
        reach *= 4
        if len(found.ids) < reach:
            scans.append(_scan(query, corpus, options, classifier, reach, counting=False))
            found = in_order(rescore(scans[-1].found, classifier, corpus), scans[-1].avoided)
    scan_seconds = sum(scan.seconds for scan in scans)
    return Answer(
        ranking=shown.first(depth),
        duplicates=duplicates,
        matches=matching,
        suggestions=asking,
        classifier=classifier,
        # A copy, or the cursor would keep all the matches in memory.
        cursor=Cursor(classifier, nothing.joined(listed), named),
        exact=all(scan.exact for scan in scans),
        train_seconds=time.perf_counter() - started - scan_seconds,
        scan_seconds=scan_seconds,
    )


def _scan(
    query: Query,
    corpus: Corpus,
    options: Options,
    classifier: Classifier,
    count: int,
    counting: bool,
) -> _Scan:
    """The best `count` unmarked pictures, all that are to be rescored, and all to be counted."""
    floors = [classifier.cutoff] if counting else []
    if classifier.rescorer:  # More may pass its gate than did when it was trained.
        floors.append((classifier.spreader or classifier.rescorer).gate)
    started = time.perf_counter()
    asked = count + len(query.marked)
    while True:
        ranking = corpus.index.top_k(
            classifier.weights,
            asked,
            above=min(floors, default=None),
            allowed=query.allowed,
            exact=options.exact,
        )
        found = Scored(ranking.ids, ranking.scores, ranking.vectors)
        found, avoided = _sifted(found.take(~among(found.ids, query.marked)), classifier, corpus)
        is_all = len(ranking.ids) < asked
        if is_all or len(found.ids) >= count:
            last = avoided if is_all else Scored.nothing()
            return _Scan(found, last, ranking.exact, time.perf_counter() - started)
        asked *= 4  # Only words to avoid lead here.


def _named(query: Query, corpus: Corpus, options: Options, classifier: Classifier) -> Scored:
    named = Scored.nothing()
    for mask, most in query.named:
        if mask.any():
            scan = _scan(query.narrowed(mask), corpus, options, classifier, most, counting=False)
            named = named.joined(rescore(scan.found, classifier, corpus).first(most))
    return named


def _sifted(found: Scored, classifier: Classifier, corpus: Corpus) -> tuple[Scored, Scored]:
    """Those that do not show what is to be avoided, and those that do, under any cosine."""
    if classifier.avoided is None or not len(found.ids):
        return found, Scored.nothing()
    parts = np.array_split(found.ids, -(-len(found.ids) // _SIFTED_AT_ONCE))
    shows = np.concatenate([classifier.avoids(corpus.bags(ids)) for ids in parts])
    return found.take(~shows), found._replace(scores=found.scores - 2).take(shows)


def _matches(found: Scored, classifier: Classifier, query: Query, corpus: Corpus) -> Scored:
    estimated = found.take(found.scores > classifier.cutoff)
    right = query.within_filter(query.marked_right)
    best = estimated.scores.max(initial=classifier.cutoff)
    vectors = corpus.bags(right).best_under(classifier.weights)
    return Scored(right, np.full(len(right), best), vectors).joined(estimated)


def _continued(cursor: Cursor | None, found: Scored) -> Scored:
    """What the cursor has shown, then whatever of `found` can follow it."""
    if cursor is None or not len(cursor.ranking.ids):
        return found
    ids, scores, _ = cursor.ranking
    return cursor.ranking.joined(
        found.take(~np.isin(found.ids, ids) & (found.scores <= scores[-1]))
    )


def warm_up() -> None:
    """Call once in a process that serves queries; it holds BLAS to one thread from then on.

    Training multiplies small matrices, after which idle BLAS threads would spin against the scan.
    """
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
    scan_scores(np.zeros((1, 1), np.uint8), np.ones(8, np.float32))
    svm_coefficients(np.eye(2, dtype=np.float32), 1, np.ones(2))
    spreading.warm_up()
