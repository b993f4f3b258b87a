"""The tags, metadata, name and facts that an upload or a manifest gives a picture."""

from typing import Any, NamedTuple

from app import limits
from app.fields import within_limits
from app.ingestion.incoming import Labels
from app.storage import facts, labels, pictures
from app.storage.database import Connection
from app.storage.rows import PictureRow
from core.errors import InputError


class RefusedError(InputError):
    """Fails one file, so it is raised before anything of that is written."""


class Merged(NamedTuple):
    """What a picture is to have."""

    given: Labels
    only_tags: set[str] | None
    """If any others are to go."""
    metadata: dict[str, Any] | None
    """None if it stays."""
    from_manifest: dict[str, list[str]] | None
    """The tags and keys that a later manifest may take away."""

    def changes(self, connection: Connection, picture: PictureRow) -> bool:
        tags = labels.own_tags(connection, picture.id)
        return not (
            tags.issuperset(self.given.tags or ())
            and self.only_tags in (None, tags)
            and self.metadata in (None, picture.metadata or {})
            and self.from_manifest == picture.listed
            and self.given.name in (None, picture.name)
            and facts.are_chosen(connection, picture.id, self.given.facts)
        )

    def write(self, writing: Connection, picture: PictureRow) -> None:
        if self.only_tags is not None:
            labels.keep_only_tags(writing, picture.id, self.only_tags)
        labels.change_tags(writing, [picture.id], self.given.tags or [])
        if self.metadata not in (None, picture.metadata or {}):
            labels.set_metadata(writing, picture.id, self.metadata)
        if self.from_manifest != picture.listed:
            pictures.update(writing, picture.id, listed=self.from_manifest)
        if self.given.name:
            labels.rename(writing, picture, self.given.name)
        if self.given.facts:
            facts.choose(writing, picture.id, self.given.facts)


def merged(connection: Connection, picture: PictureRow | None, given: Labels) -> Merged:
    """Without an external id, labels are only added, and only a manifest overwrites a key.

    With one, an upload replaces what it sends, and a manifest replaces what a manifest gave.
    """
    tags, metadata = None if given.tags is None else set(given.tags), given.metadata
    before = now = (picture and picture.listed) or {}
    if given.external_id and given.from_manifest:
        said = {"tags": tags, "keys": metadata}
        now = before | {kind: sorted(each) for kind, each in said.items() if each is not None}
    if picture is None:
        return Merged(given, None, metadata, now or None)
    held = picture.metadata or {}
    if not given.external_id:
        try:
            labels.require_room_for_tags(connection, [picture.id], given.tags or [])
        except InputError as error:
            raise RefusedError(str(error)) from error
        both = metadata and (held | metadata if given.from_manifest else metadata | held)
        return Merged(given, None, _checked(picture, both) if both else None, picture.listed)
    if given.from_manifest and tags is not None:
        tags |= labels.own_tags(connection, picture.id).difference(before.get("tags", ()))
        if len(tags) > limits.TAGS:
            raise RefusedError(f"Image {picture.id} would have more than {limits.TAGS} tags.")
    if given.from_manifest and metadata is not None:
        dropped = set(before.get("keys", ()))
        metadata = _checked(picture, {k: v for k, v in held.items() if k not in dropped} | metadata)
    return Merged(given, tags, metadata, now or None)


def _checked(picture: PictureRow, metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        return within_limits(metadata)
    except ValueError as error:
        raise RefusedError(f"With that of image {picture.id}, the {error}.") from error
