"""Passing what a person said of one picture on to another."""

from collections.abc import Sequence

from sqlalchemy import literal, or_, select, union

from app.storage import facts, labels, pictures, schema
from app.storage.changes import log_change
from app.storage.database import AnyRow, Connection, insert_new
from app.storage.schema import images, marks, members, removed_tags, sessions, tags
from app.storage.sessions import IN_FORCE, WHOLE


def inherit_labels(writing: Connection, image_id: int, source: AnyRow) -> None:
    """Where both have a value, the picture keeps its own. The caller refreshes its facts."""
    labels.change_tags(writing, [image_id], list(labels.own_tags(writing, source.id)))
    removed = select(literal(image_id), removed_tags.c.tag).where(
        removed_tags.c.image_id == source.id
    )
    writing.execute(insert_new(writing, removed_tags).from_select(["image_id", "tag"], removed))
    facts.inherit_choices(writing, image_id, source.id)
    if source.metadata:
        own = writing.scalar(select(images.c.metadata).where(images.c.id == image_id))
        labels.set_metadata(writing, image_id, source.metadata | (own or {}))


def absorb(writing: Connection, picture: AnyRow, source: AnyRow) -> None:
    """The picture takes the name, marks and concepts of `source`, which is deleted."""
    if source.named and not picture.named:
        labels.rename(writing, picture, source.name)
    of_source = marks.c.image_id == source.id
    judging = sessions.update().where(
        sessions.c.id.in_(select(marks.c.session_id).where(of_source))
    )
    writing.execute(judging.values(version=sessions.c.version + 1))
    writing.execute(marks.update().where(of_source).values(image_id=picture.id))
    rejecting = _keep_latest_marks(writing, picture.id)
    held = select(members.c.concept_id, literal(picture.id)).where(members.c.image_id == source.id)
    writing.execute(insert_new(writing, members).from_select(["concept_id", "image_id"], held))
    rejected = select(schema.concepts.c.id).where(schema.concepts.c.session_id.in_(rejecting))
    writing.execute(
        members.delete().where(members.c.image_id == picture.id, members.c.concept_id.in_(rejected))
    )
    pictures.delete(writing, [source.id])
    log_change(writing, "concepts", [picture.id])


def _keep_latest_marks(writing: Connection, image_id: int) -> list[int]:
    """As if the later had replaced the earlier. Returns the sessions that judge it wrong."""
    judged = select(marks).where(marks.c.image_id == image_id, WHOLE, IN_FORCE)
    latest: dict[int, AnyRow] = {}
    for mark in writing.execute(judged.order_by(marks.c.id.desc())).all():
        if (later := latest.setdefault(mark.session_id, mark)) is not mark:
            writing.execute(marks.update().where(marks.c.id == mark.id).values(retired=later.round))
    return [session_id for session_id, mark in latest.items() if not mark.positive]


def labelled(connection: Connection, ids: Sequence[int]) -> set[int]:
    """Those that a person has named, tagged, described or judged. For one statement's ids."""
    chosen = schema.facts.c
    said = union(
        select(images.c.id).where(
            images.c.id.in_(ids),
            or_(images.c.named, images.c.metadata.is_not(None), images.c.external_id.is_not(None)),
        ),
        select(tags.c.image_id).where(tags.c.image_id.in_(ids), tags.c.from_file.is_(None)),
        select(chosen.image_id).where(chosen.image_id.in_(ids), chosen.chosen.is_not(None)),
        select(marks.c.image_id).where(marks.c.image_id.in_(ids)),
    )
    return set(connection.scalars(said))
