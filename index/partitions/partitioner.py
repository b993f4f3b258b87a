"""Keeps partitions in step with an index, on a thread that lives only while there is work.

It lists new rows, and has each segment that takes no more codes stored in the order of its lists.
A query reads every row that is not listed yet, so lists that lag only cost time.
"""

import os
import sys
import threading
from collections.abc import Callable

import numpy as np

from index.contents import Contents
from index.interface import Integers
from index.partitions.lists import Partitions
from index.partitions.planning import MIN_CODES, Planner
from index.segments import Segment

_UNLISTED_SHARE = 1 / 512  # Of all codes; below this, listing them is not worth a sort.

# Stores a segment's rows in an order and returns the new segment, unless it has changed meanwhile.
Reorder = Callable[[Segment, Integers], Segment | None]


class Partitioner:
    def __init__(self, contents: Contents) -> None:
        self.partitions: Partitions | None = None
        self._contents = contents
        self._draft: Partitions | None = None
        self._planner: Planner | None = None
        self._state = threading.Condition()
        self._running = self._closed = False

    def planner(self, contents: Contents) -> Planner | None:
        partitions, planner = self.partitions, self._planner
        if partitions is None or contents.row_count < MIN_CODES:
            return None
        if (
            planner is None
            or planner.contents is not contents
            or planner.partitions is not partitions
        ):
            planner = self._planner = Planner(partitions, contents)
        return planner

    def follow(self, contents: Contents, reorder: Reorder) -> None:
        self._planner = None
        with self._state:
            self._contents = contents
            if not self._running and not self._closed and contents.row_count >= MIN_CODES:
                threading.Thread(target=self._run, args=(reorder,), name="partitioner").start()
                self._running = True

    def wait(self) -> None:
        with self._state:
            self._state.wait_for(lambda: not self._running)

    def close(self) -> None:
        self._closed = True
        self.wait()

    def _run(self, reorder: Reorder) -> None:
        if sys.platform == "linux":  # There a thread has a priority of its own; queries come first.
            os.nice(10)
        try:
            while True:
                contents = self._contents
                stopping = self._closed or not threading.main_thread().is_alive()
                if not stopping and self._step(contents, reorder):
                    continue
                with self._state:
                    if stopping or self._contents is contents:
                        return self._finish()
        except BaseException as error:
            self._finish()
            if "interpreter shutdown" not in str(error):  # Thread pools refuse work by then.
                raise

    def _finish(self) -> None:
        with self._state:
            self._running = False
            self._state.notify_all()

    def _step(self, contents: Contents, reorder: Reorder) -> bool:
        """Fit a clustering, or list or store a segment. A new clustering serves once whole."""
        if contents.row_count < MIN_CODES:
            return False
        draft = self._draft or self.partitions
        backlog = draft.backlog(contents) if draft else {}
        waiting = sum(backlog.values())
        # Fit again once half the codes are newer than the clustering.
        if (
            draft is None
            or waiting + draft.rows_listed - draft.rows_at_fit > contents.row_count // 2
        ):
            self._draft = Partitions.fit(contents)
        elif waiting > contents.row_count * _UNLISTED_SHARE:
            self._draft = draft.listing(contents, max(backlog, key=backlog.__getitem__))
        else:
            self.partitions, self._draft = draft, None
            return self._store_one(draft, contents, reorder)
        return True

    def _store_one(self, partitions: Partitions, contents: Contents, reorder: Reorder) -> bool:
        """Rows that lie together are read three times as fast. False if all do."""
        for segment in contents.closed_segments():
            lists = partitions.lists_of(segment.number, segment)
            if lists is None or len(lists.rows):
                listed = partitions.listing(contents, segment.number)
                rows = listed.lists[segment.number].rows.astype(np.int64)
                if stored := reorder(segment, rows):
                    self.partitions = listed.stored_in_order(stored)
                return True
        return False
