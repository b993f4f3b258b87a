"""What the collection holds: clusters of a fixed sample of it."""

import threading

import numpy as np
from cachetools import LRUCache
from pydantic import BaseModel, Field

from app.codes.current import CurrentCodes, View
from app.codes.encoding import Encoding
from app.filter import Filter
from app.pictures.listing import Listing
from app.storage.codes import read_vectors
from core.features.names import names_for
from core.query.duplicates import leaders
from core.query.themes import Rows, clusters_of, labels_of
from core.query.vectors import Ids
from index.sampling import sample_ids

SAMPLE = 3000
_EXAMPLES = 8
_NAMED_BY = 32
_REMEMBERED = 16


class Theme(BaseModel):
    label: str | None = Field(description="Null where the features do not understand text.")
    count: int
    ids: list[int] = Field(description="Typical pictures, to be a session's `seeds`.")


class ThemeList(BaseModel):
    items: list[Theme]
    total: int = Field(description="Pictures within the filter.")
    sampled: int = Field(description="Of those. Where it is less, the counts are estimates.")


class Themes:
    def __init__(self, current: CurrentCodes, listing: Listing) -> None:
        self._current = current
        self._listing = listing
        self._lock = threading.Lock()
        self._clusters: LRUCache[tuple[str, int], list[Rows]] = LRUCache(_REMEMBERED)

    def find(self, wanted: Filter | None, limit: int) -> ThemeList:
        view = self._current.view()
        sample, total = self._sample(view, wanted)
        codes = view.corpus.pictures.codes(sample, np.zeros_like(sample))
        key = view.encoding.epoch, hash(codes.tobytes())
        with self._lock:
            if (clusters := self._clusters.get(key)) is None:
                clusters = self._clusters[key] = clusters_of(codes, view.encoding.bits)
        shown = [sample[rows] for rows in clusters[:limit]]
        items = [
            Theme(label=label, count=len(ids) * total // len(sample), ids=_examples(view, ids))
            for ids, label in zip(shown, self._labels(view.encoding, shown), strict=True)
        ]
        return ThemeList(items=items, total=total, sampled=len(sample))

    def _labels(self, encoding: Encoding, clusters: list[Ids]) -> list[str] | list[None]:
        if encoding.text_encoder is None:
            return [None] * len(clusters)
        names, centres = names_for(encoding.text_encoder), []
        with self._current.store.database.read() as connection:
            for ids in clusters:
                named_by = ids[:: 1 + len(ids) // _NAMED_BY].tolist()
                stored = read_vectors(connection, named_by, encoding.epoch).values()
                features = encoding.unpack_vectors([each for each in stored if each])
                centres.append(features[:, : names.vectors.shape[1]].sum(axis=0, dtype=np.float32))
        return labels_of(centres, names)

    def _sample(self, view: View, wanted: Filter | None) -> tuple[Ids, int]:
        allowed = self._listing.mask(view, wanted)
        if allowed is None:
            return np.sort(view.index.sample(SAMPLE)), view.size
        bits = np.unpackbits(np.frombuffer(allowed.tobytes(), np.uint8), bitorder="little")
        ids = np.flatnonzero(bits)
        ids = ids[view.index.contains(ids)]
        end = int(ids.max(initial=0)) + 1
        sample = sample_ids(SAMPLE, len(ids), end, lambda some: np.isin(some, ids), lambda: ids)
        return np.sort(sample), len(ids)


def _examples(view: View, typical_first: Ids) -> list[int]:
    """From the more typical half, as a cluster's edge holds strays; and no two copies."""
    core = typical_first[: max(min(3, len(typical_first)), len(typical_first) // 2)]
    distinct = core[leaders(core, view.corpus) == core]
    return list(map(int, distinct[:: max(1, len(distinct) // (2 * _EXAMPLES))][:_EXAMPLES]))
