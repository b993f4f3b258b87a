"""Concepts tag pictures in the transaction that adds, edits or finds them."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from app.codes.encoding import Encoding
from app.storage import concepts
from app.storage.database import Connection
from core.query.classifier import Classifier


def tag_pictures(
    writing: Connection,
    encoding: Encoding,
    ids: Sequence[int],
    accepted_by: Callable[[Classifier], NDArray[np.bool_]],
    *,
    judged_before: Sequence[int] = (),
    replaced: Collection[int] = (),
) -> None:
    """A person's mark overrules the classifier, and only a `replaced` picture loses a concept."""
    for concept in concepts.classifiers(writing, encoding.epoch):
        accepted = accepted_by(Classifier.from_bytes(concept.classifier)).tolist()
        marks = concepts.verdicts(writing, concept.session_id, judged_before)
        belongs = dict(zip(ids, accepted, strict=True)) | marks
        concepts.add_members(writing, concept.id, [each for each in ids if belongs[each]])
        concepts.remove_members(writing, concept.id, [i for i in replaced if not belongs[i]])
