"""The collection as one query sees it: filtered, and without the query's own examples."""

import time
from collections.abc import Callable, Collection

import numpy as np
from bitarray import bitarray
from numpy.typing import NDArray
from sqlalchemy import bindparam, select

from app.collection.collection import View
from app.collection.encoding import unpack_codes
from app.storage import schema
from app.storage.database import Database, in_chunks
from core.query import Examples
from index.interface import Codes, Ids, Ranking, Weights

Scored = tuple[Ids, NDArray[np.float64]]

_VECTORS = select(schema.features.c.image_id, schema.features.c.vector).where(
    schema.features.c.image_id.in_(bindparam("ids", expanding=True)),
    # A re-encoding may be committed while the query runs.
    select(schema.collection.c.epoch).scalar_subquery() == bindparam("epoch"),
)


class IndexCorpus:
    def __init__(
        self,
        view: View,
        database: Database,
        allowed: bitarray | None,
        left_out: Collection[int],
        *,
        exact: bool,
        depth: int,
    ) -> None:
        """The first scan goes at least `depth` deep, so that it is the only one."""
        self.bits = view.index.bits
        self.allowed = allowed
        self.exact = True
        self.scan_seconds = 0.0
        self._view = view
        self._database = database
        self._left_out = np.fromiter(left_out, np.int64)
        self._must_be_exact = exact
        self._depth = depth
        self._weights: Weights | None = None
        self._top: Scored = np.empty(0, np.int64), np.empty(0)
        self._complete = False
        self._vectors: dict[int, bytes | None] = {}

    def top_k(self, weights: Weights, k: int) -> Scored:
        if not (self._scanned(weights) and (self._complete or len(self._top[0]) >= k)):
            depth = max(k, self._depth) + len(self._left_out)
            ranking = self._timed(
                lambda: self._view.index.top_k(
                    weights, depth, allowed=self.allowed, exact=self._must_be_exact
                )
            )
            self._keep(weights, ranking, complete=len(ranking.ids) < depth)
        ids, scores = self._top
        return ids[:k], scores[:k]

    def above(self, weights: Weights, threshold: float) -> Scored:
        self.top_k(weights, 1)
        while not self._complete and self._top[1][-1] > threshold:
            if self._must_be_exact:
                ranking = self._timed(
                    lambda: self._view.index.above(weights, threshold, allowed=self.allowed)
                )
                self._keep(weights, ranking, complete=False)
                break
            self.top_k(weights, 4 * len(self._top[0]))
        ids, scores = self._top
        return ids[scores > threshold], scores[scores > threshold]

    def background(self, count: int) -> Ids:
        view = self._view
        if count not in view.samples:
            ids = np.sort(view.index.sample(count))
            view.sample_codes.update(zip(ids.tolist(), map(bytes, self.codes(ids)), strict=True))
            view.sample_vectors.update(self._read_vectors(ids.tolist()))
            view.samples[count] = ids
        ids = view.samples[count]
        return ids[~np.isin(ids, self._left_out)]

    def codes(self, ids: Ids) -> Codes:
        # With shards, each call to the index is a round trip.
        try:
            return unpack_codes([self._view.sample_codes[i] for i in ids.tolist()], self.bits)
        except KeyError:
            return self._view.index.codes(ids)

    def examples(self, ids: Ids) -> Examples:
        wanted, known = ids.tolist(), self._vectors
        known.update(
            (i, self._view.sample_vectors[i]) for i in wanted if i in self._view.sample_vectors
        )
        known.update(self._read_vectors([i for i in wanted if i not in known]))
        return Examples(self.codes(ids), self._view.encoding.features([known[i] for i in wanted]))

    def _read_vectors(self, ids: list[int]) -> dict[int, bytes | None]:
        encoding = self._view.encoding
        vectors: dict[int, bytes | None] = dict.fromkeys(ids)
        if ids and encoding.descriptor:
            with self._database.read() as connection:
                for chunk in in_chunks(ids):
                    rows = connection.execute(_VECTORS, {"ids": chunk, "epoch": encoding.epoch})
                    vectors.update((image_id, vector) for image_id, vector in rows.all())
        return vectors

    def _scanned(self, weights: Weights) -> bool:
        return self._weights is not None and np.array_equal(weights, self._weights)

    def _timed(self, scan: Callable[[], Ranking]) -> Ranking:
        started = time.perf_counter()
        ranking = scan()
        self.scan_seconds += time.perf_counter() - started
        return ranking

    def _keep(self, weights: Weights, ranking: Ranking, *, complete: bool) -> None:
        eligible = ~np.isin(ranking.ids, self._left_out)
        self._weights, self._complete = weights.copy(), complete
        self._top = ranking.ids[eligible], ranking.scores[eligible]
        self.exact &= ranking.exact
