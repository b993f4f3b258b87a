"""Two sets of pictures, such as those to train and to validate on, and the copies between them."""

import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.codes.current import CurrentCodes
from app.filter import EVERYTHING, Filter
from app.pictures.listing import Listing
from app.storage import copies, filters
from index.interface import Ids


class Sides:
    """`one` and `other` say of each id whether it is on that side. It may be on both."""

    def __init__(
        self, current: CurrentCodes, listing: Listing, wanted: Filter | None, against: Filter | None
    ) -> None:
        """Without `wanted`, one side is the rest. Without `against`, both sides are `wanted`."""
        self._database, view = current.store.database, current.view()

        def passing(side: Filter | None) -> NDArray[np.bool_]:
            mask = np.zeros(view.state.ids.stop, bool)
            mask[listing.present_ids(view, side)] = True
            return mask

        self.one = passing(wanted)
        self.other = self.one if against is None else passing(against)
        if against is not None and wanted in (None, EVERYTHING):
            self.one &= ~self.other
            if against.folder:
                self.one[self._also_outside(against.folder)] = True

    def _also_outside(self, folder: str) -> list[int]:
        """Those of the other side that have a file, or were uploaded, elsewhere too."""
        stem, ids = (
            folder.replace(os.sep, "/").rstrip("/") + "/",
            np.flatnonzero(self.other).tolist(),
        )
        with self._database.read() as connection:
            files = filters.read(connection, "files", ids)
            uploads = filters.read(connection, "upload_folders", ids)
        return [
            image_id
            for image_id, own, *names in (*files, *uploads)
            if not any(each.startswith(stem) for each in (own.replace(os.sep, "/") + "/", *names))
        ]

    @cached_property
    def leaders(self) -> Ids:
        """For each id, the lowest among its copies and itself."""
        leaders, lowest = np.arange(len(self.one)), dict[int | str, int]()
        with self._database.frozen() as connection:
            for image_id, group in copies.all_grouped(connection):
                if image_id < len(leaders):
                    leaders[image_id] = lowest.setdefault(group, image_id)
        return leaders

    @cached_property
    def leaking(self) -> Ids:
        """Those of either side that are on the opposite one, or have a copy there."""
        across = np.intersect1d(self.leaders[self.one], self.leaders[self.other])
        return np.flatnonzero((self.one | self.other) & np.isin(self.leaders, across))

    def groups(self, after: int) -> Iterator[tuple[int, list[int]]]:
        """Of `leaking`: each one's leader, and its ids with the best copy first."""
        members: dict[int, list[int]] = {}
        for leader, each in zip(
            self.leaders[self.leaking].tolist(), self.leaking.tolist(), strict=True
        ):
            members.setdefault(leader, []).append(each)
        for leader in sorted(each for each in members if each > after):
            with self._database.read() as connection:
                ids = copies.best_first(connection, members[leader])
            if ids:
                yield leader, ids
