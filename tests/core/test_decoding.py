"""One picture, saved in every way that people save pictures, must come back as that picture."""

import io
import itertools
import struct
import zlib
from datetime import datetime
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageOps

from core.decoding import crop, decode, thumbnail
from core.decoding.exif import upright
from core.errors import InputError
from core.facts.embedded import read_embedded
from tests.core.metadata import xmp
from tests.core.picture_files import (
    GREY,
    RED_IS_BLUE,
    SCENE,
    SRGB,
    STORED,
    SWAPPED,
    assert_shows,
    difference,
    dng,
    drawing,
    exif,
    icc_profile,
    png_16_bit,
    png_chunk,
    saved,
    tiff,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")

ORIENTABLE = ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"]


def date_of(data):
    return read_embedded(io.BytesIO(data)).taken_at


@pytest.mark.parametrize(
    ("kind", "media_type"),
    [
        ("JPEG", "image/jpeg"),
        ("PNG", "image/png"),
        ("WEBP", "image/webp"),
        ("GIF", "image/gif"),
        ("AVIF", "image/avif"),
        ("HEIF", "image/heif"),
        ("TIFF", "image/tiff"),
        ("BMP", "image/bmp"),
        ("JPEG2000", "image/jp2"),
        ("PPM", "image/x-portable-anymap"),
    ],
)
def test_a_format_is_known_by_its_content(kind, media_type, tmp_path):
    path = tmp_path / "misnamed.txt"
    path.write_bytes(saved(SCENE, kind))
    assert_shows(path)
    assert decode(path).media_type == media_type
    assert_shows(saved(GREY, kind), GREY)


@pytest.mark.parametrize("kind", ["EPS", "PDF", "ICO", "TGA"])
def test_other_formats_are_never_opened(kind):
    with pytest.raises(InputError, match="not a picture in a supported format"):
        decode(saved(SCENE, kind))


@pytest.mark.parametrize("kind", ORIENTABLE)
@pytest.mark.parametrize("orientation", STORED)
def test_orientation_is_applied_once_and_crops_follow_it(kind, orientation):
    data = saved(SCENE.transpose(STORED[orientation]), kind, exif=exif(orientation))
    assert_shows(data)
    corner = crop(data, (0.625, 0.125, 0.875, 0.375), min_side=224)
    assert difference(corner, SCENE.crop((60, 8, 84, 24))) < 4


def test_orientation_in_a_compressed_tiff():
    turned = SCENE.transpose(STORED[6])
    assert_shows(saved(turned, "TIFF", compression="tiff_lzw", tiffinfo={274: 6}))


@pytest.mark.parametrize("orientation", [0, 9, 65535])
def test_an_impossible_orientation_is_none(orientation):
    assert_shows(saved(SCENE, "JPEG", exif=exif(orientation)))


@pytest.mark.parametrize("kind", ORIENTABLE)
def test_the_date_taken(kind):
    dated = saved(SCENE, kind, exif=exif(taken="2019:07:04 18:30:05"))
    assert date_of(dated) == datetime(2019, 7, 4, 18, 30, 5)
    assert date_of(saved(SCENE, kind, exif=exif(taken="0000:00:00 00:00:00"))) is None


def test_the_date_taken_from_xmp():
    packet = xmp(photoshop_DateCreated="2021-02-03T04:05:06+01:00")
    assert date_of(saved(SCENE, "JPEG", xmp=packet)) == datetime(2021, 2, 3, 4, 5, 6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF"])
def test_broken_exif_never_fails_a_picture(kind):
    data = saved(SCENE, kind, exif=exif(taken="2019:07:04 18:30:05"))
    block = data[data.index(b"MM\0*") : data.index(b"18:30:05") + 9]
    for start in range(0, len(block) - 4, 3):
        broken = block[:start] + b"\xff" * 4 + block[start + 4 :]
        if kind == "PNG":
            assert_shows(data.replace(png_chunk(b"eXIf", block), png_chunk(b"eXIf", broken)))
        else:
            assert_shows(data.replace(block, broken))


@pytest.mark.parametrize("directory", [34665, 34853, 40965])
def test_a_tiff_whose_exif_points_nowhere(directory):
    data = saved(SCENE, "TIFF", tiffinfo={65000: 10**9})
    assert_shows(data.replace(struct.pack("<H", 65000), struct.pack("<H", directory), 1))


LINEAR_GREY = icc_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": b"curv" + bytes(8)})


@pytest.mark.parametrize("kind", ORIENTABLE)
def test_an_rgb_profile_is_applied(kind):
    assert_shows(saved(SWAPPED, kind, icc_profile=RED_IS_BLUE))
    assert_shows(saved(SCENE, kind, icc_profile=SRGB))


@pytest.mark.parametrize("mode", ["P", "RGBA"])
def test_a_profile_is_applied_to_a_palette_and_beside_alpha(mode):
    image = SWAPPED.quantize() if mode == "P" else SWAPPED.convert(mode)
    assert_shows(saved(image, "PNG", icc_profile=RED_IS_BLUE))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_grey_profile_is_applied(kind):
    linear = GREY.point(lambda level: round(255 * ((level / 255 + 0.055) / 1.055) ** 2.4))
    assert_shows(saved(linear, kind, icc_profile=LINEAR_GREY), GREY)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_with_and_without_a_profile(kind):
    assert_shows(saved(SCENE.convert("CMYK"), kind))
    # A press whose every ink is black, so that pure cyan prints black and not cyan.
    corners = itertools.product((0, 1), repeat=4)
    grid = b"".join(bytes((0 if any(inks) else 255, 128, 128)) for inks in corners)
    identity = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() * 65536))
    ramp = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + grid + ramp * 3
    profile = icc_profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table})
    cyan = Image.new("CMYK", (16, 16), (255, 0, 0, 0))
    assert_shows(saved(cyan, kind, icc_profile=profile), Image.new("RGB", (16, 16)))


