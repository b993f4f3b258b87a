"""Concepts tag pictures in the transaction that adds, edits or finds them."""

from collections.abc import Collection, Sequence

from app.codes.encoding import Encoding
from app.storage import concepts
from app.storage.database import Connection
from core.query.classifier import Classifier
from core.query.vectors import Examples


def tag_pictures(
    writing: Connection,
    encoding: Encoding,
    ids: Sequence[int],
    examples: Examples,
    *,
    judged_before: Sequence[int] = (),
    replaced: Collection[int] = (),
) -> None:
    """A person's mark overrules the classifier, and only a `replaced` picture loses a concept."""
    for concept in concepts.classifiers(writing, encoding.epoch):
        accepted = Classifier.from_bytes(concept.classifier).accepts(examples).tolist()
        marks = concepts.verdicts(writing, concept.session_id, judged_before)
        belongs = dict(zip(ids, accepted, strict=True)) | marks
        concepts.add_members(writing, concept.id, [each for each in ids if belongs[each]])
        concepts.remove_members(writing, concept.id, [i for i in replaced if not belongs[i]])
