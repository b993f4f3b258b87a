"""Which way is up. Broken metadata counts as none."""

from contextlib import suppress

from PIL import ExifTags, Image

Box = tuple[float, float, float, float]

# EXIF orientation -> what turns the stored pixels upright.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)


def orientation_of(image: Image.Image) -> int:
    """The turn that is still to be made. A TIFF is read upright; for a HEIF, see `heif`."""
    if image.format not in ("TIFF", "HEIF"):
        with suppress(Exception):
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            if orientation in UPRIGHT:
                return int(orientation)
    return 1


def stored_box(box: Box, orientation: int) -> Box:
    """Where a box on the upright picture lies on the stored pixels, both as fractions."""
    left, top, right, bottom = box
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return (top, left, bottom, right) if orientation in SIDEWAYS else (left, top, right, bottom)


def upright_box(box: Box, orientation: int) -> Box:
    """The other way round."""
    return stored_box(box, {6: 8, 8: 6}.get(orientation, orientation))


def turn_between(before: int, after: int) -> int:
    """The orientation that makes a picture which was turned by one look as by the other."""
    corner = (0, 0, 0.25, 0.5)
    now, wanted = upright_box(corner, before), upright_box(corner, after)
    return next(turn for turn in range(1, 9) if upright_box(now, turn) == wanted)


def upright(image: Image.Image, orientation: int | None) -> Image.Image:
    return image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image
