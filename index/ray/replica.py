"""One copy of a shard's codes, which several clients write to while it loads from the source.

Clients replay one history, each at its own pace, so a write can arrive after a newer one. It is
then dropped, id by id.
"""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from index.batch import Batch, checked_batch
from index.contents import Contents
from index.interface import Ids
from index.local import LocalIndex
from index.ray.saved import Heading
from index.ray.source import Changes, Moment
from index.snapshot import SnapshotError


class Replica:
    """Once loaded, it holds every change up to the revision `floor`, and none after `ceiling`."""

    def __init__(self, bits: int) -> None:
        self.index = LocalIndex(bits)
        self.floor: int | None = None
        self.ceiling = Moment()
        self._writing, self._loading = threading.Lock(), threading.Lock()
        self._revisions = Contents(64)  # Of each id's last write.
        self._revision_asked = self._revision_loading = 0
        self._loads_begun = self._last_load = 0
        self._up_to_date: Contents | None = None  # During a load, the ids that it need not touch.

    @property
    def is_blank(self) -> bool:
        """Whether it has neither loaded nor begun to."""
        return self.floor is None and not self._loading.locked()

    def add(self, batch: Batch, moment: Moment) -> None:
        with self._writing:
            self.ceiling = max(self.ceiling, moment)
            self.index.add(*batch.select(self._accept(batch.ids, moment.revision)))

    def remove(self, ids: Ids, moment: Moment) -> None:
        with self._writing:
            self.ceiling = max(self.ceiling, moment)
            self.index.remove(ids[self._accept(ids, moment.revision)])

    def reach(self, moment: Moment) -> None:
        """A client that had it loaded has written every change up to this moment."""
        with self._writing:
            self._raise_floor(moment.revision)
            self.ceiling = max(self.ceiling, moment)

    def load(
        self, changes: Callable[[int | None], AbstractContextManager[Changes]], revision: int
    ) -> None:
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
            with changes(self.floor) as (moment, changed, batches):
                with self._writing:
                    self.ceiling = max(self.ceiling, moment)
                for given in batches:
                    batch = checked_batch(self.index.bits, *given)
                    with self._writing:
                        self.index.add(*batch.select(~self._up_to_date.contains(batch.ids)))
                        self._up_to_date = _including(self._up_to_date, batch.ids)
            with self._writing:
                doubtful = self.index.contents.ids() if changed is None else changed
                self.index.remove(doubtful[~self._up_to_date.contains(doubtful)])
                self._raise_floor(self._revision_loading)
                self._up_to_date = None
            self._last_load = self._loads_begun

    def save(self, path: Path, shard: str) -> Heading:
        assert self.floor is not None
        heading = Heading(shard, self.floor, self.ceiling)
        self.index.save(path, heading.label)
        return heading._replace(ceiling=self.ceiling)

    def restore(self, path: Path, heading: Heading) -> None:
        """Start from what `save` wrote, unless it has loaded meanwhile. A load must follow."""
        with self._loading:
            if self.floor is not None:
                return
            index, label = LocalIndex.load(path)
            if label != heading.label:
                index.close()
                raise SnapshotError("its heading is not its own")
            with self._writing:
                # The writes so far are in the source, and so in that load.
                self.index, index = index, self.index
                self._raise_floor(heading.floor)
                self.ceiling = max(self.ceiling, heading.ceiling)
            index.close()

    def _raise_floor(self, revision: int) -> None:
        self.floor = max(self.floor or 0, revision)

    def _accept(self, ids: Ids, revision: int) -> NDArray[np.bool_]:
        """Which of the ids nothing newer has been heard of. Notes that they are being written."""
        latest = self._revisions.codes(ids).view(np.int64)[:, 0]
        kept = np.maximum(latest, self.floor or 0) <= revision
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