@pytest.mark.parametrize("profile", [b"nonsense", SRGB[:200]], ids=["nonsense", "cut"])
def test_a_broken_profile_is_ignored_with_a_warning(profile):
    picture = decode(saved(SCENE, "JPEG", icc_profile=profile))
    assert difference(picture.image, SCENE) < 4
    assert "colour profile" in picture.warning


def test_a_profile_left_over_from_another_mode_is_ignored():
    assert_shows(saved(GREY, "JPEG", icc_profile=RED_IS_BLUE), GREY)


def test_lab_and_bilevel_tiffs():
    assert_shows(saved(SCENE.convert("LAB"), "TIFF"))
    bilevel = GREY.convert("1")
    assert_shows(saved(bilevel, "TIFF", compression="group4"), bilevel)


@pytest.mark.parametrize("image", [GREY, SCENE], ids=["grey", "colour"])
@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_sixteen_bit_words_of_any_depth(image, white):
    samples = np.round(np.asarray(image) / 255 * white).astype(np.uint16)
    assert_shows(png_16_bit(samples), image, within=1)
    for order in "<>":
        assert_shows(tiff(samples, byteorder=order), image, within=1)


@pytest.mark.parametrize("image", [GREY, SCENE], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("dtype", "white"),
    [("f4", 1), ("f4", 255), ("f4", 65535), ("f8", 1), ("u4", 2**32 - 1), ("i4", 2**31 - 1)],
)
def test_wide_integers_and_floats(image, dtype, white):
    assert_shows(tiff((np.asarray(image) / 255 * white).astype(dtype)), image, within=1)


@pytest.mark.parametrize(("dtype", "bits"), [("u2", 12), ("f4", 0)])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_deep_colour_is_turned_upright_once(dtype, bits, compression):
    samples = np.asarray(SCENE.transpose(STORED[6])) / 255 * max(1, 2**bits - 1)
    assert_shows(tiff(samples.astype(dtype), compression=compression, extratags=[(274, "H", 1, 6)]))


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 4095), ("f2", 1), ("f4", 1)])
def test_a_tiff_that_stores_one_band_after_another(dtype, white):
    planes = (np.asarray(SCENE).transpose(2, 0, 1) / 255 * white).astype(dtype)
    assert_shows(tiff(planes, planarconfig="separate"))


