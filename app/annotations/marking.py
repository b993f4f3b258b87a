"""One class's labels as a round of marks in its concept's session."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from app.annotations.annotated import Annotation
from app.annotations.report import ImportedClass
from app.search.marks import Drawn, Marks
from app.storage import pictures, sessions
from app.storage.database import Connection
from core.outlines.geometry import overlaps

_SAME_BOX = 0.9  # Of their union, which allows for rounding to pixels.
_BLANK = dict.fromkeys(("code", "box", "time", "polygons")) | dict.fromkeys(
    ("finished", "crowd"), False
)


@dataclass
class ClassLabels:
    """By the pictures' ids."""

    name: str
    right: dict[int, list[Annotation]] = field(default_factory=dict)
    """Each with its boxes."""
    unfinished: set[int] = field(default_factory=set)
    wrong: set[int] = field(default_factory=set)
    guessed: set[int] = field(default_factory=set)


class Round:
    """What the labels add to the marks that are `held`."""

    def __init__(self, labels: ClassLabels, held: Marks, *, overwrite: bool) -> None:
        self.added = ImportedClass(name=labels.name)
        self.conflicts: dict[int, str] = {}
        self._rows: list[dict[str, Any]] = []
        self._retired: list[int] = []
        for image_id in sorted(labels.wrong - held.wrong):
            if image_id not in held.right or overwrite:
                self._retire_boxes(held, image_id)
                self._rows.append(_BLANK | {"image_id": image_id, "positive": False})
                self.added.negatives += 1
            else:
                self.conflicts[image_id] = f"it is marked as {labels.name}, and not labelled so"
        for image_id, given in sorted(labels.right.items()):
            boxes = _distinct(given)
            is_finished = bool(boxes) and image_id not in labels.unfinished
            reason = _conflict(held, image_id, boxes, labels.name, is_finished)
            if reason and not overwrite:
                self.conflicts[image_id] = reason
                continue
            if reason:
                self._retire_boxes(held, image_id)
            self._add(image_id, boxes, Marks() if reason else held, is_finished)

    def __bool__(self) -> bool:
        return bool(self._rows)

    def write(self, writing: Connection, session_id: int, number: int) -> None:
        ids = [row["image_id"] for row in self._rows]
        pictures.require(writing, list(set(ids)))
        pictures.confirm_content(writing, ids)
        whole = [row["image_id"] for row in self._rows if not row["box"]]
        if number:
            sessions.retire_marks(writing, session_id, number, whole, self._retired)
        sessions.add_marks(writing, session_id, number, self._rows)

    def _add(self, image_id: int, boxes: list[Annotation], held: Marks, is_finished: bool) -> None:
        own = _BLANK | {"image_id": image_id, "positive": True}
        if image_id not in held.right or (is_finished and image_id not in held.finished):
            self._rows.append(own | {"finished": is_finished})
            self.added.pictures += image_id not in held.right
        for each in _not_among(boxes, held.right.get(image_id, ())):
            drawn = {"box": each.box, "time": each.time, "polygons": each.polygons or None}
            self._rows.append(own | drawn | {"code": sessions.UNENCODED, "crowd": each.crowd})
            self.added.boxes += 1

    def _retire_boxes(self, held: Marks, image_id: int) -> None:
        for drawn in (held.right, held.rejected):
            self._retired += (each.mark_id for each in drawn.get(image_id, ()))


def _conflict(
    held: Marks, image_id: int, boxes: list[Annotation], name: str, is_finished: bool
) -> str | None:
    if image_id in held.wrong:
        return f"it is labelled {name}, but is marked as not that"
    drawn, rejected = held.right.get(image_id, ()), held.rejected.get(image_id, ())
    new = _not_among(boxes, drawn)
    if (
        (new and image_id in held.finished)
        or ((new or is_finished) and _not_among(held.boxes(image_id), boxes))
        or len(_not_among(new, rejected)) < len(new)
    ):
        return f"it has other boxes of {name} already"
    return None


def _distinct(boxes: list[Annotation]) -> list[Annotation]:
    return list({(each.box, each.time): each for each in boxes}.values())


def _not_among(these: Sequence[Any], others: Sequence[Annotation | Drawn]) -> list[Any]:
    if not (these and others):
        return list(these)
    same = overlaps(
        *(np.array([each.box for each in side], np.float32) for side in (these, others))
    )
    is_held = (same >= _SAME_BOX) & [[a.time == b.time for b in others] for a in these]
    exact = {(each.box, each.time) for each in others}
    return [
        each
        for each, row in zip(these, is_held, strict=True)
        if not (row.any() or (each.box, each.time) in exact)
    ]
