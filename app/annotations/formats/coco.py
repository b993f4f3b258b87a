"""COCO's JSON, with what LVIS and our own exports add to it."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from app.annotations.annotated import (
    Annotated,
    Annotation,
    bounds,
    numbers,
    points,
    size_of,
    stem_of,
)
from app.annotations.source import Source, glance
from app.exports.splitting import side_in_file_name
from core.errors import InputError
from core.text import read_text


def read(source: Source) -> Iterator[Annotated]:
    for name, path in source.named(".json").items():
        text = glance(path)
        if '"categories"' not in text or '"images"' not in text:
            continue
        try:
            yield from _pictures(json.loads(read_text(path)), name)
        except KeyError as error:
            raise InputError(f"{name} is not COCO: something in it lacks {error}.") from error
        except (AttributeError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be read as COCO: {error}") from error


def _pictures(document: Any, name: str) -> list[Annotated]:
    labels = {
        str(each["id"]): "" if each["name"] is None else str(each["name"])
        for each in document["categories"]
    }

    def label(category: Any) -> str:
        if str(category) not in labels:
            raise ValueError(f"category {category!r} is used, but is not listed")
        return labels[str(category)]

    annotations, found = document.get("annotations") or (), dict[str, Annotated]()
    for image in document["images"]:
        if str(image["id"]) in found:
            raise ValueError(f"two images have the id {image['id']!r}")
        written, is_ours = image.get("file_name") or image["coco_url"], "finished" in image
        found[str(image["id"])] = Annotated(
            written,
            posixpath.dirname(name),
            absent=set(map(label, image.get("neg_category_ids") or ())),
            # A test set's list of images has no annotations, and says nothing of them.
            exhaustive=bool(annotations) and "neg_category_ids" not in image,
            unfinished=set(map(label, image.get("not_exhaustive_category_ids") or ())),
            in_pixels=True,
            size=size_of(image.get("width"), image.get("height")),
            split=side_in_file_name(stem_of(name)),
            exported=is_ours,
            original=re.sub(r"^\d+-", "", written) if is_ours else None,
        )
    for each in annotations:
        if (picture := found.get(str(each["image_id"]))) is None:
            raise ValueError(f"image {each['image_id']!r} is annotated, but is not listed")
        picture.annotations.append(_annotation(each, label(each["category_id"])))
    return list(found.values())


def _annotation(given: dict[str, Any], label: str) -> Annotation:
    """Of a run-length mask, only the box is kept."""
    parts = given["segmentation"] if isinstance(given.get("segmentation"), list) else []
    if parts and not isinstance(parts[0], list):
        parts = [parts]
    polygons = [points(numbers(part)) for part in parts if len(part) >= 6]
    box = bounds(polygons) if polygons else None
    if given.get("bbox"):
        left, top, width, height = numbers(given["bbox"])
        box = left, top, left + width, top + height
    confirmed, box_confirmed = (
        given.get(key) is not False for key in ("confirmed", "box_confirmed")
    )
    crowd = given.get("iscrowd") in (1, "1")
    return Annotation(label, box, polygons, confirmed, box_confirmed, crowd)
