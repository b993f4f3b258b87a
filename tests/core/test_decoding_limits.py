"""Damaged files are reported, and files past a limit are refused before their memory is spent."""

import io
import os
import random
import struct
import subprocess
import sys
import threading
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile

from core.decoding import MAX_BYTES, MAX_FRAMES, MAX_SIDE, TooLargeError, decode
from core.decoding.limits import MemoryBudget
from core.errors import InputError
from tests.core.picture_files import SCENE, png_chunk, saved, tiff

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")

KINDS = ["JPEG", "PNG", "WEBP", "GIF", "AVIF", "HEIF", "TIFF", "BMP", "JPEG2000", "PPM"]
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8))


def complaint(data):
    try:
        return decode(data).warning
    except InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("data", "reason"), [(b"", "empty"), (b"<html>404 Not Found</html>", "not a picture")]
)
def test_what_is_no_picture_fails_with_the_reason(data, reason):
    with pytest.raises(InputError, match=reason):
        decode(data)


def test_a_path_that_cannot_be_read(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        decode(tmp_path / "gone.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    with pytest.raises(InputError, match="not a regular file"):
        decode(tmp_path / "pipe.jpg")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9])
def test_a_cut_file_never_passes_silently(kind, kept):
    data = saved(NOISE, kind)
    assert "damaged" in complaint(data[: int(len(data) * kept)])
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cut_float_tiff_never_passes_silently(compression):
    data = tiff(np.asarray(NOISE, "f4"), compression=compression)
    assert "damaged" in complaint(data[: len(data) * 9 // 10])


def test_a_float_tiff_that_lacks_a_strip_never_passes_silently():
    data = tiff(np.asarray(NOISE, "f4"), compression="zlib", rowsperstrip=4)
    at = tifffile.TiffFile(io.BytesIO(data)).pages.first.tags["StripByteCounts"].valueoffset
    assert "damaged" in complaint(data[:at] + bytes(4) + data[at + 4 :])


def test_a_small_tiff_with_vast_tiles_is_refused():
    data = tiff(np.asarray(SCENE, "f4"), compression="zlib", tile=(64, 96))
    entry = struct.pack("<HHI", 322, 4, 1)
    with pytest.raises(TooLargeError):
        decode(data.replace(entry + struct.pack("<I", 96), entry + struct.pack("<I", 2**24)))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF"])
def test_an_animation_cut_in_a_late_frame_never_passes_silently(kind):
    frames = [NOISE.rotate(180 * (turn % 2)) for turn in range(6)]
    data = saved(frames[0], kind, save_all=True, append_images=frames[1:])
    assert "damaged" in complaint(data[: len(data) * 3 // 4])


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    "harm",
    [
        lambda data, half: data[:-2],
        lambda data, half: data[:half],
        lambda data, half: data[:half] + data[-2:],
        lambda data, half: data[:half] + bytes(half),
        lambda data, half: data[:half] + data[half + 1024 :],
    ],
    ids=["no end marker", "cut", "cut and closed", "zeros to the end", "a block lost"],
)
def test_a_damaged_jpeg_is_kept_with_a_warning(harm, progressive):
    data = saved(NOISE, "JPEG", progressive=progressive)
    picture = decode(harm(data, len(data) // 2))
    assert "damaged" in picture.warning
    assert picture.image.size == NOISE.size


def test_a_camera_s_padding_is_no_damage():
    data = saved(NOISE, "JPEG")
    assert complaint(data[:20] + bytes(2) + data[20:]) is None
    assert complaint(data[:-2] + bytes(20) + data[-2:]) is None


def test_a_png_that_fails_its_checksum():
    data = bytearray(saved(NOISE, "PNG"))
    data[-14] ^= 1
    assert "damaged" in complaint(bytes(data))


@pytest.mark.parametrize("kind", KINDS)
def test_random_harm_gives_a_picture_or_an_input_error(kind):
    data, chance = saved(SCENE, kind), random.Random(0)
    outcomes = set()
    for _ in range(40):
        harmed = bytearray(data)
        harmed[chance.randrange(min(len(data), 300))] = chance.randrange(256)
        try:
            outcomes.add(decode(bytes(harmed), min_side=32).image.mode)
        except InputError:
            outcomes.add("refused")
    assert {"RGB"} <= outcomes <= {"RGB", "refused"}


def black_png(width, height, rows=1):
    return (
        b"\x89PNG\r\n\x1a\n"
        + png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
        + png_chunk(b"IDAT", zlib.compress(bytes((width // 8 + 2) * rows), 1))
        + png_chunk(b"IEND", b"")
    )


def grey_jpeg(width, height):
    """A flat colour JPEG of any size, made without holding its pixels."""
    data = saved(Image.new("RGB", (16, 16), (128, 128, 128)), "JPEG")
    size, scan = data.index(b"\xff\xc0") + 5, data.index(b"\xff\xda") + 14
    # One 16 x 16 unit of mid-grey is exactly four bytes under the standard tables.
    units = data[scan:-2] * (-(-width // 16) * -(-height // 16))
    return (
        data[:size] + struct.pack(">HH", height, width) + data[size + 4 : scan] + units + data[-2:]
    )


def claiming_size(kind, side):
    data = saved(SCENE, kind)
    if kind == "TIFF":
        return widened_tiff(data, side)
    start, layout = {"GIF": (6, "<HH"), "BMP": (18, "<II")}[kind]
    claim = struct.pack(layout, side, side)
    return data[:start] + claim + data[start + len(claim) :]


def widened_tiff(data, side):
    for tag, value in ((256, 96), (257, 64)):
        entry = struct.pack("<HHI", tag, 4, 1)
        data = data.replace(entry + struct.pack("<I", value), entry + struct.pack("<I", side))
    return data


def long_gif(frames):
    frame = b",\0\0\0\0\1\0\1\0\0\2\2\x44\1\0"
    return b"GIF89a\1\0\1\0\x80\0\0" + bytes(6) + frame * frames + b";"


def test_the_limits_themselves_pass():
    assert decode(long_gif(MAX_FRAMES)).warning is None
    assert decode(black_png(MAX_SIDE, 1)).width == MAX_SIDE


def test_too_many_bytes():
    with pytest.raises(TooLargeError, match="256 MiB"):
        decode(bytes(MAX_BYTES + 1))


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import psutil
from core.decoding import TooLargeError, decode

cap = psutil.Process().memory_info().vms + 100 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        picture = decode(path, min_side=384)
        print(path.name, picture.width, picture.height, picture.warning)
    except TooLargeError as error:
        print(path.name, "refused" if "limit" in str(error) else error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced address-space limit")
def test_the_limits_hold_and_a_200_megapixel_photo_passes_in_100_mib(tmp_path):
    past = {
        "float.tif": widened_tiff(tiff(np.zeros((64, 96, 3), "f4"), photometric="rgb"), 15_000),
        "frames.gif": long_gif(MAX_FRAMES + 1),
        "long.png": black_png(1, 200_000_000),
        "pixels.jpg": grey_jpeg(16_000, 16_000),
        "pixels.png": black_png(50_000, 50_000),
        **{f"pixels.{kind}": claiming_size(kind, 20_000) for kind in ("BMP", "GIF", "TIFF")},
        "bytes.jpg": b"",
    }
    for name, data in {**past, "phone.jpg": grey_jpeg(16_320, 12_240)}.items():
        (tmp_path / name).write_bytes(data)
    os.truncate(tmp_path / "bytes.jpg", MAX_BYTES + 1)
    command = [sys.executable, "-c", UNDER_A_CAP, tmp_path]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    expected = {f"{name} refused" for name in past} | {"phone.jpg 16320 12240 None"}
    assert set(output.splitlines()) == expected


def test_large_decodes_take_turns_and_small_ones_do_not_wait():
    budget = MemoryBudget(total=100, negligible=5)
    entered = threading.Event()

    def larger_than_the_budget():
        with budget.reserve(1000):
            entered.set()

    waiter = threading.Thread(target=larger_than_the_budget)
    with budget.reserve(60), budget.reserve(40):
        waiter.start()
        with budget.reserve(5):
            assert not entered.wait(0.1)
    waiter.join(10)
    assert entered.is_set()


def test_a_failed_decode_gives_its_memory_back():
    # Each reserves the whole budget, so a leak would block the second for ever.
    results = []
    twice = threading.Thread(
        target=lambda: results.extend(complaint(black_png(9000, 9000)[:60]) for _ in range(2)),
        daemon=True,
    )
    twice.start()
    twice.join(20)
    assert len(results) == 2
    assert "damaged" in results[1]
