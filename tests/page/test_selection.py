"""The page acts only on what is on screen, and Undo only on what was done there."""

from playwright.sync_api import expect

from tests.app.processes import wait_until
from tests.page.driving import (
    add_noise,
    add_photos,
    ask,
    button,
    examples,
    expect_message,
    open_session,
    press,
    save_concept,
    select,
    sheet,
    shown_ids,
    stop_following,
    tile,
    tiles,
)
from tests.page.test_overviews import add_pairs


def selection(page):
    return page.get_by_role("toolbar", name="Selection")


def test_what_leaves_the_filter_leaves_the_selection(page, routing, server):
    ids = add_noise(server, 130)
    ask(server, "POST", "tags", ids=ids, add=["junk"])
    page.goto(server.url + '/?filter={"tags":["junk"]}')
    expect(tiles(page).first).to_be_visible()
    page.keyboard.press("a")
    expect(selection(page)).to_contain_text("130 selected")
    # It is far below the rows that are loaded.
    ask(server, "POST", "tags", ids=ids[:1], remove=["junk"])
    expect(selection(page)).to_contain_text("129 selected")

    press(selection(page), "Delete")
    resume = stop_following(page, server)
    ask(server, "POST", "tags", ids=ids[1:2], remove=["junk"])
    with page.expect_response("**/images/delete"):
        press(page.get_by_role("dialog", name="Delete 129 pictures?"), "Delete")
    resume()
    expect_message(page, "Deleted 128 pictures. Left out 1 picture")
    assert ask(server, "GET", "images/ids")["ids"] == ids[:2]


def test_the_last_copy_does_not_stay_selected(page, server):
    (best, spare), (other_best, other_spare), _ = add_pairs(server, range(3))
    wait_until(lambda: len(ask(server, "GET", "duplicates")["items"]) == 3)
    page.goto(f"{server.url}/duplicates")
    bar = select(page, spare, other_spare)
    ask(server, "DELETE", f"images/{best}")
    expect(bar).to_contain_text("1 selected")
    press(bar, "Delete")
    ask(server, "DELETE", f"images/{other_best}")
    press(sheet(page), "Delete")
    expect(sheet(page).get_by_role("alert")).to_contain_text("nothing was changed")
    assert {spare, other_spare} <= set(ask(server, "GET", "images/ids")["ids"])


def test_what_leaves_a_search_leaves_the_selection(page, server):
    ids = add_noise(server, 8)
    ask(server, "POST", "tags", ids=ids, add=["june"])
    session = open_session(page, server, positives=ids[:1], filter={"tags": ["june"]})
    bar = select(page, *ids[1:5])
    ask(server, "POST", f"{session}/feedback", positives=ids[1:2], negatives=ids[2:3])
    expect(bar).to_contain_text("2 selected")
    ask(server, "POST", "tags", ids=ids[3:4], remove=["june"])
    expect(bar).to_contain_text("1 selected")
    assert ids[4] in shown_ids(page)


def wrong_marks(server, session):
    return [m["image_id"] for m in ask(server, "GET", session)["marks"] if not m["positive"]]


def test_undo_on_a_concepts_page_leaves_another_tabs_mark(page, server):
    cats = add_photos(server)["chelsea"]
    concept = save_concept(server, "cats", positives=cats)
    session = f"sessions/{concept['session_id']}"
    page.goto(f"{server.url}/concepts/{concept['id']}")
    press(tile(page, cats[0]), "Wrong")
    expect_message(page, "Saved “cats”")
    ask(server, "POST", f"{session}/feedback", negatives=cats[1:2])
    press(page, "Undo")
    expect(tile(page, cats[0])).to_be_visible()
    expect(button(page, "Undo")).to_have_attribute("aria-disabled", "true")
    assert wrong_marks(server, session) == cats[1:2]


def test_undo_in_a_search_never_takes_back_a_mark_that_is_not_shown(page, routing, server):
    ids = add_noise(server, 8)
    session = open_session(page, server, positives=ids[:1])
    press(tile(page, ids[1]), "Wrong")
    expect(examples(page, "Wrong")).to_have_count(1)
    ask(server, "POST", f"{session}/feedback", negatives=ids[2:3])
    press(page, "Undo")
    expect(tile(page, ids[1])).to_be_visible()
    assert wrong_marks(server, session) == ids[2:3]

    resume = stop_following(page, server)
    ask(server, "POST", f"{session}/feedback", negatives=ids[3:4])
    press(page, "Undo")
    expect_message(page, "changed elsewhere, so nothing was undone")
    resume()
    assert wrong_marks(server, session) == ids[2:4]
