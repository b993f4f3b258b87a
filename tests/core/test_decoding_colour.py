"""Colour described by numbers. The files are made from the standards' own formulas and matrices."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from core.decoding import crop, decode
from core.decoding.colour_spaces import ColourSpace
from core.decoding.colour_tags import colour_space
from core.decoding.formats import open_image
from tests.core.picture_files import (
    GREY,
    RED_IS_BLUE,
    SCENE,
    STORED,
    SWAPPED,
    assert_shows,
    difference,
    exif,
    icc_profile,
    linear,
    png_16_bit,
    png_chunk,
    saved,
    tiff,
)

# From sRGB's primaries, by ITU-R BT.2087 and SMPTE EG 432-1.
FROM_SRGB = {
    1: np.eye(3),
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}


def pq(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(light):
    shown = light * 203 / 1000
    scene = shown * (shown @ [0.2627, 0.6780, 0.0593])[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


CURVES = {
    4: lambda light: light ** (1 / 2.2),
    8: lambda light: light,
    13: lambda light: np.maximum(0, 1.055 * light ** (1 / 2.4) - 0.055),
    16: pq,
    18: hlg,
}


def signal(primaries, transfer, light=None):
    light = linear(SCENE) if light is None else light
    return CURVES[transfer](light @ np.transpose(FROM_SRGB[primaries]))


def words(values, bits=16):
    return np.rint(values * (2**bits - 1)).astype(np.uint16 if bits > 8 else np.uint8)


def cicp(primaries, transfer, full_range=1):
    return png_chunk(b"cICP", bytes([primaries, transfer, 0, full_range]))


def png(values, primaries, transfer, bits=16):
    if bits == 16:
        return png_16_bit(words(values), cicp(primaries, transfer))
    return with_chunks(Image.fromarray(words(values, 8)), cicp(primaries, transfer))


def with_chunks(image, *chunks):
    data = saved(image, "PNG")
    return data[:33] + b"".join(chunks) + data[33:]


def avif(values, primaries, transfer, bits=10):
    options = {"primaries": primaries, "transfer": transfer, "matrix": 9, "speed": 10}
    return imagecodecs.avif_encode(words(values, bits), 95, bitspersample=bits, **options)


def heif(values, primaries, transfer, bits=10, **options):
    mode = "RGBA"[: values.shape[2]] + ";16" * (bits > 8)
    samples = words(values, 16 if bits > 8 else 8).tobytes()
    options |= {"color_primaries": primaries, "transfer_characteristics": transfer}
    pillow_heif.from_bytes(mode, values.shape[1::-1], samples).save(
        file := io.BytesIO(), quality=95, chroma=444, matrix_coefficients=9, **options
    )
    return file.getvalue()


@pytest.mark.parametrize("write", [png, avif, heif])
@pytest.mark.parametrize(
    ("primaries", "transfer"), [(9, 16), (12, 16), (9, 18), (12, 13), (9, 13), (9, 4), (1, 8)]
)
def test_wide_and_hdr_colour_comes_back_as_the_scene(write, primaries, transfer):
    # Pillow gives an AVIF in 8 bits.
    within = 3.5 if write is avif else 1
    assert_shows(write(signal(primaries, transfer), primaries, transfer), within=within)


@pytest.mark.parametrize(("write", "bits"), [(png, 8), (avif, 8), (avif, 12), (heif, 8)])
def test_other_depths(write, bits):
    assert_shows(write(signal(9, 16), 9, 16, bits), within=3.5)


@pytest.mark.parametrize("write", [png, avif, heif])
def test_hdr_keeps_its_alpha(write):
    alpha = np.ones((64, 96))
    alpha[:, :8] = 0
    image = decode(write(np.dstack([signal(9, 16), alpha]), 9, 16), min_side=32).image
    expected = SCENE.copy()
    expected.paste("white", (0, 0, 8, 64))
    assert difference(image, expected.reduce(2)) < 3.5


def test_an_hdr_animation_passes_over_its_blank_first_frame():
    frames = np.stack([np.zeros((64, 96, 3)), signal(9, 16), signal(9, 16)[::-1]])
    assert_shows(avif(frames, 9, 16), within=3.5)


def test_hdr_is_turned_upright_once():
    turned = signal(9, 16, linear(SCENE.transpose(STORED[6])))
    assert_shows(heif(turned, 9, 16, exif=exif(6)), within=1)
    data = saved(Image.fromarray(words(turned, 8)), "AVIF", exif=exif(6), quality=95)
    assert_shows(data.replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0\x10"))


def test_highlights_keep_their_order_and_hue_and_leave_the_shadows_alone():
    strengths = [0.05, 0.18, 0.5, 1, 2, 4, 8]
    light = np.multiply.outer([strengths] * 4, [1, 0.5, 0.25])
    data = png(signal(9, 16, light), 9, 16)
    shown = linear(decode(data).image)[0]
    assert shown[:3] == pytest.approx(light[0, :3], abs=0.005)
    assert (np.diff(shown[:, 0]) > 0).all()
    assert shown[:, 1] / shown[:, 0] == pytest.approx(0.5, abs=0.02)
    # A crop is mapped as the whole picture is.
    assert np.array_equal(linear(crop(data, (0, 0, 4 / 7, 1), min_side=None))[0], shown[:4])


def test_a_reduced_hdr_picture_keeps_its_full_size_on_record():
    picture = decode(heif(signal(9, 16), 9, 16), min_side=16)
    assert (picture.width, picture.height) == SCENE.size
    assert difference(picture.image, SCENE.reduce(4)) < 1


def box(kind, *parts):
    return struct.pack(">I4s", 8 + len(b"".join(parts)), kind) + b"".join(parts)


@pytest.mark.parametrize(("primary", "primaries"), [(1, 12), (2, 9), (3, 9)])
def test_the_primary_image_or_its_tile_gives_the_colour(primary, primaries):
    colours = [box(b"colr", b"nclx", struct.pack(">HHHB", code, 13, 1, 0)) for code in (12, 9)]
    links = box(b"ipma", struct.pack(">II", 0, 2), struct.pack(">HBBHBB", 1, 1, 1, 2, 1, 0x82))
    grid = box(b"iref", bytes(4), box(b"dimg", struct.pack(">HHH", 3, 1, 2)))
    first = box(b"pitm", struct.pack(">IH", 0, primary))
    meta = box(b"meta", bytes(4), first, grid, box(b"iprp", box(b"ipco", *colours), links))
    assert colour_space(open_image(saved(SCENE, "AVIF")), meta) == ColourSpace.of(primaries, 13)


def test_a_profile_s_own_word_that_it_is_hdr():
    profile = icc_profile(b"mntr", b"RGB ", b"XYZ ", {b"cicp": b"cicp\0\0\0\0\x09\x10\0\1"})
    assert_shows(png_16_bit(words(signal(9, 16)), iccp(profile)), within=1)


def gama(value):
    return png_chunk(b"gAMA", struct.pack(">I", round(value * 100_000)))


def chrm(*points):
    return png_chunk(b"cHRM", struct.pack(">8I", *(round(each * 100_000) for each in points)))


def iccp(profile):
    return png_chunk(b"iCCP", b"name\0\0" + zlib.compress(profile))


SRGB_POINTS = chrm(0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
SWAPPED_POINTS = chrm(0.3127, 0.329, 0.15, 0.06, 0.3, 0.6, 0.64, 0.33)
SRGB_CHUNK = png_chunk(b"sRGB", b"\0")


@pytest.mark.parametrize("image", [GREY, SCENE], ids=["grey", "colour"])
@pytest.mark.parametrize("gamma", [1, 1 / 1.8, 0.35])
def test_png_gamma(image, gamma):
    values = linear(image) ** gamma
    assert_shows(png_16_bit(words(values), gama(gamma)), image, within=0.1)
    eight_bits = Image.fromarray(words(values, 8))
    assert_shows(with_chunks(eight_bits, gama(gamma)), image, within=1)
    assert_shows(with_chunks(eight_bits.quantize(), gama(gamma)), image, within=1)


def test_png_chromaticities_and_their_white():
    assert_shows(with_chunks(SWAPPED, SWAPPED_POINTS), within=0.1)
    # ProPhoto, whose white is D50, by Bradford's adaptation.
    matrix = [[0.5293, 0.3301, 0.1406], [0.0984, 0.8735, 0.0282], [0.0169, 0.1177, 0.8655]]
    points = chrm(0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001)
    values = (linear(SCENE) @ np.transpose(matrix)) ** (1 / 1.8)
    assert_shows(png_16_bit(words(values), gama(1 / 1.8) + points), within=0.5)


def test_png_precedence():
    below = [SWAPPED_POINTS, gama(1)]
    assert_shows(with_chunks(SCENE, *below, SRGB_CHUNK, iccp(RED_IS_BLUE), cicp(1, 13)), within=0.1)
    assert_shows(with_chunks(SWAPPED, *below, SRGB_CHUNK, iccp(RED_IS_BLUE)), within=1)
    assert_shows(with_chunks(SCENE, *below, SRGB_CHUNK), within=0.1)


def test_png_in_video_s_narrow_range():
    values = (16 + 219 * np.asarray(SCENE, float) / 255) / 255
    assert_shows(png_16_bit(words(values), cicp(1, 13, full_range=0)), within=0.1)


@pytest.mark.parametrize(
    "chunks",
    [gama(0.45455) + SRGB_POINTS, gama(0), gama(20_000), chrm(*[0] * 8), chrm(*[0.3] * 8)],
    ids=["sRGB by numbers", "zero", "absurd", "no points", "one point"],
)
def test_a_png_that_means_srgb_or_nothing_keeps_every_pixel(chunks):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))
    assert np.array_equal(decode(with_chunks(noise, chunks)).image, noise)


@pytest.mark.parametrize("image", [GREY, SCENE], ids=["grey", "colour"])
@pytest.mark.parametrize("share", [0.25, 0.2, 0.1, 0.05, 0.01])
def test_a_dark_deep_picture_stays_dark(image, share):
    values = np.asarray(image) / 255 * share
    files = [png_16_bit(words(values))]
    height, width = values.shape[:2]
    header = b"P%d %d %d 65535\n" % (3 + values.ndim, width, height)
    files.append(header + words(values).astype(">u2").tobytes())
    if image is SCENE:
        files += [tiff(np.moveaxis(words(values), 2, 0), planarconfig="separate")]
    if image is SCENE or share > 1 / 16:
        files += [tiff(words(values)), tiff(values.astype("f4"))]
    for data in files:
        assert_shows(data, Image.fromarray(words(values, 8)), within=1)


def test_an_instrument_s_dim_twelve_bits_are_not_black_unless_a_profile_says_so():
    samples = words(np.asarray(GREY) / 255 / 2, 12)
    assert_shows(tiff(samples), GREY.point(lambda level: level // 2), within=1)
    dark = GREY.point(lambda level: level // 32)
    assert_shows(tiff(samples, iccprofile=RED_IS_BLUE), dark, within=1)
