"""Passing what a person said of one picture on to another."""

from collections.abc import Sequence

from sqlalchemy import func, literal, or_, select, union

from app.storage import checked_labels, concepts, facts, labels, pictures, schema
from app.storage.changes import note_change
from app.storage.database import Connection, insert_new
from app.storage.rows import MarkRow, PictureRow
from app.storage.schema import images, marks, members, removed_tags, sessions, tags
from app.storage.sessions import IN_FORCE, WHOLE, add_marks


def inherit_labels(writing: Connection, image_id: int, source: PictureRow) -> None:
    """Where both have a value, the picture keeps its own. The caller refreshes its facts."""
    labels.change_tags(writing, [image_id], list(labels.own_tags(writing, source.id)))
    removed = select(literal(image_id), removed_tags.c.tag).where(
        removed_tags.c.image_id == source.id
    )
    writing.execute(insert_new(writing, removed_tags).from_select(["image_id", "tag"], removed))
    facts.inherit_choices(writing, image_id, source.id)
    checked_labels.inherit(writing, image_id, source.id)
    if source.metadata:
        own = writing.scalar(select(images.c.metadata).where(images.c.id == image_id))
        labels.set_metadata(writing, image_id, source.metadata | (own or {}))


def absorb(writing: Connection, picture: PictureRow, source: PictureRow) -> None:
    """The picture takes the name, marks and concepts of `source`, which is deleted."""
    if source.named and not picture.named:
        labels.rename(writing, picture, source.name)
    writing.execute(marks.update().where(marks.c.image_id == source.id).values(image_id=picture.id))
    _follow_marks(writing, picture.id, source.id)
    pictures.delete(writing, [source.id])


def inherit_verdicts(writing: Connection, image_id: int, source_id: int) -> None:
    """The picture is judged as the source is, in the sessions that have not judged it.

    The source keeps its marks, whose boxes and times would not fit another picture.
    """
    verdicts = concepts.verdicts(writing, [source_id])
    for session_id in verdicts.keys() - concepts.verdicts(writing, [image_id]).keys():
        positive = verdicts[session_id][source_id]
        given = select(func.max(marks.c.round)).where(
            marks.c.session_id == session_id, marks.c.image_id == source_id, IN_FORCE
        )
        mark = {"image_id": image_id, "positive": positive}
        add_marks(writing, session_id, writing.scalar(given) or 0, [mark])
    _follow_marks(writing, image_id, source_id)


def _follow_marks(writing: Connection, image_id: int, source_id: int) -> None:
    """After it has got the source's marks, it joins the concepts that have not rejected it."""
    its_sessions = select(marks.c.session_id).where(marks.c.image_id == image_id)
    judging = sessions.update().where(sessions.c.id.in_(its_sessions))
    writing.execute(judging.values(version=sessions.c.version + 1))
    rejecting = _keep_latest_marks(writing, image_id)
    held = select(members.c.concept_id, literal(image_id)).where(members.c.image_id == source_id)
    writing.execute(insert_new(writing, members).from_select(["concept_id", "image_id"], held))
    rejected = select(schema.concepts.c.id).where(schema.concepts.c.session_id.in_(rejecting))
    writing.execute(
        members.delete().where(members.c.image_id == image_id, members.c.concept_id.in_(rejected))
    )
    note_change(writing, "concepts", [image_id])


def _keep_latest_marks(writing: Connection, image_id: int) -> list[int]:
    """As if the later had replaced the earlier. Returns the sessions that judge it wrong."""
    judged = select(marks).where(marks.c.image_id == image_id, WHOLE, IN_FORCE)
    latest: dict[int, MarkRow] = {}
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