@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("bands", [2, 3, 4])
def test_every_layout_of_deep_samples_gives_the_same_picture(dtype, bands):
    # An odd size, so that tiles overhang; and noise, so that a sample out of place shows.
    levels = np.random.default_rng(0).integers(0, 256, (21, 37, bands), np.uint8)
    levels[0, 0] = 255
    expected = np.asarray(decode(saved(Image.fromarray(levels), "PNG")).image)
    samples = (levels / 255 if dtype[0] == "f" else (levels * (4095 / 255)).round()).astype(dtype)
    colours = {"photometric": "rgb" if bands > 2 else "minisblack"}
    colours["extrasamples"] = None if bands == 3 else ["unassalpha"]
    packings = [{}, {"compression": "zlib", "predictor": dtype[0] != "f"}]
    cuts = [{"rowsperstrip": 8}, {"tile": (16, 16)}]
    for packing, cut, order in itertools.product(packings, cuts, "<>"):
        options = {**colours, **packing, **cut, "byteorder": order}
        for data in (
            tiff(samples, planarconfig="contig", **options),
            tiff(np.moveaxis(samples, 2, 0), planarconfig="separate", **options),
        ):
            assert np.array_equal(decode(data).image, expected), options
    if dtype == "u2":
        assert np.array_equal(decode(png_16_bit(samples)).image, expected)


# LogLuv's writer and reader assume different whites.
@pytest.mark.parametrize(
    ("name", "within"), [("float-lzw-predictor", 0.1), ("packed-12-bit", 0.1), ("log-luv", 12)]
)
def test_tiffs_that_only_other_programs_write(name, within):
    assert_shows(Path(__file__).with_name("tiffs") / f"{name}.tif", SCENE.reduce(8), within)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_log_luv_tiff_is_turned_once(orientation):
    data = (Path(__file__).with_name("tiffs") / "log-luv.tif").read_bytes()
    at = tifffile.TiffFile(io.BytesIO(data)).pages.first.tags["PlanarConfiguration"].offset
    turned = data[:at] + struct.pack("<HHII", 274, 3, 1, orientation) + data[at + 12 :]
    assert decode(turned).image == upright(decode(data).image, orientation)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize(
    ("photometric", "extras"),
    [
        ("rgb", []),
        ("rgb", ["unassalpha"]),
        ("rgb", ["assocalpha"]),
        ("rgb", ["unspecified"]),
        ("rgb", ["unassalpha", "unspecified"]),
        ("minisblack", ["unassalpha"]),
        ("minisblack", ["assocalpha"]),
        ("separated", []),
    ],
    ids=str,
)
@pytest.mark.parametrize("brightest", [255, 40])
def test_planes_give_the_picture_that_pixels_would(dtype, photometric, extras, brightest):
    mode = {"rgb": "RGB", "minisblack": "L", "separated": "CMYK"}[photometric]
    rng = np.random.default_rng(0)
    colours = rng.integers(0, brightest, (len(mode), 21, 37), np.uint8)
    more = rng.integers(128, 256, (len(extras), 21, 37), np.uint8)
    alpha = [*more[:1]] if "alpha" in str(extras) else []
    image = Image.merge(mode + "A" * len(alpha), [*map(Image.fromarray, [*colours, *alpha])])
    expected = decode(saved(image, "TIFF")).image
    if extras == ["assocalpha"]:
        colours = colours * (more / 255)
    planes = np.rint(np.vstack([colours, more]) * (np.iinfo(dtype).max / 255)).astype(dtype)
    packings = [{}, {"compression": "lzw", "predictor": True}, {"compression": "packbits"}]
    cuts = [{"rowsperstrip": 8}, {"tile": (16, 16)}]
    for packing, cut, order in itertools.product(packings, cuts, "<>"):
        options = {"photometric": photometric, "extrasamples": extras, "byteorder": order}
        data = tiff(planes, planarconfig="separate", **options, **packing, **cut)
        assert_shows(data, expected, within=1)


