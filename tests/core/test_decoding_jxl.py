"""JPEG XL. The files in jxls/ are the scene, written by cjxl 0.7 as their names say."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from imagecodecs import jpegxl_encode
from PIL import ImageOps

from core.decoding import TooLargeError, crop, decode
from core.errors import InputError
from core.folders import walk
from tests.core.picture_files import GREY, SCENE, assert_shows, difference, drawing, linear, saved

FOLDER = Path(__file__).with_name("jxls")


def jxl(samples, **options):
    return bytes(jpegxl_encode(np.asarray(samples), effort=2, **options))


@pytest.mark.parametrize("image", [GREY, SCENE], ids=["grey", "colour"])
@pytest.mark.parametrize("container", [False, True])
def test_bare_and_in_a_container(image, container, tmp_path):
    data = jxl(image, lossless=True, usecontainer=container)
    assert data.startswith(b"\xff\x0a") != container
    assert np.array_equal(decode(data).image, image.convert("RGB"))
    assert decode(data).media_type == "image/jxl"
    assert_shows(jxl(image, distance=1, usecontainer=container), image)
    (tmp_path / "unnamed").write_bytes(data)
    assert [entry.skipped for entry in walk(tmp_path)] == [None]


@pytest.mark.parametrize(
    "name",
    [
        *("pq", "hlg", "display-p3", "linear-1000-nits", "gamma"),
        *("profile-lossless", "profile-lossy", "profile-from-jpeg", "turned-from-jpeg"),
    ],
)
def test_colour_and_orientation(name):
    assert_shows(FOLDER / f"{name}.jxl", within=2.5)
    corner = crop(FOLDER / f"{name}.jxl", (0.625, 0.125, 0.875, 0.375), min_side=224)
    assert difference(corner, SCENE.crop((60, 8, 84, 24))) < 4


@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1)])
def test_dark_linear_light_loses_no_level(dtype, white):
    dark = SCENE.point(lambda level: level // 10)
    # This encoder calls all deep samples linear.
    assert_shows(jxl((linear(dark) * white).astype(dtype), lossless=True), dark, within=0.1)


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
def test_alpha(mode):
    image = drawing((255, 255, 255)).convert(mode)
    assert_shows(jxl(image, lossless=True), decode(saved(image, "PNG")).image, within=0.1)


def test_an_animation_s_first_frame_that_is_not_blank():
    frames = [np.zeros_like(SCENE), SCENE, ImageOps.mirror(SCENE), SCENE]
    data = jxl(frames, lossless=True)
    assert_shows(data, within=0.1)
    cut = decode(data[: len(data) * 5 // 8])
    assert difference(cut.image, SCENE) == 0
    assert "cut short" in cut.warning


def test_a_header_past_the_limit_is_refused_with_no_pixels_behind_it():
    # Not small; a height of 18 bits; a ratio of 1 to 1; and defaults for all else.
    bits = 2 << 1 | (20_000 - 1) << 3 | 1 << 21 | 0b11 << 24
    with pytest.raises(TooLargeError, match="20,000 x 20,000"):
        decode(b"\xff\x0a" + bits.to_bytes(16, "little"))


def test_damage_gives_a_picture_or_a_reason():
    data = (FOLDER / "profile-lossy.jxl").read_bytes()
    for at in range(2, len(data), 13):
        with pytest.raises(InputError, match="JXL file is damaged"):
            decode(data[:at])
        with suppress(InputError):
            assert decode(data[:at] + b"\x5a" + data[at + 1 :]).image.mode == "RGB"
