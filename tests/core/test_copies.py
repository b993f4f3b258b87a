"""The rule for copies: what it joins, and what it keeps apart."""

from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from core.copies.pixels import Thumbnail
from core.copies.signature import LENGTH, NORM, views_of
from core.copies.table import SignatureTable
from core.decoding import thumbnail
from lab.evaluation.duplicates import Grouped
from lab.evaluation.edits import EDITS
from tests.core.lookalikes import notice, plain, product, screenshot

PHOTOS = [Image.fromarray(photo()).reduce(2) for photo in (data.astronaut, data.coffee)]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_joins_its_original_whichever_came_first(edit):
    first, second = PHOTOS
    assert Grouped([first, EDITS[edit](second), EDITS[edit](first), second]).groups == [
        [1, 3],
        [2, 4],
    ]


def test_a_picture_squeezed_whole_is_a_copy_and_a_small_part_of_it_is_not():
    photo = PHOTOS[1]
    assert Grouped([photo, photo.resize((128, 128)), photo.crop((0, 0, 150, 100))]).groups == [
        [1, 2]
    ]


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (screenshot, 3),
        (partial(screenshot, changed=5), 3),
        (partial(screenshot, size=(1920, 1080), points=14), 3),
        (notice, 4),
        (product, 8),
    ],
)
def test_lookalikes_stay_apart_while_their_copies_are_found(make, count):
    grouped = Grouped(map(make, range(count)))
    assert grouped.groups == []
    assert grouped.copies_of(EDITS["half the size"](make(1))) == [2]


def test_three_digits_tell_pages_apart():
    assert Grouped([notice(18), notice(24)]).groups == []  # 1666 and 1888.


def test_one_pattern_in_other_colours_is_another_picture():
    grey = PHOTOS[1].convert("L")
    dyed = [ImageOps.colorize(grey, "black", each) for each in ("#d08080", "#80b080", "#9090e0")]
    assert Grouped([*dyed, PHOTOS[1]]).groups == []


def test_blank_and_plain_pictures_stay_apart():
    blanks = [Image.new("RGB", (300, 200), colour) for colour in ("white", "#fefefe", "black")]
    assert Grouped([*blanks, *map(plain, range(9))]).groups == []


@pytest.mark.parametrize("place", range(3))
def test_a_small_copy_does_not_join_two_that_it_cannot_tell_apart(place):
    pages = [screenshot(seed, changed=5) for seed in (1, 2)]
    pages.insert(place, ImageOps.scale(pages[0], 0.06))
    assert all(len(group) < 3 for group in Grouped(pages).groups)


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 17), (16, 16)])
def test_odd_shapes_do_no_harm(size):
    pixels = np.random.default_rng(0).integers(256, size=(2, *size, 3), dtype=np.uint8)
    groups = Grouped(map(Image.fromarray, pixels[[0, 1, 0]])).groups
    assert groups in ([], [[1, 3]])


def test_the_table_keeps_its_signatures_as_it_grows():
    views = views_of(Thumbnail(thumbnail(PHOTOS[0])))
    others = np.random.default_rng(0).normal(0, NORM / LENGTH**0.5, (40_000, LENGTH))
    table = SignatureTable()
    table.add(np.array([7]), views.signatures[:1])
    for start in range(0, len(others), 10_000):
        table.add(np.arange(10_000) + start + 8, others[start : start + 10_000].astype(np.int8))
        assert [each.id for each in table.near(views)] == [7]


def test_signatures_are_as_stored_collections_have_them():
    signature = views_of(Thumbnail(thumbnail(PHOTOS[0]))).signatures[0]
    assert np.allclose(signature[::8], [41, 56, 12, 22, 13, 29, 6, 4, 5, -17], atol=2)
