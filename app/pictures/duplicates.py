"""The groups of copies, and the collection with one of each."""

from collections.abc import Callable, Iterator

from bitarray import bitarray
from pydantic import BaseModel, Field

from app import limits
from app.codes.current import CurrentCodes
from app.filter import Filter
from app.pictures.catalog import Catalog
from app.pictures.listing import Listing
from app.pictures.schemas import Image
from app.storage import copies, pictures
from app.storage.database import in_chunks

_GROUPS_AT_ONCE = 500
_DESCRIBED = 100


class Group(BaseModel):
    ids: list[int] = Field(description="The best copy first.")
    images: list[Image] = Field(description="Of the first 100 ids.")


class GroupPage(BaseModel):
    items: list[Group]
    next_cursor: str | None
    waiting: int = Field(description="Pictures that are yet to be compared; more groups may come.")
    without_pixels: int | None = Field(
        description="Imported codes, whose copies cannot be told; null after a `cursor`."
    )


class Duplicates:
    def __init__(
        self, current: CurrentCodes, catalog: Catalog, listing: Listing, waiting: Callable[[], int]
    ) -> None:
        self._waiting = waiting
        self._current = current
        self._database = current.store.database
        self._catalog = catalog
        self._listing = listing

    def page(self, wanted: Filter | None, *, after: int | None, limit: int) -> GroupPage:
        waiting = self._waiting()  # First, so that 0 means that all are here.
        found: list[tuple[int, list[int]]] = []
        for group in self.groups(wanted, after or 0):
            found.append(group)
            if len(found) > limit:
                break
        shown = [ids for _, ids in found[:limit]]
        chunks = in_chunks([each for ids in shown for each in ids[:_DESCRIBED]], limits.PAGE_SIZE)
        images = {image.id: image for chunk in chunks for image in self._catalog.describe(chunk)}
        with self._database.read() as connection:
            imported = pictures.count_imported(connection) if after is None else None
        return GroupPage(
            items=[Group(ids=ids, images=[images[i] for i in ids if i in images]) for ids in shown],
            next_cursor=str(found[limit - 1][0]) if len(found) > limit else None,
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

    def one_of_each(self, wanted: Filter | None) -> list[int]:
        """Every picture within the filter, but of each group only the best copy."""
        view = self._current.view()
        every, ids = view.state.ids, self._listing.ids(view, wanted).tolist()
        spare = set[int]()
        for _, group in self.groups(wanted):
            # A better copy that has just arrived is not among `ids`.
            spare.update([each for each in group if each in every][1:])
        return [each for each in ids if each not in spare]


def _within(allowed: bitarray | None, ids: list[int]) -> list[int]:
    return ids if allowed is None else [i for i in ids if i < len(allowed) and allowed[i]]
