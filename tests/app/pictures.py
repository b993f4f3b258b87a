"""Pictures for tests: distinct crops of the real photos that scikit-image ships."""

import io
import struct
import zlib
from functools import cache

import numpy as np
from PIL import Image
from skimage import data

SUBJECTS = ("astronaut", "chelsea", "coffee", "rocket")


@cache
def _photo(subject):
    return Image.fromarray(getattr(data, subject)())


def picture(subject, variant=0, *, taken=None, format="JPEG", side=128):
    """The bytes of one view of a subject. `taken` is an EXIF time, as in 2024:06:01 12:00:00."""
    photo = _photo(subject)
    left, top, right, bottom = np.random.default_rng(variant).uniform(0, 0.2, 4)
    box = (
        left * photo.width,
        top * photo.height,
        (1 - right) * photo.width,
        (1 - bottom) * photo.height,
    )
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[0x9003] = taken
    encoded = io.BytesIO()
    photo.resize((side, side), box=box).save(encoded, format, exif=exif)
    return encoded.getvalue()


def write_pictures(folder, subjects=SUBJECTS, each=3):
    """A folder with a subfolder for each subject. Returns the paths."""
    paths = [folder / subject / f"{n}.jpg" for subject in subjects for n in range(each)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture(path.parent.name, int(path.stem)))
    return paths


def side_by_side(left, right):
    both = Image.new("RGB", (448, 224))
    for x, subject in ((0, left), (224, right)):
        both.paste(_photo(subject).resize((224, 224)), (x, 0))
    encoded = io.BytesIO()
    both.save(encoded, "JPEG")
    return encoded.getvalue()


def png_claiming(width, height):
    """A tiny PNG whose header gives this size."""
    png = bytearray(picture("rocket", format="PNG", side=8))
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


def noise(seed):
    """A tiny picture, different for every seed."""
    pixels = np.random.default_rng(seed).integers(256, size=(12, 12, 3), dtype=np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "PNG")
    return encoded.getvalue()
