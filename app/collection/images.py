"""Reading, labelling and deleting images."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, literal, select

from app import limits
from app.collection.filters import Filter, attribute_digest, conditions
from app.collection.records import Count, Facets, Image
from app.errors import NotFoundError
from app.storage.database import AnyRow, in_chunks
from app.storage.schema import attributes, concepts, files, images, marks, members, tags, trash
from app.storage.store import Store, log_change
from core.errors import InputError
from core.folders import display_name

_FACETS = 500


class UnknownImageError(NotFoundError):
    def __init__(self, image_id: int) -> None:
        super().__init__(f"There is no image with id {image_id}.")


def image_row(connection: Connection, image_id: int) -> AnyRow:
    row = connection.execute(select(images).where(images.c.id == image_id)).first()
    if row is None:
        raise UnknownImageError(image_id)
    return row


def require_images(connection: Connection, ids: Sequence[int]) -> None:
    for chunk in in_chunks(ids):
        found = connection.scalars(select(images.c.id).where(images.c.id.in_(chunk)))
        if missing := set(chunk).difference(found):
            raise UnknownImageError(min(missing))


def describe(connection: Connection, ids: Sequence[int]) -> list[Image]:
    """A page of images in the order asked, leaving out any that are gone."""

    def grouped(pairs: Select[Any, Any]) -> dict[int, list[Any]]:
        image_id, _ = pairs.selected_columns
        groups = defaultdict(list)
        for key, value in sorted(map(tuple, connection.execute(pairs.where(image_id.in_(ids))))):
            groups[key].append(value)
        return groups

    tags_of = grouped(select(tags.c.image_id, tags.c.tag))
    paths_of = grouped(select(files.c.image_id, files.c.path))
    concepts_of = grouped(select(members.c.image_id, concepts.c.name).join(concepts))
    found = {
        row.id: Image(
            **{
                **row._asdict(),
                "taken_at": row.taken_at and row.taken_at.isoformat(),
                "metadata": row.metadata or {},
            },
            tags=tags_of[row.id],
            paths=[display_name(path) for path in paths_of[row.id]],
            concepts=concepts_of[row.id],
        )
        for row in connection.execute(select(images).where(images.c.id.in_(ids)))
    }
    return [found[image_id] for image_id in ids if image_id in found]


def set_metadata(writing: Connection, image_id: int, metadata: dict[str, Any]) -> None:
    writing.execute(images.update().where(images.c.id == image_id).values(metadata=metadata))
    writing.execute(attributes.delete().where(attributes.c.image_id == image_id))
    if metadata:
        writing.execute(
            attributes.insert(),
            [{"image_id": image_id, "digest": attribute_digest(*e)} for e in metadata.items()],
        )


def add_tags(writing: Connection, ids: Sequence[int], names: Sequence[str]) -> None:
    for chunk in in_chunks(ids if names else ()):
        for name in set(names):
            tagged = select(tags).where(tags.c.image_id == images.c.id, tags.c.tag == name).exists()
            untagged = select(images.c.id, literal(name)).where(images.c.id.in_(chunk), ~tagged)
            writing.execute(tags.insert().from_select(["image_id", "tag"], untagged))


def merge_labels(
    writing: Connection, image_id: int, names: Sequence[str], metadata: dict[str, Any]
) -> None:
    """Add tags and metadata to an image without overwriting any that it has."""
    add_tags(writing, [image_id], names)
    if metadata:
        set_metadata(writing, image_id, metadata | (image_row(writing, image_id).metadata or {}))


def delete_image(writing: Connection, row: AnyRow) -> None:
    """The caller empties the trash once this is committed."""
    # A session keeps the bare code, so that it can go on if this was its only example.
    writing.execute(
        marks.update()
        .where(marks.c.image_id == row.id)
        .values(code=func.coalesce(marks.c.code, row.code), vector=None, picture=None)
    )
    writing.execute(images.delete().where(images.c.id == row.id))
    if row.sha256:
        writing.execute(trash.delete().where(trash.c.sha256 == row.sha256))
        writing.execute(trash.insert().values(sha256=row.sha256))
    log_change(writing, range(row.id, row.id + 1))


class Images:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database

    def get(self, image_id: int) -> Image:
        with self._database.frozen() as connection:
            for image in describe(connection, [image_id]):
                return image
        raise UnknownImageError(image_id)

    def code(self, image_id: int) -> bytes:
        with self._database.read() as connection:
            return bytes(image_row(connection, image_id).code)

    def page(
        self, limit: int, after: int | None, wanted: Filter | None, *, newest_first: bool
    ) -> tuple[list[Image], int | None]:
        """Some images, and the id that the next page starts after."""
        listing = select(images.c.id).order_by(images.c.id.desc() if newest_first else images.c.id)
        if after is not None:
            listing = listing.where(images.c.id < after if newest_first else images.c.id > after)
        with self._database.frozen() as connection:
            listing = listing.where(*conditions(connection, wanted)).limit(limit + 1)
            ids = connection.scalars(listing).all()
            return describe(connection, ids[:limit]), ids[limit - 1] if len(ids) > limit else None

    def change(
        self,
        image_id: int,
        name: str | None,
        names: Sequence[str] | None,
        metadata: dict[str, Any] | None,
    ) -> Image:
        with self._database.write() as connection:
            image_row(connection, image_id)
            if name is not None:
                connection.execute(images.update().where(images.c.id == image_id).values(name=name))
            if names is not None:
                connection.execute(tags.delete().where(tags.c.image_id == image_id))
                add_tags(connection, [image_id], names)
            if metadata is not None:
                set_metadata(connection, image_id, metadata)
            log_change(connection)
            return describe(connection, [image_id])[0]

    def tag(self, ids: Sequence[int], add: Sequence[str], remove: Sequence[str]) -> None:
        with self._database.write() as connection:
            require_images(connection, ids)
            add_tags(connection, ids, add)
            for chunk in in_chunks(ids):
                chosen = tags.c.image_id.in_(chunk)
                connection.execute(tags.delete().where(chosen, tags.c.tag.in_(remove)))
                per_image = select(tags.c.image_id).where(chosen).group_by(tags.c.image_id)
                if full := connection.scalar(per_image.having(func.count() > limits.TAGS).limit(1)):
                    raise InputError(f"Image {full} would have more than {limits.TAGS} tags.")
            log_change(connection)

    def delete(self, image_id: int) -> None:
        with self._database.write() as connection:
            delete_image(connection, image_row(connection, image_id))
        self._store.empty_trash()

    def facets(self) -> Facets:
        def commonest(counts: Select[Any, Any]) -> list[Count]:
            name, count = counts.selected_columns
            rows = connection.execute(counts.group_by(name).order_by(count.desc()).limit(_FACETS))
            return [Count(name=name, images=count) for name, count in sorted(map(tuple, rows))]

        in_folder = func.count(files.c.image_id.distinct())
        with self._database.read() as connection:
            return Facets(
                tags=commonest(select(tags.c.tag, func.count())),
                folders=commonest(select(files.c.folder, in_folder).having(in_folder > 0)),
            )
