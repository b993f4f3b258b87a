"""PASCAL VOC's XML: a file for each picture."""

import posixpath
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from app.annotations.annotated import Annotated, Annotation, numbers, points, size_of, stem_of
from app.annotations.source import Source
from core.errors import InputError


def read(source: Source) -> Iterator[Annotated]:
    for name, path in source.named(".xml").items():
        content = path.read_bytes().lstrip()
        if content and b"<annotation" not in content.replace(b"\0", b""):
            continue
        try:
            # Expat itself refuses entities that expand without end, and reads no outer ones.
            root = fromstring(content)
            if root.tag == "annotation":
                yield _picture(root, name)
        except (LookupError, ParseError, ValueError) as error:
            raise InputError(f"{name} cannot be read as VOC: {error}") from error


def _picture(root: Element, name: str) -> Annotated:
    found = Annotated(root.findtext("filename") or "", posixpath.dirname(name), in_pixels=True)
    # Pictures are often renamed together with their XML, which keeps the former name inside.
    if stem_of(found.name) != stem_of(name):
        found.name, found.original = name, found.name or None
    found.size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    found.annotations = list(map(_annotation, root.findall("object")))
    return found


def _annotation(given: Element) -> Annotation:
    box = None
    if (edges := given.find("bndbox")) is not None:
        left, top, right, bottom = numbers(map(edges.findtext, ("xmin", "ymin", "xmax", "ymax")))
        # VOC counts whole pixels from 1. The tools that write decimals count from 0.
        start = 0 if "." in (edges.findtext("xmin") or "") else 1
        box = min(left, right) - start, min(top, bottom) - start, max(left, right), max(top, bottom)
    # As Roboflow writes them: x1, y1, x2 and so on.
    flat = numbers(each.text for each in given.findall("polygon/*") if each.tag[0] in "xy")
    return Annotation(
        given.findtext("name") or "",
        box,
        [points(flat)] if len(flat) >= 6 else (),
        difficult=(given.findtext("difficult") or "").strip() == "1",
    )
