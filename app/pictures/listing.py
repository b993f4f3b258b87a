"""Which pictures a filter lets through: as a mask for the scan, as pages, and as counts."""

import threading

import numpy as np
from bitarray import bitarray
from cachetools import LRUCache

from app.codes.current import CurrentCodes, View
from app.filter import Filter
from app.pictures.catalog import described, next_cursor
from app.pictures.records import Count, Facets, ImagePage, Selected
from app.storage import filters, labels

_FACETS = 500
_MASKS = 16


class Listing:
    def __init__(self, current: CurrentCodes) -> None:
        self._current = current
        self._database = current.store.database
        self._lock = threading.Lock()
        self._masks: LRUCache[str, tuple[int, bitarray | None]] = LRUCache(_MASKS)

    def follow(self) -> None:
        """Catch up with the database now, which spares the next filter the wait."""

    def mask(self, view: View, wanted: Filter | None) -> bitarray | None:
        """The filter as a bit for each id, or None if it lets everything through."""
        if wanted is None:
            return None
        key = wanted.model_dump_json()
        with self._lock:
            revision, allowed = self._masks.get(key, (-1, None))
        if revision < view.state.revision:
            with self._database.read() as connection:
                allowed = filters.mask(connection, wanted)
            with self._lock:
                self._masks[key] = view.state.revision, allowed
        return allowed

    def page(
        self,
        wanted: Filter | None,
        *,
        newest_first: bool,
        up_to: int | None,
        after: int | None,
        offset: int,
        limit: int,
    ) -> ImagePage:
        view = self._current.view()
        among = listed = view.state.ids[:up_to]
        if after is not None:
            among = among[: max(0, after - 1)] if newest_first else among[after:]
        with self._database.frozen() as connection:
            ids = filters.listed_ids(
                connection, wanted, among, newest_first=newest_first, offset=offset, limit=limit + 1
            )
            items = described(connection, ids[:limit])
        return ImagePage(
            items=items,
            next_cursor=next_cursor(ids, limit),
            total=self.count(view, wanted, listed) if after is None else None,
            newest_id=view.state.next_id - 1,
        )

    def select(
        self, wanted: Filter | None, *, newest_first: bool, up_to: int | None, limit: int
    ) -> Selected:
        view = self._current.view()
        among = view.state.ids[:up_to]
        with self._database.read() as connection:
            ids = filters.listed_ids(
                connection, wanted, among, newest_first=newest_first, limit=limit
            )
        return Selected(count=self.count(view, wanted, among), ids=ids)

    def facets(self, containing: str = "") -> Facets:
        def commonest(counts: dict[str, int]) -> list[Count]:
            names = [name for name in counts if containing.casefold() in name.casefold()]
            names.sort(key=lambda name: (-counts[name], name))
            return [Count(name=name, images=counts[name]) for name in sorted(names[:_FACETS])]

        with self._database.read() as connection:
            return Facets(
                tags=commonest(labels.tag_counts(connection)),
                folders=commonest(labels.folder_counts(connection)),
            )

    def count(self, view: View, wanted: Filter | None, among: range) -> int:
        """`among` starts at the first id."""
        allowed = self.mask(view, wanted)
        if allowed is not None:
            return allowed.count(1, 0, among.stop)
        if among.stop >= view.state.next_id:
            return view.size
        return view.size - int(view.index.contains(np.arange(among.stop, view.state.next_id)).sum())
