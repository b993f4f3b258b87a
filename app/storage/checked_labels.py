"""The labels that a person has looked at and kept or corrected, so that none is doubted again."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import literal, select

from app.storage.database import Connection, insert_new
from app.storage.schema import checked_labels, images

_COLUMNS = ["subject", "image_id", "label"]


def of_key(key: str) -> str:
    return f"key {key}"


def of_concept(concept_id: int) -> str:
    return f"concept {concept_id}"


def read(connection: Connection, subject: str) -> dict[int, Any]:
    own = select(*checked_labels.c["image_id", "label"]).where(checked_labels.c.subject == subject)
    return {image_id: json.loads(label) for image_id, label in connection.execute(own)}


def put(writing: Connection, subject: str, ids: Sequence[int], label: Any) -> None:
    """None forgets that they were checked. For few enough ids to fit one statement."""
    own = checked_labels.delete().where(checked_labels.c.subject == subject)
    writing.execute(own.where(checked_labels.c.image_id.in_(ids)))
    there = writing.scalars(select(images.c.id).where(images.c.id.in_(ids))).all()
    if there and label is not None:
        rows = [
            {"subject": subject, "image_id": each, "label": json.dumps(label)} for each in there
        ]
        writing.execute(checked_labels.insert(), rows)


def inherit(writing: Connection, image_id: int, source_id: int) -> None:
    held = select(checked_labels.c.subject, literal(image_id), checked_labels.c.label)
    held = held.where(checked_labels.c.image_id == source_id)
    writing.execute(insert_new(writing, checked_labels).from_select(_COLUMNS, held))
