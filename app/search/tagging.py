"""Concepts tag pictures in the transaction that adds them."""

from collections.abc import Sequence
from itertools import compress

from sqlalchemy import Connection, select

from app.collection.encoding import Encoding
from app.storage.schema import concepts, members
from core.query import Classifier, Examples


def tag_new_images(
    writing: Connection, encoding: Encoding, ids: Sequence[int], examples: Examples
) -> None:
    # A concept of another encoding is waiting to be trained again, and will then tag everything.
    current = select(concepts.c.id, concepts.c.classifier).where(concepts.c.epoch == encoding.epoch)
    for concept_id, classifier in writing.execute(current).all():
        accepted = compress(ids, Classifier.from_bytes(classifier).accepts(examples))
        if rows := [{"concept_id": concept_id, "image_id": image_id} for image_id in accepted]:
            writing.execute(members.insert(), rows)