@pytest.mark.parametrize("compression", ["jpeg", "zstd", "lzma"])
@pytest.mark.parametrize("tile", [None, (32, 32)])
def test_planes_in_other_compressions(compression, tile):
    planes = np.asarray(SCENE).transpose(2, 0, 1)
    assert_shows(tiff(planes, planarconfig="separate", compression=compression, tile=tile))


def test_grey_and_alpha_in_two_planes():
    planes = np.asarray(drawing((0, 0, 0)).convert("LA")).transpose(2, 0, 1)
    options = {"photometric": "minisblack", "extrasamples": ["unassalpha"]}
    assert_visible(tiff(planes, planarconfig="separate", compression="zlib", **options))


@pytest.mark.parametrize("image", [GREY, SCENE], ids=["grey", "colour"])
@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1), ("i4", 2**31 - 1)])
def test_compressed_big_endian_samples(image, dtype, white):
    samples = (np.asarray(image) / 255 * white).astype(dtype)
    assert_shows(tiff(samples, byteorder=">", compression="zlib"), image)


def test_a_photoshop_file_and_a_png_with_its_long_history():
    header = b"8BPS\0\1" + bytes(6) + struct.pack(">HIIHH", 3, 64, 96, 8, 3) + bytes(14)
    assert_shows(header + np.asarray(SCENE).transpose(2, 0, 1).tobytes())
    history = png_chunk(b"zTXt", b"history\0\0" + zlib.compress(b"x" * 5_000_000))
    assert_shows(png_16_bit(np.asarray(GREY, "u2") * 257, history), GREY)


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_measurements_are_stretched_to_their_own_range(dtype):
    heights = (np.asarray(GREY, float) * 10 - 1500).astype(dtype)
    if dtype == "f4":
        heights[0, :3] = np.nan, -3e38, np.inf
    assert_shows(tiff(heights), ImageOps.autocontrast(GREY), within=1)


def test_sixteen_bits_where_white_is_zero():
    samples = 65535 - np.asarray(GREY, np.uint16) * 257
    for order in "<>":
        assert_shows(tiff(samples, photometric="miniswhite", byteorder=order), GREY, within=1)


def test_ten_bit_heif():
    samples = np.asarray(SCENE, np.uint16) * 257
    file = io.BytesIO()
    pillow_heif.from_bytes("RGB;16", SCENE.size, samples.tobytes()).save(file, quality=90)
    assert pillow_heif.open_heif(file).info["bit_depth"] == 10
    assert_shows(file.getvalue())


def assert_visible(data, bars=1):
    pixels = np.asarray(decode(data).image, int)
    for number in range(bars):
        assert np.abs(pixels[32, 28 + 40 * number] - pixels[2, 2]).max() > 100


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF", "TIFF", "HEIF", "AVIF", "JPEG2000"])
@pytest.mark.parametrize("ink", [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 250, 215)])
def test_any_ink_on_a_clear_ground_is_visible(kind, ink):
    assert_visible(saved(drawing(ink), kind))


def test_black_and_white_inks_together_are_both_visible():
    assert_visible(saved(drawing((0, 0, 0), (255, 255, 255)), "PNG"), bars=2)


def test_a_cut_out_with_a_white_middle_stays_on_white():
    image = drawing((0, 0, 0))
    ImageDraw.Draw(image).rectangle((19, 19, 37, 45), "white")
    assert decode(saved(image, "PNG")).image.getpixel((2, 2)) == (255, 255, 255)


def test_every_way_a_png_can_be_clear():
    image = drawing((0, 0, 0))
    ink = np.asarray(image.getchannel("A")) // 255
    assert_visible(saved(image.convert("LA"), "PNG"))
    assert_visible(saved(image.quantize(), "PNG"))
    assert_visible(saved(Image.fromarray(ink), "PNG", transparency=0))
    assert_visible(saved(Image.fromarray(ink).convert("RGB"), "PNG", transparency=(0, 0, 0)))
    deep = 65535 - ink.astype(np.uint16)
    assert_visible(png_16_bit(deep, png_chunk(b"tRNS", b"\xff" * 2)))
    assert_visible(png_16_bit(np.dstack([deep] * 3), png_chunk(b"tRNS", b"\xff" * 6)))
    assert_visible(png_16_bit(np.dstack([deep * 0, ink.astype(np.uint16) * 65535])))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("blank", ["black", "white", (0, 0, 0, 0)], ids=str)
