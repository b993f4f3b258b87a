"""One copy of a shard's codes, which several clients write to while it loads from the source.

Clients replay one history, each at its own pace, so a write can arrive after a newer one. It is
then dropped, id by id.
"""

import threading
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from index.batch import Batch
from index.contents import Contents
from index.interface import Ids
from index.local import LocalIndex


class Replica:
    def __init__(self, bits: int) -> None:
        self.index = LocalIndex(bits)
        self._writing, self._loading = threading.Lock(), threading.Lock()
        self._revisions = Contents(64)  # Of each id's last write.
        self._revision_asked = self._revision_loading = self._revision_loaded = 0
        self._loads_begun = self._last_load = 0
        self._up_to_date: Contents | None = None  # During a load, the ids that it need not touch.

    def add(self, batch: Batch, revision: int) -> None:
        with self._writing:
            self.index.add(*batch.select(self._accept(batch.ids, revision)))

    def remove(self, ids: Ids, revision: int) -> None:
        with self._writing:
            self.index.remove(ids[self._accept(ids, revision)])

    def load(self, source: Callable[[], Iterable[Batch]], revision: int) -> None:
        """Come into line with the source, which has reached `revision`, in place, while serving."""
        with self._writing:
            asked_after = self._loads_begun
            self._revision_asked = max(self._revision_asked, revision)
        with self._loading:
            if self._last_load > asked_after:
                return
            with self._writing:
                self._loads_begun += 1
                self._revision_loading, self._up_to_date = self._revision_asked, Contents(1)
            for batch in source():
                with self._writing:
                    self.index.add(*batch.select(~self._up_to_date.contains(batch.ids)))
                    self._up_to_date = _including(self._up_to_date, batch.ids)
            with self._writing:
                held = self.index.contents.ids()
                self.index.remove(held[~self._up_to_date.contains(held)])
                self._revision_loaded, self._up_to_date = self._revision_loading, None
            self._last_load = self._loads_begun

    def _accept(self, ids: Ids, revision: int) -> NDArray[np.bool_]:
        """Which of the ids nothing newer has been heard of. Notes that they are being written."""
        latest = self._revisions.codes(ids).view(np.int64)[:, 0]
        kept = np.maximum(latest, self._revision_loaded) <= revision
        if self._up_to_date is not None:
            if revision < self._revision_loading:
                kept &= ~self._up_to_date.contains(ids)
            else:
                self._up_to_date = _including(self._up_to_date, ids[kept])
        stamps = np.full((np.count_nonzero(kept), 1), revision, np.int64)
        self._revisions = self._revisions.adding(ids[kept], stamps.view(np.uint8))
        return kept


def _including(members: Contents, ids: Ids) -> Contents:
    return members.adding(ids, np.zeros((len(ids), 1), np.uint8))
