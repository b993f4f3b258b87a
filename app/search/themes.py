"""What the collection holds: clusters of a fixed sample of it, into which all else is sorted."""

import threading
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from pydantic import BaseModel, Field, ValidationError

from app.codes.current import CurrentCodes, View
from app.filter import EVERYTHING, Filter, ThemeKey
from app.pictures.listing import Listing
from core.errors import InputError
from core.features.names import names_for
from core.query.duplicates import leaders
from core.query.themes import SAMPLE, Centres, labels_of, themes_of
from core.query.vectors import Ids
from index.sampling import sample_ids

_EXAMPLES = 8
_REMEMBERED = 16


class Theme(BaseModel):
    id: str
    label: str | None = Field(description="Null where the features do not understand text.")
    count: int
    ids: list[int] = Field(description="Typical pictures, to be a session's `seeds`.")
    filter: Filter = Field(description="Lets through its `count` pictures, wherever one is taken.")


class ThemeList(BaseModel):
    items: list[Theme]
    total: int = Field(description="Pictures within the filter. Each is in one theme.")
    sampled: int = Field(description="Of those, how many the themes were found in.")


class _Found(NamedTuple):
    centres: Centres
    sampled: list[Ids]
    labels: list[str] | list[None]


class Themes:
    def __init__(self, current: CurrentCodes, listing: Listing) -> None:
        self._current = current
        self._listing = listing
        self._members = listing.themes
        self._lock = threading.Lock()
        self._found: LRUCache[tuple[str, int], _Found] = LRUCache(_REMEMBERED)

    def find(self, wanted: Filter | None, limit: int) -> ThemeList:
        view = self._current.view()
        within = self._listing.present_ids(view, wanted)
        if not len(within):
            return ThemeList(items=[], total=0, sampled=0)
        sample = _sample(within)
        found = self._found_in(view, sample)
        digest = self._members.keep(view, found.centres, found.sampled)
        numbers = self._members.numbers(view, ThemeKey(digest, 0))[within]
        counts = np.bincount(numbers, minlength=len(found.labels))
        items = []
        for n in np.argsort(-counts, stable=True)[:limit].tolist():
            theme_id = ThemeKey(digest, n).id(found.labels[n])
            items.append(_theme(view, theme_id, wanted, int(counts[n]), found.sampled[n]))
        return ThemeList(items=items, total=len(within), sampled=len(sample))

    def get(self, theme_id: str, wanted: Filter | None) -> Theme:
        view, key = self._current.view(), ThemeKey.of(theme_id)
        within = self._listing.present_ids(view, wanted)
        own = within[self._members.numbers(view, key)[within] == key.number]
        typical = self._members.typical(view, key)
        typical = typical[np.isin(typical, own)]
        return _theme(view, theme_id, wanted, len(own), typical if len(typical) else _sample(own))

    def _found_in(self, view: View, sample: Ids) -> _Found:
        pictures, encoder = view.corpus.pictures, view.encoding.text_encoder
        # Labels also read the regions, which may come later than the wholes.
        read = sample, pictures.codes(sample, np.zeros_like(sample)), pictures.counts(sample)
        key = view.encoding.epoch, hash(tuple(each.tobytes() for each in read))
        with self._lock:
            if key not in self._found:
                centres, sampled = themes_of(sample, view.corpus)
                labels = labels_of(sampled, view.corpus, names_for(encoder)) if encoder else None
                self._found[key] = _Found(centres, sampled, labels or [None] * len(sampled))
            return self._found[key]


def _sample(ids: Ids) -> Ids:
    end = int(ids.max(initial=0)) + 1
    return np.sort(sample_ids(SAMPLE, len(ids), end, lambda some: np.isin(some, ids), lambda: ids))


def _theme(view: View, theme_id: str, wanted: Filter | None, count: int, typical: Ids) -> Theme:
    wanted = wanted or EVERYTHING
    own = wanted.model_copy(update={"themes": [*dict.fromkeys([*(wanted.themes or ()), theme_id])]})
    label, examples = theme_id.partition("~")[0], _examples(view, typical) if count else []
    try:
        return Theme(id=theme_id, label=label or None, count=count, ids=examples, filter=own)
    except ValidationError as error:
        raise InputError("This filter is at its limit, and has no room for a theme.") from error


def _examples(view: View, typical_first: Ids) -> list[int]:
    """From the more typical half, as a cluster's edge holds strays; and no two copies."""
    core = typical_first[: max(min(3, len(typical_first)), len(typical_first) // 2)]
    distinct = core[leaders(core, view.corpus) == core]
    return list(map(int, distinct[:: max(1, len(distinct) // (2 * _EXAMPLES))][:_EXAMPLES]))
