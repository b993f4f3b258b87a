"""Boxes and polygons as fractions of the upright picture."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from app.annotations.annotated import Annotated, Annotation
from app.annotations.report import ImportedLabels
from app.pictures.originals import Originals, whole_files
from app.storage.rows import TileRow
from core.decoding import read_still
from core.decoding.exif import SIDEWAYS, Box, orientation_of, upright_box
from core.decoding.formats import open_image
from core.errors import InputError

_SAME_SHAPE = 0.03


def placed(
    picture: Annotated, row: TileRow, originals: Originals, report: ImportedLabels
) -> Annotated:
    """A box that cannot be placed still labels its picture, which is then not finished."""
    size = picture.size or (row.width, row.height)
    turns: Sequence[int] | None = ()
    if any(each.box for each in picture.annotations):
        turns = _turns(size, row, originals) if row.width else None
        if turns is None and row.width:
            sizes = f"{size[0]:g} x {size[1]:g} pixels, and it has {row.width} x {row.height}"
            report.note("warnings", picture.name, f"its boxes are left out: they are for {sizes}")
    annotations, unfinished = [], set(picture.unfinished)
    for each in picture.annotations:
        kept = each._replace(box=None, polygons=(), time=each.time if row.duration else None)
        if each.box and each.confirmed and each.box_confirmed and turns is not None:
            moved = _moved(each, size if picture.in_pixels else (1, 1), turns)
            if moved:
                kept = moved._replace(time=kept.time)
            else:
                report.note("warnings", picture.name, f"a box of {each.label} has no area in it")
        if not kept.box:
            unfinished.add(each.label)
        annotations.append(kept)
    return replace(picture, annotations=annotations, unfinished=unfinished, in_pixels=False)


def _turns(size: tuple[float, float], row: TileRow, originals: Originals) -> Sequence[int] | None:
    """Some tools ignore the EXIF orientation, which shows in the size that they state."""

    def fits(width: float, height: float) -> bool:
        return bool(abs(size[0] / size[1] * height / width - 1) <= _SAME_SHAPE)

    if fits(row.width, row.height):
        return ()
    if fits(row.height, row.width) and not row.duration:
        with suppress(InputError), whole_files:
            with (
                originals.original(originals.row(row.id)).file as file,
                open_image(read_still(file)) as image,
            ):
                turns = orientation_of(image), row.turn or 1
            return turns if sum(each in SIDEWAYS for each in turns) == 1 else None
    return None


def _moved(given: Annotation, size: tuple[float, float], turns: Sequence[int]) -> Annotation | None:
    def move(box: Box) -> Box:
        left, top, right, bottom = (
            min(max(at / whole, 0), 1) for at, whole in zip(box, size * 2, strict=True)
        )
        for turn in turns:
            left, top, right, bottom = upright_box((left, top, right, bottom), turn)
        return round(left, 6), round(top, 6), round(right, 6), round(bottom, 6)

    assert given.box
    left, top, right, bottom = box = move(given.box)
    polygons = [[move(point * 2)[:2] for point in part] for part in given.polygons]
    return given._replace(box=box, polygons=polygons) if left < right and top < bottom else None
