"""The one engine, behind the service, `eval` and `bench`.

question -> train -> one scan -> rescore the candidates -> cut off -> answer

A picture has one vector or many, and scores as the best of them.
"""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.errors import InputError
from core.query.classifier import ROWS_AT_ONCE, Classifier
from core.query.corpus import Corpus
from core.query.duplicates import Duplicates, fold
from core.query.instances import meant_vectors
from core.query.question import Options, Query, sorted_ids
from core.query.suggestions import suggest
from core.query.training import TrainingSet, train, train_rescorer, words_among_codes
from core.query.tuning import TUNED, Tuning
from core.query.vectors import Codes, Scored, scan_scores, signs

_DEFAULTS = Options()
_SPARE_FOR_FOLDING = 200


@dataclass(frozen=True, eq=False)
class Cursor:
    """How a ranking began, so that its later pages fit even if the collection has changed."""

    classifier: Classifier
    ranking: Scored

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return self.classifier.size + self.ranking.size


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

    # Train a linear SVM and its cut-off.
    if cursor:
        examples, classifier = None, cursor.classifier
    else:
        examples, background = _examples(query, corpus, tuning)
        sample = corpus.sample(tuning.cutoff_sample, query.marked)
        classifier = train(examples, background, sample, corpus.descriptor, tuning)

    # Scan once, for all that the later steps need.
    reach = 2 * depth + _SPARE_FOR_FOLDING if options.fold_duplicates else depth
    count = max(reach, tuning.candidates + 1, tuning.pool_per_suggestion * suggestions)
    counting = matches or suggestions > 0
    scans = [_scan(query, corpus, options, classifier, count, counting)]

    # Rescore the candidates with a second, finer model.
    if examples and options.rerank:
        classifier, found = _train_on(scans[0].found, classifier, examples, query, corpus, tuning)
    else:
        found = _rescore(scans[0].found, classifier, corpus)

    # Cut off.
    nothing = Scored.nothing()
    matching = _matches(found, classifier, query, corpus) if matches else nothing
    asking = suggest(found, classifier.cutoff, corpus, suggestions, tuning)

    # Answer.
    while True:
        listed = _continued(cursor, found.first(reach))
        shown, duplicates = listed, Duplicates()
        if options.fold_duplicates:
            shown, duplicates = fold(listed, corpus, depth, tuning)
        if len(shown.ids) >= depth or len(found.ids) < reach:
            break
        # Most results were copies, or have arrived since the cursor's pages. Only this rescans.
        reach *= 4
        if len(found.ids) < reach:
            scans.append(_scan(query, corpus, options, classifier, reach, counting=False))
            found = _rescore(scans[-1].found, classifier, corpus)
    scan_seconds = sum(scan.seconds for scan in scans)
    return Answer(
        ranking=shown.first(depth),
        duplicates=duplicates,
        matches=matching,
        suggestions=asking,
        classifier=classifier,
        # A copy, or the cursor would keep all the matches in memory.
        cursor=Cursor(classifier, nothing.joined(listed)),
        exact=all(scan.exact for scan in scans),
        train_seconds=time.perf_counter() - started - scan_seconds,
        scan_seconds=scan_seconds,
    )


def _examples(query: Query, corpus: Corpus, tuning: Tuning) -> tuple[TrainingSet, Codes]:
    """One vector of each marked picture, and one of each in the background.

    A right picture gives the vector that was meant, and any other the one most like those.
    """
    words = words_among_codes(query.text, corpus.bits, corpus.descriptor)
    known = tuning.choosing_words_weight * words.sum(axis=0)
    if given := query.positive_examples:
        each = signs(given.codes, corpus.bits, corpus.bits**-0.5)
        known += tuning.choosing_crop_weight * each.sum(axis=0)
    right, wrong = (corpus.bags(sorted_ids(side)) for side in (query.positives, query.negatives))
    meant, wanted = meant_vectors(right, known, tuning)
    positives = corpus.examples(right.ids, meant).joined(query.positive_examples)
    negatives = corpus.examples(wrong.ids, wrong.best_under(wanted)).joined(query.negative_examples)
    if not positives and query.text is None:
        raise InputError("a query needs words or at least one positive example")
    background = corpus.sample(tuning.background, query.marked)
    examples = TrainingSet(positives, negatives, query.text, words)
    return examples, background.codes_of(background.best_under(wanted))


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
        floors.append(classifier.rescorer.gate)
    started = time.perf_counter()
    ranking = corpus.index.top_k(
        classifier.weights,
        count + len(query.marked),
        above=min(floors, default=None),
        allowed=query.allowed,
        exact=options.exact,
    )
    found = Scored(ranking.ids, ranking.scores, ranking.vectors)
    return _Scan(
        found.take(~np.isin(found.ids, query.marked)), ranking.exact, time.perf_counter() - started
    )


def _train_on(
    found: Scored,
    classifier: Classifier,
    examples: TrainingSet,
    query: Query,
    corpus: Corpus,
    tuning: Tuning,
) -> tuple[Classifier, Scored]:
    """The classifier with a rescorer trained on the scan's best, and `found` in its order."""
    scores, most = found.scores, tuning.candidates
    gate = float(scores[most] if len(scores) > most else scores.min(initial=1) - 1e-6)
    best = found.take(scores > gate)
    if len(best.ids) < 2:
        return classifier, found
    features = examples.has_features
    candidates = corpus.examples(best.ids, best.vectors, features=features)
    background = corpus.background(tuning.rescoring_background, query.marked, features=features)
    rescorer, rescored = train_rescorer(
        examples, classifier, candidates, best.scores, gate, background, tuning
    )
    return replace(classifier, rescorer=rescorer), _reordered(found, best._replace(scores=rescored))


def _rescore(found: Scored, classifier: Classifier, corpus: Corpus) -> Scored:
    if (rescorer := classifier.rescorer) is None:
        return found
    ids, scores, vectors = best = found.take(found.scores > rescorer.gate)
    for start in range(0, len(ids), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        candidates = corpus.examples(ids[rows], vectors[rows], features=rescorer.space.on_features)
        scores[rows] = rescorer.rescore(candidates, scores[rows])
    return _reordered(found, best)


def _reordered(found: Scored, rescored: Scored) -> Scored:
    """`found`, whose first pictures have new scores."""
    order = np.lexsort((rescored.ids, -rescored.scores))
    return rescored.take(order).joined(found.take(slice(len(order), None)))


def _matches(found: Scored, classifier: Classifier, query: Query, corpus: Corpus) -> Scored:
    estimated = found.take(found.scores > classifier.cutoff)
    right = query.marked_right
    if (allowed := query.allowed) is not None:
        right = right[[each < len(allowed) and allowed[each] == 1 for each in right.tolist()]]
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
    import sklearn.svm  # noqa: F401
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
    scan_scores(np.zeros((1, 1), np.uint8), np.ones(8, np.float32))
