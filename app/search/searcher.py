"""Searches and sessions' rounds: a question goes to the engine, and its answer becomes a page."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from bitarray import bitarray
from bitarray.util import ones

from app.codes.current import CurrentCodes, View
from app.errors import (
    ReencodedError,
    SavedButUnrankedError,
    UnavailableError,
    UnknownPicturesError,
)
from app.keys import Caller
from app.pictures.listing import Listing
from app.search import history, pages
from app.search.copies import ExampleCopies
from app.search.named import with_named
from app.search.pages import Paging
from app.search.positions import positions
from app.search.question import Question, text_vector
from app.search.rankings import LostRankingError, Origin, Rankings, Remembered
from app.search.records import Result, Results, SessionRound, Timings
from app.search.standing import Standing, Tally, standing
from app.storage.failures import explained
from core.query import engine
from core.query.classifier import Classifier
from core.query.corpus import Corpus
from core.query.duplicates import Duplicates, fold
from core.query.question import Query
from core.query.vectors import Scored, among

_SUGGESTIONS = 12


@dataclass
class Ranked:
    """A ranking, as far as one request has taken it."""

    view: View
    query: Query
    ranking: Remembered
    listed: Scored
    duplicates: Duplicates = field(default_factory=Duplicates)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def matches(self) -> Scored:
        """Less any that have gone since the ranking was made."""
        if self.ranking.state == self.view.state:
            return self.ranking.matches
        return _still_there(self.view, self.ranking.matches)


class Searcher:
    def __init__(self, current: CurrentCodes, listing: Listing) -> None:
        self._current = current
        self._database = current.store.database
        self._listing = listing
        self._rankings = Rankings()
        self._copies = ExampleCopies(current)

    def search(self, question: Question, caller: Caller, paging: Paging) -> Results:
        started = time.perf_counter() - question.encode_seconds
        question.require_something()
        ranked = self._rank(question, caller, paging, with_matches=False)
        return self._page(ranked, paging, started)

    def session_round(self, session_id: int, caller: Caller, paging: Paging) -> SessionRound:
        started = time.perf_counter()
        session, ranked = self.rank_session(session_id, caller, paging)
        if ranked is None:
            return pages.empty_round(session, self._current.view().state)
        ranking = ranked.ranking
        matches = ranked.matches
        if paging.show != "ranking":
            # Without an id, a deleted match keeps its place, or the next page would skip one.
            shown = matches if paging.ranking_id else ranking.matches
            ranked.listed = pages.ordered(self._listing, shown, paging.show)
            if ranking.question.options.fold_duplicates:
                ranked.listed, ranked.duplicates = fold(ranked.listed, ranked.view.corpus)
        suggested = ranking.suggestions.first(0 if paging.offset else _SUGGESTIONS)
        suggestions = self.results(ranked, suggested)
        page = self._page(ranked, paging, started)
        tally, audited = self.standing(session, ranked)
        unjudged = page.ranked - tally.marks
        return pages.session_round(
            session,
            ranking.state,
            page,
            ranking_id=ranking.id,
            total=unjudged if paging.show == "ranking" else len(ranked.listed.ids),
            matches=len(matches.ids),
            unjudged_matches=len(matches.ids) - tally.known,
            estimate=audited.estimate,
            audit_pending=len(audited.pending),
            advice=audited.advice,
            suggestions=suggestions,
        )

    def standing(self, session: history.Session, ranked: Ranked) -> tuple[Tally, Standing]:
        view, query = ranked.view, ranked.query

        def count_before(stop: int) -> int:
            return self._listing.count(view, session.question.filter, range(1, stop))

        matches = ranked.matches.ids
        known = int(among(matches, query.marked_right).sum())
        tally = Tally(count_before(view.state.next_id), known, _count_allowed(query), matches)
        return tally, standing(session, view, query, tally, count_before)

    def pending(self, session_id: int, caller: Caller) -> list[int]:
        """The pictures that an audit drew, and are yet to be judged."""
        session, ranked = self.rank_session(session_id, caller, Paging(limit=0, show="matches"))
        return self.standing(session, ranked)[1].pending if ranked else []

    def round_after_change(self, session_id: int, caller: Caller, paging: Paging) -> SessionRound:
        try:
            return self.session_round(session_id, caller, paging)
        except Exception as error:
            if isinstance(cause := explained(error), UnavailableError):
                raise SavedButUnrankedError(session_id, cause) from error
            raise

    def matches(
        self,
        session_id: int,
        caller: Caller,
        ranking_id: str | None = None,
        *,
        whole_collection: bool = False,
        exact: bool | None = None,
    ) -> Scored:
        """The pictures marked right, at the best score, and then all the estimated matches."""
        paging = Paging(limit=0, show="matches", ranking_id=ranking_id, exact=exact)
        _, ranked = self.rank_session(session_id, caller, paging, whole_collection=whole_collection)
        if ranked is None:
            return Scored.nothing()
        return ranked.matches

    def located_matches(
        self, session_id: int, caller: Caller, ranking_id: str | None, exact: bool | None
    ) -> dict[int, dict[str, Any]]:
        """Each match's `score`, `box` and `time`."""
        matches = self.matches(session_id, caller, ranking_id, exact=exact)
        with self._database.read() as connection:
            where = positions(connection, self._current.encoding(), matches.ids, matches.vectors)
        rows = zip(matches.ids.tolist(), matches.scores.tolist(), where, strict=True)
        return {each: {"score": score, **position._asdict()} for each, score, position in rows}

    def rank_session(
        self, session_id: int, caller: Caller, paging: Paging, *, whole_collection: bool = False
    ) -> tuple[history.Session, Ranked | None]:
        """The session as it stands, and its ranking if it has anything to rank by."""
        tried = None
        while True:
            encoding = self._current.encoding()
            with self._database.frozen() as connection:
                session = history.read_session(connection, session_id, caller, encoding)
            question = session.question
            if paging.exact is not None:
                question = replace(question, options=replace(question.options, exact=paging.exact))
            if whole_collection:
                exact = replace(question.options, exact=True)
                question = replace(question, filter=None, options=exact)
            if question.empty:
                return session, None
            try:
                reader = caller, session_id, paging.show
                return session, self._rank(question, reader, paging, with_matches=True)
            except (UnknownPicturesError, ReencodedError):
                # The collection changed just after the session was read.
                if question == tried:
                    raise
                tried = question

    def _rank(
        self, question: Question, reader: Hashable, paging: Paging, *, with_matches: bool
    ) -> Ranked:
        """A first page trains a classifier; later ones go on with it."""
        view = self._current.view()
        earlier = self._earlier(question, reader, paging)
        origin, corpus = None, view.corpus
        if paging.ranking_id is not None:
            origin = Origin.of(paging.ranking_id, question, view.state, with_matches)
        if origin and not earlier:
            corpus = self._corpus_at(view, origin)
        began = time.perf_counter()
        cursor = earlier.cursor if earlier else None
        if question.saved and not earlier:
            cursor = engine.Cursor(Classifier.from_bytes(question.saved), Scored.nothing())
        text, without = (
            None if cursor else text_vector(view.encoding, words)
            for words in (question.text, question.without)
        )
        seconds = {"encode": question.encode_seconds + time.perf_counter() - began}
        query = question.query(view, text, without, self._listing.mask(view, question.filter))
        query = self._copies.added_to(query, question, view)
        if question.group_by is not None:
            query = replace(query, groups=self._listing.groups(view, question.group_by))
        if question.text and not cursor:
            named = self._listing.named(view, question.text, question.words_in)
            query = with_named(query, view, *named)

        depth = paging.depth if paging.show == "ranking" else 0
        if earlier and paging.ranking_id:
            # Exactly that ranking: nothing that has arrived since, and no gaps.
            query = replace(query, allowed=_before(earlier.state.next_id, query.allowed, view))
            depth += depth and int((~view.index.contains(earlier.cursor.ranking.ids)).sum())
        elif origin:
            query = origin.narrow(query)
        if earlier and not depth:
            ranked = Ranked(view, query, earlier, earlier.matches, seconds=seconds)
        else:
            first_round = with_matches and not earlier
            answer = engine.answer(
                query,
                corpus,
                question.options,
                depth=depth,
                matches=first_round,
                suggestions=_SUGGESTIONS if first_round and paging.limit else 0,
                cursor=cursor,
            )
            if earlier:
                ranking = replace(earlier, cursor=answer.cursor, exact=answer.exact)
            else:
                state = origin.state if origin else view.state
                ranking = Remembered.of(question, state, query, answer, with_matches)
                ranking = origin.adopt(ranking, query, answer) if origin else ranking
            listed = _still_there(view, answer.ranking) if paging.ranking_id else answer.ranking
            seconds |= {"train": answer.train_seconds, "scan": answer.scan_seconds}
            ranked = Ranked(view, query, ranking, listed, answer.duplicates, seconds)
        if paging.limit:
            self._rankings.keep(ranked.ranking)
            if not paging.ranking_id:
                self._rankings.bookmark(reader, ranked.ranking, paging.offset + paging.limit)
        return ranked

    def _earlier(self, question: Question, reader: Hashable, paging: Paging) -> Remembered | None:
        if paging.ranking_id is None:
            return (
                self._rankings.continued_at(reader, question, paging.offset)
                if paging.offset
                else None
            )
        ranking = self._rankings.with_id(paging.ranking_id)
        if ranking and ranking.question != question:
            raise LostRankingError
        return ranking

    def _corpus_at(self, view: View, origin: Origin) -> Corpus:
        """What a ranking that this process does not remember was made from."""
        size = self._listing.count(view, None, origin.state.ids)
        if (corpus := self._current.corpus_at(view, origin.state, size)) is None:
            raise LostRankingError
        return corpus

    def _page(self, ranked: Ranked, paging: Paging, started: float) -> Results:
        view, ranking, stop = ranked.view, ranked.ranking, paging.offset + paging.limit
        ids = (ranking.state if paging.ranking_id else view.state).ids
        return Results(
            results=self.results(ranked, ranked.listed.take(slice(paging.offset, stop))),
            next_offset=stop if len(ranked.listed.ids) > stop else None,
            exact=ranking.exact,
            ranked=self._listing.count(view, ranking.question.filter, ids),
            top_bits=pages.top_bits(view.encoding, ranking.cursor.classifier),
            timings_ms=Timings.of(ranked.seconds | {"total": time.perf_counter() - started}),
        )

    def results(self, ranked: Ranked, scored: Scored) -> list[Result]:
        cursor, right = ranked.ranking.cursor, ranked.query.marked_right
        return pages.results(
            self._database, ranked.view.encoding, scored, cursor, right, ranked.duplicates
        )


def _still_there(view: View, scored: Scored) -> Scored:
    return scored.take(view.index.contains(scored.ids))


def _before(stop: int, allowed: bitarray | None, view: View) -> bitarray | None:
    if stop >= view.state.next_id:
        return allowed
    return ones(stop, "little") if allowed is None else allowed[:stop]


def _count_allowed(query: Query) -> int:
    """Of the pictures that are judged already."""
    allowed, marked = query.allowed, query.marked.tolist()
    return len(marked) if allowed is None else sum(allowed[i] for i in marked if i < len(allowed))
