"""A grid that is taller than a browser lets an element be."""

import pytest
from playwright.sync_api import expect

from tests.app.processes import Server
from tests.page.driving import (
    expect_message,
    first_in_view,
    import_codes,
    press,
    scroll_to,
    tile,
    tiles,
)

# In one column these stand 38 million pixels high, as a million would on a phone. Chromium's cap
# is 33.5 million.
COUNT = 200_000
ONE_COLUMN = {"width": 230, "height": 900}


@pytest.fixture
def large(browser, tmp_path):
    with Server(import_codes(tmp_path, COUNT)) as server:
        yield server


def test_the_scrollbar_reaches_everything_and_small_steps_skip_nothing(open_tab, large):
    page = open_tab(viewport=ONE_COLUMN)
    page.goto(large.url)
    expect(page.locator("#summary")).to_contain_text("200,000 pictures")
    middle = scroll_to(page, 0.5)
    assert middle == pytest.approx(COUNT / 2, rel=0.01)
    assert tiles(page).count() < 20

    marker = tile(page, middle - 2)
    before = marker.bounding_box()["y"]
    page.evaluate("scrollBy(0, 100), new Promise(requestAnimationFrame)")
    assert marker.bounding_box()["y"] == pytest.approx(before - 100, abs=1.5)
    first = first_in_view(page)
    page.reload()
    assert first_in_view(page) == first

    # Steps that are too small to count as jumps must still arrive at the very first picture.
    scroll_to(page, 0.025)
    page.evaluate(
        """async () => {
            while (scrollY > 0) {
                scrollBy(0, -2400);
                await new Promise(requestAnimationFrame);
            }
        }"""
    )
    assert first_in_view(page) == COUNT

    scroll_to(page, 1)
    expect(tile(page, 1)).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("Home")
    expect(tile(page, COUNT)).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("End")
    expect(tile(page, 1)).to_be_in_viewport(ratio=0.99)
    press(page, "Select all")
    expect_message(page, "At most 100,000 pictures can be selected")
