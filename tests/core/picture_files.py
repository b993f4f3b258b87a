"""One small scene, and ways to write it that Pillow does not offer."""

import io
import struct
import zlib

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageDraw

from core.decoding import decode

# What a camera does to an upright scene to need each EXIF orientation.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def scene():
    image = Image.new("RGB", (96, 64), (200, 60, 50))
    draw = ImageDraw.Draw(image)
    draw.rectangle((48, 0, 96, 31), (60, 170, 80))
    draw.rectangle((0, 32, 47, 64), (40, 50, 150))
    draw.rectangle((48, 32, 96, 64), (245, 240, 220))
    return image


SCENE = scene()
GREY = SCENE.convert("L")
SWAPPED = Image.merge("RGB", SCENE.split()[::-1])
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_IS_BLUE = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


def linear(image):
    """The light of an sRGB picture."""
    levels = np.asarray(image) / 255
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(samples, **options):
    options.setdefault("photometric", "rgb" if samples.ndim == 3 else "minisblack")
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_16_bit(samples, extra=b""):
    height, width = samples.shape[:2]
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[np.atleast_3d(samples).shape[2]]
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    return (
        b"\x89PNG\r\n\x1a\n"
        + png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, colour_type, 0, 0, 0))
        + extra
        + png_chunk(b"IDAT", zlib.compress(rows))
        + png_chunk(b"IEND", b"")
    )


def exif(orientation=1, taken=None):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    if taken:
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    return tags.tobytes()


def difference(image, expected):
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, float) - np.asarray(expected.convert("RGB"))).mean()


def assert_shows(data, expected=SCENE, within=4):
    picture = decode(data)
    assert difference(picture.image, expected) < within
    assert (picture.width, picture.height) == expected.size
    assert picture.warning is None


def icc_profile(device_class, space, connection, tags):
    def fixed(*values):
        return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))

    white = fixed(0.9642, 1, 0.8249)
    tags = {b"wtpt": b"XYZ \0\0\0\0" + white, **tags}
    table, bodies = struct.pack(">I", len(tags)), b""
    for name, body in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(bodies), len(body))
        bodies += body + bytes(-len(body) % 4)
    header = struct.pack(">I4xI", 128 + len(table + bodies), 0x02100000)
    header += device_class + space + connection + bytes(12) + b"acsp" + bytes(28) + white
    return header.ljust(128, b"\0") + table + bodies


def drawing(*inks):
    """Bars of ink on a clear ground whose hidden colour is the first ink's."""
    image = Image.new("RGBA", (96, 64), (*inks[0], 0))
    for number, ink in enumerate(inks):
        ImageDraw.Draw(image).rectangle((16 + 40 * number, 16, 40 + 40 * number, 48), (*ink, 255))
    return image


def dng(orientation=1, preview=None):
    """A Bayer mosaic of the scene, behind a tiny first page as in real RAW files."""
    linear = (np.asarray(SCENE.transpose(STORED[6]) if orientation == 6 else SCENE) / 255) ** 2.2
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    xyz_to_srgb = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    camera = [
        (271, "s", 0, "Test"),
        (274, "H", 1, orientation),
        (306, "s", 0, "2019:07:04 18:30:05"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in xyz_to_srgb for part in (value, 10000)]),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        first = {"subfiletype": 1, "subifds": 1, "extratags": camera}
        if preview is None:
            writer.write(np.zeros((8, 8, 3), np.uint8), **first)
        else:
            shape = (preview.height, preview.width, 3)
            strips = iter([saved(preview, "JPEG")])
            writer.write(strips, shape=shape, dtype="u1", compression=8, **first)
        writer.write((mosaic * 65535).astype(np.uint16), photometric="cfa", extratags=sensor)
    # tifffile cannot write JPEG, but passes on bytes that it takes to be deflated.
    return file.getvalue().replace(*(struct.pack("<HHIH", 259, 3, 1, code) for code in (8, 7)))
