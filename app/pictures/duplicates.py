"""The groups of copies, and the collection with one of each."""

from collections.abc import Callable, Iterator
from itertools import islice

from bitarray import bitarray
from pydantic import BaseModel, Field

from app import limits
from app.codes.current import CurrentCodes
from app.errors import ConflictError
from app.filter import Filter
from app.pictures.catalog import Catalog
from app.pictures.listing import Listing
from app.pictures.near_copies import near_pairs
from app.pictures.schemas import Image
from app.pictures.sides import Sides
from app.storage import copies, pictures
from app.storage.database import in_chunks

_GROUPS_AT_ONCE = 500
_DESCRIBED = 100


class Group(BaseModel):
    ids: list[int] = Field(description="The best copy first. Of near copies, the more complete.")
    images: list[Image] = Field(description="Of the first 100 ids.")
    against: list[int] = Field(
        description="Those that pass `against`, perhaps as well as `filter`."
    )


class GroupPage(BaseModel):
    items: list[Group]
    next_cursor: str | None
    waiting: int = Field(description="Pictures that are yet to be compared; more groups may come.")
    without_pixels: int | None = Field(
        description="Imported codes, whose copies cannot be told; null after a `cursor`."
    )
    sides: tuple[int, int] | None = Field(description="With `against`: the pictures on each side.")


class Duplicates:
    def __init__(
        self, current: CurrentCodes, catalog: Catalog, listing: Listing, waiting: Callable[[], int]
    ) -> None:
        self._waiting = waiting
        self._current = current
        self._database = current.store.database
        self._catalog = catalog
        self._listing = listing

    def page(
        self,
        wanted: Filter | None,
        against: Filter | None = None,
        *,
        near: bool = False,
        after: int | None,
        limit: int,
    ) -> GroupPage:
        waiting = self._waiting()  # First, so that 0 means that all are here.
        sides = Sides(self._current, self._listing, wanted, against) if against or near else None
        if sides and near and self._current.encoding().has_model:
            shown, last, left = near_pairs(self._current.copies, sides, after or 0, limit)
            cursor, waiting = str(last) if left else None, max(waiting, left)
        else:
            groups = (
                sides.groups(after or 0) if against and sides else self.groups(wanted, after or 0)
            )
            found = [] if near else list(islice(groups, limit + 1))
            shown = [ids for _, ids in found[:limit]]
            cursor = str(found[limit - 1][0]) if len(found) > limit else None
        sides = sides if against else None
        chunks = in_chunks([each for ids in shown for each in ids[:_DESCRIBED]], limits.PAGE_SIZE)
        images = {image.id: image for chunk in chunks for image in self._catalog.describe(chunk)}
        with self._database.read() as connection:
            imported = pictures.count_imported(connection) if after is None else None
        return GroupPage(
            items=[
                Group(
                    ids=ids,
                    images=[images[i] for i in ids if i in images],
                    against=[i for i in ids if sides and sides.other[i]],
                )
                for ids in shown
            ],
            next_cursor=cursor,
            sides=(int(sides.one.sum()), int(sides.other.sum())) if sides else None,
            waiting=waiting,
            without_pixels=imported,
        )

    def groups(self, wanted: Filter | None, after: int = 0) -> Iterator[tuple[int, list[int]]]:
        """Each one's number and ids. A group holds only what the filter lets through."""
        allowed = self._listing.mask(self._current.view(), wanted) if wanted else None
        while True:
            with self._database.frozen() as connection:
                numbers = copies.numbers_after(connection, after, _GROUPS_AT_ONCE)
                members = copies.members(connection, numbers)
            if not numbers:
                return
            for number, ids in members.items():
                if len(kept := _within(allowed, ids)) > 1:
                    yield number, kept
            after = numbers[-1]

    def one_of_each(self, wanted: Filter | None, against: Filter | None = None) -> list[int]:
        """Every picture within the filter, but of each group only the best copy.

        None passes `against`, or has a copy that does.
        """
        view = self._current.view()
        every, ids = view.state.ids, self._listing.ids(view, wanted).tolist()
        spare = set[int]()
        if against:
            if waiting := self._waiting():
                raise ConflictError(
                    f"{waiting:,} pictures are yet to be compared, so a leak could be missed. "
                    "Try again when they are done."
                )
            sides = Sides(self._current, self._listing, wanted, against)
            spare.update(sides.leaking.tolist(), sides.other.nonzero()[0].tolist())
        for _, group in self.groups(wanted):
            # A better copy that has just arrived is not among `ids`.
            spare.update([each for each in group if each in every][1:])
        return [each for each in ids if each not in spare]


def _within(allowed: bitarray | None, ids: list[int]) -> list[int]:
    return ids if allowed is None else [i for i in ids if i < len(allowed) and allowed[i]]
