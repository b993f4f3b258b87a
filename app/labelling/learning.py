"""The models of classes, kept in step with the labels through the change log."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from xxhash import xxh3_64_intdigest

from app.codes.current import View
from app.filtering.metadata import values_at
from app.pictures.listing import Listing
from app.storage import filters
from app.storage.changes import State, codes_changed_since, ids_in
from app.storage.database import Database
from core.errors import InputError
from core.labels.classes import Classes, Scatter
from core.labels.embedding import Embeddings, embed_stored
from core.query.vectors import Ids, Numbers

_KEPT = 4


@dataclass(frozen=True, eq=False)
class Learned:
    state: State
    ids: Ids
    """The labelled pictures, in order. Each has a row, and a label in the model."""
    rows: Embeddings
    scatter: Scatter
    model: Classes


class ByKey(NamedTuple):
    learned: Learned
    names: list[Any]
    """Each class's value of the key."""


def value_of(metadata: dict[str, Any] | None, key: str) -> Any:
    """None for a picture without a class. An empty text is none, as a blank cell gives that."""
    value = next(values_at(metadata, key), None)
    return None if value in ([], {}) or (isinstance(value, str) and not value.strip()) else value


class Learner:
    def __init__(self, database: Database, listing: Listing) -> None:
        self._database = database
        self._listing = listing
        self._lock = threading.RLock()
        self._learned: LRUCache[Hashable, Learned] = LRUCache(_KEPT)
        self._by_key: LRUCache[str, ByKey] = LRUCache(_KEPT)

    def by_key(self, view: View, key: str) -> ByKey:
        with self._lock:
            known = self._by_key.get(key)
            if not (known and known.learned.state == view.state):
                ids, labels, names = self.labels(view, key)
                known = self._by_key[key] = ByKey(self.learn(view, key, ids, labels), names)
            return known

    def learn(self, view: View, subject: Hashable, ids: Ids, labels: Numbers) -> Learned:
        """Only the pictures that are new since the last model of this `subject` are read."""
        with self._lock:
            old = self._learned.get(subject)
            if old and old.state.epoch == view.state.epoch:
                new = self._updated(old, view, ids, labels)
            else:
                rows = embed_stored(ids, view.corpus)
                owners = _first_copies(view, ids, rows)
                scatter = Scatter.of(rows[np.unique(owners)])
                new = Learned(
                    view.state, ids, rows, scatter, Classes(rows, labels, owners, scatter)
                )
            self._learned[subject] = new
            return new

    def _updated(self, old: Learned, view: View, ids: Ids, labels: Numbers) -> Learned:
        with self._database.frozen() as connection:
            since = min(old.state.revision, view.state.revision)
            valid = np.setdiff1d(old.ids, ids_in(codes_changed_since(connection, since)), True)
        is_known, rows = np.isin(ids, valid), old.rows
        if len(ids) != len(old.ids) or not is_known.all():
            rows = old.rows.take(old.ids.searchsorted(ids), axis=0, mode="clip")
            rows[~is_known] = embed_stored(ids[~is_known], view.corpus)
        owners, model = _first_copies(view, ids, rows), old.model
        if rows is old.rows and (labels == model.labels).all() and (owners == model.owners).all():
            return replace(old, state=view.state)
        before, after = np.unique(model.owners), np.unique(owners)
        stay = np.intersect1d(old.ids[before], ids[after[is_known[after]]], True)
        added, removed = after[~np.isin(ids[after], stay)], before[~np.isin(old.ids[before], stay)]
        scatter = old.scatter.changed(rows[added], old.rows[removed])
        return Learned(view.state, ids, rows, scatter, Classes(rows, labels, owners, scatter))

    def labels(self, view: View, key: str) -> tuple[Ids, Numbers, list[Any]]:
        """The pictures that have a class, the number of each one's class, and the classes."""
        groups = self._listing.groups(view, key)[: view.state.next_id]
        ids = np.flatnonzero(groups)
        ids = ids[view.index.contains(ids)]
        _, firsts, classes = np.unique(groups[ids], return_index=True, return_inverse=True)
        with self._database.read() as connection:
            read = filters.read_metadata(connection, ids[firsts].tolist())
            values = {image_id: value_of(metadata, key) for image_id, metadata in read}
        names = [values.get(each) for each in ids[firsts].tolist()]
        is_labelled = np.array([name is not None for name in names], np.bool_)[classes]
        if not is_labelled.any():
            raise InputError(f"No picture has the metadata key {key!r}, so it names no classes.")
        labels = np.unique(classes[is_labelled], return_inverse=True)[1]
        return ids[is_labelled], labels, [name for name in names if name is not None]


def _first_copies(view: View, ids: Ids, rows: Embeddings) -> Numbers:
    """For each picture, the place of the first that is its copy or has the very same vector."""
    places, copies = np.arange(len(ids)), view.corpus.groups(ids)
    digests = np.fromiter(map(xxh3_64_intdigest, rows), np.uint64)
    numbers = np.array([copies.get(each, -each) for each in ids.tolist()])
    links = np.tile(places, 2), np.r_[_first_equals(digests), _first_equals(numbers)]
    graph = coo_array((np.ones(2 * len(ids)), links), (len(ids),) * 2)
    return _first_equals(connected_components(graph, directed=False)[1])


def _first_equals(values: Any) -> Numbers:
    _, firsts, groups = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(firsts[groups])
