"""Where each kind of dataset keeps its pictures, and how it writes their labels."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from app.exports.archive import Entry, Spool
from app.exports.formats import Class, Sighting
from app.exports.names import component
from core.decoding.picture import WHOLE, pixel_box
from core.exports.pictures import Plain
from core.outlines.polygons import Outline, Point, area, joined

UNSPLIT = "unsplit"

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


class Label(NamedTuple):
    number: int
    """Of its class, from 0."""
    confirmed: bool
    where: Sighting
    finished: bool
    """Whether a person said that the picture's boxes of this class are all there."""


class Sample(NamedTuple):
    """A still, or one moment of a video."""

    stem: str
    split: str
    picture: Plain
    labels: list[Label]
    wrong: list[int]
    """The classes that a person said it does not show."""


class Layout:
    def __init__(self, classes: Sequence[Class], splits: Sequence[str], files: ExitStack) -> None:
        self.classes = classes
        self.splits = splits
        self.unsplit = set[int]()
        """The classes that cannot be on both sides. The negatives are numbered last."""

    def path(self, sample: Sample, number: int | None) -> str:
        """Of its picture as an example of that class, or of none."""
        return f"images/{sample.split}/{sample.stem}{sample.picture.suffix}"

    def labels(self, sample: Sample) -> Iterable[Entry]:
        return ()

    def ending(self) -> Iterable[Entry]:
        """With the folders, so that a split that came out empty can still be opened."""
        return [Entry(f"images/{split}/") for split in self.splits]


class Folders(Layout):
    def __init__(self, classes: Sequence[Class], splits: Sequence[str], files: ExitStack) -> None:
        super().__init__(classes, splits, files)
        self._names = _folder_names([*(each.name for each in classes), negatives_name(classes)])

    def path(self, sample: Sample, number: int | None) -> str:
        number = len(self.classes) if number is None else number
        # Readers number the classes by the folders that they find, so both sides need the same.
        side = UNSPLIT if number in self.unsplit else sample.split
        return f"{side}/{self._names[number]}/{sample.stem}{sample.picture.suffix}"

    def ending(self) -> Iterable[Entry]:
        """torchvision refuses an empty class folder."""
        return ()


def negatives_name(classes: Sequence[Class]) -> str:
    return f"not {classes[0].name}" if len(classes) == 1 else "none"


def _folder_names(names: list[str]) -> list[str]:
    """Distinct even where letter case is ignored."""
    found: dict[str, str] = {}
    for name in map(component, names):
        name = f"_{name}" if not name or _RESERVED_ON_WINDOWS.match(name) else name
        while name.casefold() in found:
            name += "_"
        found[name.casefold()] = name
    return list(found.values())


class Yolo(Layout):
    def labels(self, sample: Sample) -> Iterable[Entry]:
        lines = (
            f"{label.number} {' '.join(f'{n:.6f}' for n in self._numbers(label.where))}\n"
            for label in sample.labels
        )
        return [Entry.of(f"labels/{sample.split}/{sample.stem}.txt", "".join(lines).encode())]

    def _numbers(self, where: Sighting) -> Iterable[float]:
        left, top, right, bottom = where.box or WHOLE
        return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top

    def ending(self) -> Iterable[Entry]:
        # Trainers insist on `val`. Without `path`, they look beside this file.
        lines = ["train: images/train", f"val: images/{'val' if 'val' in self.splits else 'train'}"]
        lines += ["test: images/test"] * ("test" in self.splits) + ["names:"]
        lines += [f"  {number}: {_yaml(each.name)}" for number, each in enumerate(self.classes)]
        folders = [Entry(f"labels/{split}/") for split in self.splits]
        return [
            *super().ending(),
            *folders,
            Entry.of("data.yaml", "\n".join([*lines, ""]).encode()),
        ]


class YoloSegments(Yolo):
    def _numbers(self, where: Sighting) -> Iterable[float]:
        return chain(*joined(_polygons(where)))


def _polygons(where: Sighting) -> Sequence[Sequence[Point]]:
    """Readers cannot mix objects that have polygons with ones that have none."""
    return where.polygons or Outline.rectangle(where.box or WHOLE, 0).polygons


def _yaml(text: str) -> str:
    """Python's escapes are YAML's too; JSON's surrogate pairs are not."""
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


class Coco(Layout):
    def __init__(self, classes: Sequence[Class], splits: Sequence[str], files: ExitStack) -> None:
        super().__init__(classes, splits, files)
        self._images = {split: files.enter_context(Spool()) for split in splits}
        self._annotations = {split: files.enter_context(Spool()) for split in splits}
        self._last_image = self._last_annotation = 0

    def labels(self, sample: Sample) -> Iterable[Entry]:
        size = sample.picture.width, sample.picture.height
        self._last_image += 1
        _append(
            self._images[sample.split],
            id=self._last_image,
            file_name=sample.stem + sample.picture.suffix,
            width=size[0],
            height=size[1],
            neg_category_ids=[number + 1 for number in sample.wrong],
            finished=all(label.finished for label in sample.labels),
            not_exhaustive_category_ids=sorted(
                {label.number + 1 for label in sample.labels if not label.finished}
            ),
        )
        for label in sample.labels:
            left, top, right, bottom = pixel_box(label.where.box or WHOLE, size)
            polygons = [np.multiply(each, size) for each in _polygons(label.where)]
            self._last_annotation += 1
            _append(
                self._annotations[sample.split],
                id=self._last_annotation,
                image_id=self._last_image,
                category_id=label.number + 1,
                bbox=[left, top, right - left, bottom - top],
                area=round(sum(map(area, polygons)), 2),
                iscrowd=int(label.where.crowd),
                segmentation=[each.round(2).ravel().tolist() for each in polygons],
                confirmed=label.confirmed,
                box_confirmed=label.where.drawn,
                probability=label.where.probability,
            )
        return ()

    def ending(self) -> Iterator[Entry]:
        yield from super().ending()
        categories = [
            {"id": number, "name": each.name, "supercategory": ""}
            for number, each in enumerate(self.classes, 1)
        ]
        head = f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)}'.encode()
        for split in self.splits:
            images, annotations = self._images[split], self._annotations[split]
            between = [head + b',\n"images": ['], [b'\n],\n"annotations": ['], [b"\n]}\n"]
            size = images.size + annotations.size + sum(map(len, chain(*between)))
            chunks = chain(
                between[0], images.chunks(), between[1], annotations.chunks(), between[2]
            )
            yield Entry(f"annotations/instances_{split}.json", chunks, size)


def _append(array: Spool, **item: Any) -> None:
    array.write(f"{',' if array.size else ''}\n{json.dumps(item)}".encode())


LAYOUTS = {"folders": Folders, "coco": Coco, "yolo": Yolo, "yolo-seg": YoloSegments}