def test_a_blank_first_frame_is_passed_over(kind, blank):
    first = Image.new("RGBA", SCENE.size, blank)
    rest = [SCENE.convert("RGBA"), ImageOps.mirror(SCENE).convert("RGBA")]
    assert_shows(saved(first, kind, save_all=True, append_images=rest))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_a_fade_in_is_waited_for(kind):
    fade = [Image.blend(Image.new("RGB", SCENE.size), SCENE, step / 4) for step in range(5)]
    assert_shows(saved(fade[0], kind, save_all=True, append_images=fade[1:]))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "HEIF"])
def test_otherwise_the_first_frame_stands_for_the_file(kind):
    assert_shows(saved(SCENE, kind, save_all=True, append_images=[ImageOps.mirror(SCENE)]))


def test_a_heif_shows_its_primary_image():
    assert_shows(saved(GREY, "HEIF", save_all=True, append_images=[SCENE], primary_index=1))


def test_a_tiff_shows_its_page_and_not_a_preview_before_it():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.asarray(SCENE.reduce(4)), subfiletype=1)
        writer.write(np.asarray(SCENE))
    assert_shows(file.getvalue())


def test_a_video_after_a_jpeg_is_no_damage():
    assert_shows(saved(SCENE, "JPEG") + b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 20)


@pytest.mark.parametrize("orientation", [1, 6])
def test_camera_raw_is_developed(orientation):
    assert_shows(dng(orientation), within=20)
    picture = decode(dng(orientation), min_side=32)
    assert (picture.image.size, picture.width, picture.height) == ((48, 32), 96, 64)
    assert date_of(dng(orientation)) == datetime(2019, 7, 4, 18, 30, 5)


def test_a_raw_file_s_preview_is_used_only_when_large_enough():
    data = dng(6, preview=SWAPPED.reduce(2).transpose(STORED[6]))
    assert difference(decode(data, min_side=32).image, SWAPPED.reduce(2)) < 8
    assert difference(decode(data, min_side=64).image, SCENE) < 20


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("min_side", [50, 224, 384, 700, 5000])
def test_a_reduced_picture_keeps_min_side_and_its_full_size_on_record(kind, min_side):
    large = SCENE.resize((1537, 1025), Image.Resampling.NEAREST)
    picture = decode(saved(large, kind), min_side=min_side)
    assert min(min_side, 1025) <= picture.image.height < 2 * min_side
    assert (picture.width, picture.height) == large.size
    assert difference(picture.image, large.resize(picture.image.size)) < 5


def test_a_small_crop_keeps_its_detail():
    data = saved(SCENE.resize((1536, 1024)), "JPEG")
    assert crop(data, (0.25, 0.25, 0.5, 0.5), min_side=224).size == (384, 256)
    assert crop(data, (1 - 1e-9, 0, 1, 1e-300), min_side=224).size == (1, 1)


@pytest.mark.parametrize("box", [(0.5, 0, 0.5, 1), (0, 0, 1.1, 1), (0, float("nan"), 1, 1)])
def test_a_crop_outside_the_picture_is_refused(box):
    with pytest.raises(InputError, match="a crop is"):
        crop(saved(SCENE, "PNG"), box, min_side=224)


@pytest.mark.parametrize(
    ("size", "expected"), [((960, 640), (384, 256)), ((9000, 3), (384, 1)), ((1, 1), (1, 1))]
)
def test_a_thumbnail_shows_the_whole_picture_and_carries_nothing_else(size, expected):
    tags = {"exif": exif(taken="2019:07:04 18:30:05"), "comment": b"home", "xmp": b"<gps/>"}
    picture = decode(saved(SCENE.resize(size), "JPEG", icc_profile=SRGB, **tags))
    small = Image.open(io.BytesIO(thumbnail(picture.image)))
    assert small.size == expected
    assert [marker for marker, _ in small.applist] == ["APP0"]
