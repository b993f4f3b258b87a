"""The URL says where you are, and Back returns there."""

import re

import pytest
from playwright.sync_api import expect

from tests.app.processes import Server
from tests.page.driving import (
    SESSION_URL,
    add_noise,
    ask,
    button,
    examples,
    first_in_view,
    import_codes,
    open_session,
    press,
    scroll_to,
    sheet,
    tile,
    tiles,
)


@pytest.fixture(scope="module")
def thousands(tmp_path_factory):
    with Server(import_codes(tmp_path_factory.mktemp("codes"), 2000)) as server:
        yield server


@pytest.mark.parametrize("device", ["page", "phone"])
def test_a_picture_has_a_url_and_back_closes_it(device, request, open_tab, server):
    page = request.getfixturevalue(device)
    ids = add_noise(server, 5)
    session = open_session(page, server, positives=[ids[0]])
    viewer = page.locator("#viewer")
    tiles(page).first.locator(".open").click()
    for _ in range(2):
        before = page.url
        press(viewer, "Next")
        expect(page).not_to_have_url(before)
    third = tiles(page).nth(2)
    expect(page).to_have_url(f"{server.url}/{session}?picture={third.get_attribute('data-id')}")
    name, link = third.locator(".name").text_content(), page.url

    page.go_back()
    expect(viewer).to_be_hidden()
    expect(page).to_have_url(f"{server.url}/{session}")
    page.go_forward()
    page.reload()
    expect(page.get_by_role("dialog", name=name)).to_be_visible()
    press(viewer, "Close")
    expect(page).to_have_url(f"{server.url}/{session}")

    other = open_tab()
    other.goto(link)
    press(other.get_by_role("dialog", name=name), "Close")
    expect(other).to_have_url(f"{server.url}/{session}")


def test_links_that_lead_nowhere_say_so(page, server):
    add_noise(server, 1)
    page.goto(f"{server.url}/?picture=999999")
    expect(page.locator("#viewer")).to_contain_text("no longer in the library")
    for broken in ('{"tags":["a', '{"tags":"a"}'):
        page.goto(f"{server.url}/?filter={broken}")
        expect(page.locator("#blank")).to_contain_text("incomplete")


def test_the_place_survives_reload_resize_and_back_after_deletions(page, thousands):
    page.goto(thousands.url)
    expect(tiles(page).first).to_be_visible()
    first = scroll_to(page, 0.6)
    assert 700 < first < 900
    page.reload()
    assert first_in_view(page) == first

    for width in (500, 1500, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            """([id, width]) => {
                const box = (selector) => document.querySelector(selector)?.getBoundingClientRect();
                const edges = [...document.querySelectorAll("#grid .tile")].map(
                    (tile) => tile.getBoundingClientRect().right);
                const tile = box(`#grid [data-id="${id}"]`);
                return innerWidth === width && Math.abs(Math.max(...edges) - box("#grid").right) < 3
                    && Math.abs(tile?.top - box("#toolbar").bottom) < tile?.height + 10;
            }""",
            arg=[first, width],
        )
    assert first_in_view(page) == first

    press(tile(page, first - 14), "Find similar")
    expect(page).to_have_url(SESSION_URL)
    ask(thousands, "POST", "images/delete", ids=list(range(1900, 1960)))
    page.go_back()
    expect(page.locator("#summary")).to_contain_text("1,940 pictures")
    assert first_in_view(page) == first


def test_the_place_in_a_ranking_survives_a_reload_and_a_mark(page, thousands):
    open_session(page, thousands, positives=[1, 2, 3])
    first = scroll_to(page, 0.5)
    position = tile(page, first).get_attribute("aria-posinset")
    page.reload()
    assert first_in_view(page) == first
    expect(page.locator("#summary")).to_be_in_viewport()
    expect(button(page, "Save as concept")).to_be_in_viewport()

    press(page.locator(f'#grid [aria-posinset="{int(position) + 8}"]'), "Wrong")
    expect(examples(page, "Wrong")).to_have_count(1)
    assert (
        abs(int(tile(page, first_in_view(page)).get_attribute("aria-posinset")) - int(position)) < 8
    )


def test_the_large_view_steps_past_what_was_loaded_and_leaves_the_grid_there(page, thousands):
    page.goto(thousands.url)
    expect(tiles(page).first).to_be_visible()
    for key in ("Home", *["ArrowDown"] * 11, "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("picture="))
    # Six columns, and a hundred pictures in the first page.
    for _ in range(66, 103):
        before = page.url
        expect(button(page, "Next")).to_be_visible()
        page.keyboard.press("ArrowRight")
        expect(page).not_to_have_url(before)
    last = tile(page, page.url.rpartition("=")[2])
    page.go_back()
    expect(last).to_have_attribute("aria-posinset", "104")
    expect(last.locator(".open")).to_be_focused()
    expect(last).to_be_in_viewport()


def test_every_search_can_be_reached(page, server):
    ids = add_noise(server, 3)
    taught = ask(server, "POST", "sessions", positives=ids[:1], negatives=ids[1:2])
    for _ in range(11):
        ask(server, "POST", "sessions", positives=ids[2:])
    page.goto(server.url)
    page.get_by_role("link", name="All searches").click()
    rows = page.get_by_role("list", name="Searches").get_by_role("listitem")
    expect(rows).to_have_count(12)
    press(rows.first, "Delete search")
    press(sheet(page), "Delete")
    expect(rows).to_have_count(11)
    page.reload()
    rows.get_by_role("link").filter(has_text="2 marks").click()
    expect(page).to_have_url(f"{server.url}/sessions/{taught['id']}")
    expect(examples(page, "Wrong")).to_have_count(1)
