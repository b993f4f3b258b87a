"""Outlined matches, the user's own boxes, and searching for an object."""

import io
import re
import sqlite3
from contextlib import closing

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.app.pictures import SUBJECTS, picture
from tests.app.processes import Server, wait_until
from tests.core.video_files import scene
from tests.page.driving import (
    NARROW_PHONE,
    SESSION_URL,
    add,
    ask,
    button,
    drag_box,
    examples,
    expect_fit,
    expect_message,
    frozen,
    open_session,
    part_of,
    press,
    shown_ids,
    spot,
    stop_timers,
    tile,
    tiles,
    viewer,
    wait_for_polls,
)

FIRST, SECOND = [0.1, 0.2, 0.4, 0.6], [0.5, 0.3, 0.9, 0.8]
HOLD_MS = 350
# The picture's size, and where the cat lies in it: always where a centred square would miss it.
SCENES = {
    "wide": ((448, 224), (336, 60)),
    "tall": ((224, 448), (0, 336)),
    "strip": ((672, 168), (0, 30)),
}


def near(box):
    return pytest.approx(box, abs=0.015)


def with_a_cat(size, corner):
    image = scene("rocket", size).copy()
    image.paste(Image.open(io.BytesIO(picture("chelsea", side=112))), corner)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG")
    return encoded.getvalue()


@pytest.fixture
def server(region_server):
    return region_server


@pytest.fixture
def ids(server):
    files = {name: with_a_cat(*how) for name, how in SCENES.items()}
    files |= {subject: picture(subject) for subject in SUBJECTS}
    return dict(zip(files, add(server, files), strict=True))


def search_for_the_cat(page, server, ids):
    return open_session(page, server, crops=[{"id": ids["chelsea"], "box": [0.1, 0.1, 0.9, 0.9]}])


def open_large(page, image_id):
    tile(page, image_id).locator(".open").click()
    # A closed view keeps the last picture's hint.
    expect(viewer(page)).to_be_visible()
    expect(page.locator("#viewer-hint")).to_contain_text("an object")


def marks_on(server, session, image_id):
    marks = ask(server, "GET", session)["marks"]
    return [(mark["positive"], mark["box"]) for mark in marks if mark["image_id"] == image_id]


def expect_outlined(cell, box):
    outline = cell.locator(".box")
    if box == [0, 0, 1, 1]:
        expect(outline).to_have_count(0)
        return
    assert part_of(outline, cell.locator("img")) == near(box)
    assert all(-0.01 < edge < 1.01 for edge in part_of(outline, cell.locator(".open")))


def saved_box(page):
    return viewer(page).locator(".box.own:not(.unsaved)")


def test_matches_are_outlined_and_in_sight_whatever_the_shape(page, server, ids):
    session = search_for_the_cat(page, server, ids)
    round_ = ask(server, "GET", session)
    boxes = {result["id"]: result["box"] for result in round_["results"]}
    assert all(boxes[ids[name]] != [0, 0, 1, 1] for name in SCENES)
    for image_id, box in boxes.items():
        expect_outlined(tile(page, image_id), box)
    asked = round_["suggestions"][0]
    expect_outlined(page.locator(f'#suggestions [data-id="{asked["id"]}"]'), asked["box"])
    open_large(page, ids["tall"])
    large = part_of(viewer(page).locator(".box.match"), viewer(page).locator("img").last)
    assert large == near(boxes[ids["tall"]])

    # Too long for any square cut from the picture.
    own = [0.05, 0.1, 0.95, 0.5]
    drag_box(page, own)
    expect(saved_box(page)).to_be_visible()
    ask(server, "POST", f"{session}/feedback", positives=[ids["wide"]])
    concept = ask(server, "POST", "concepts", name="cats", session_id=round_["id"])["id"]
    [place] = ask(server, "GET", f"concepts/{concept}/positions?ids={ids['wide']}")["items"]
    for url in (f"{session}?show=matches", f"concepts/{concept}"):
        page.goto(f"{server.url}/{url}")
        expect(tile(page, ids["tall"]).locator(".box.own")).to_be_visible()
        expect_outlined(tile(page, ids["tall"]), own)
    expect_outlined(tile(page, ids["wide"]), place["box"])


def test_nothing_is_outlined_when_the_whole_picture_matched(page, server, ids):
    [twin] = add(server, {"twin.png": picture("coffee", format="PNG")})
    session = open_session(page, server, positives=[ids["coffee"]])
    best = ask(server, "GET", session)["results"][0]
    assert (best["id"], best["box"]) == (twin, [0, 0, 1, 1])
    expect_outlined(tile(page, twin), best["box"])
    open_large(page, twin)
    expect(viewer(page).locator(".box.match, .accept")).to_have_count(0)


def test_a_box_is_accepted_redrawn_undone_and_taken_back(page, server, ids):
    session, wide = search_for_the_cat(page, server, ids), ids["wide"]
    [box] = [each["box"] for each in ask(server, "GET", session)["results"] if each["id"] == wide]
    open_large(page, wide)
    press(page, "Accept box")
    expect(page.locator("#viewer-name")).not_to_have_text("wide")
    assert marks_on(server, session, wide) == [(True, box)]

    page.goto(f"{server.url}/{session}?picture={wide}")
    expect(saved_box(page)).to_be_visible()
    drag_box(page, SECOND, let_go=False)
    page.keyboard.press("Escape")
    page.mouse.up()
    drag_box(page, FIRST)
    expect(saved_box(page)).to_be_visible()
    assert marks_on(server, session, wide) == [(True, near(FIRST))]
    press(viewer(page), "Undo")
    wait_until(lambda: marks_on(server, session, wide) == [(True, box)])

    press(viewer(page), "Wrong")
    expect(button(viewer(page), "Wrong")).to_have_attribute("aria-pressed", "true")
    assert marks_on(server, session, wide) == [(False, None)]
    drag_box(page, SECOND)
    expect(saved_box(page)).to_be_visible()
    assert marks_on(server, session, wide) == [(True, near(SECOND))]
    press(viewer(page), "Right")
    expect(tile(page, wide)).to_be_attached()
    assert marks_on(server, session, wide) == []


@pytest.mark.usefixtures("routing")
def test_boxes_drawn_during_an_outage_replace_each_other_after_a_reload(page, server, ids):
    session, wide = search_for_the_cat(page, server, ids), ids["wide"]
    open_large(page, wide)
    page.route("**/feedback", lambda route: route.abort())
    drag_box(page, FIRST)
    drag_box(page, SECOND)
    expect(page.locator("#unsaved")).to_contain_text("2 marks not saved yet")
    page.reload()
    assert part_of(viewer(page).locator(".box.unsaved"), page.locator(".surface")) == near(SECOND)
    page.unroute("**/feedback")
    expect(saved_box(page)).to_be_visible()
    assert marks_on(server, session, wide) == [(True, near(SECOND))]

    with frozen(server):
        drag_box(page, FIRST)
        page.keyboard.press("n")
        expect(page.locator("#unsaved")).to_be_visible()
    expect(examples(page, "Wrong")).to_have_count(1)
    assert marks_on(server, session, wide) == [(False, None)]


def test_a_correction_on_a_concepts_page_takes_the_box_back(page, server, ids):
    crops = [{"id": ids[name], "box": SECOND} for name in ("chelsea", "wide")]
    session = ask(server, "POST", "sessions", crops=crops)["id"]
    concept = ask(server, "POST", "concepts", name="cats", session_id=session)["id"]
    page.goto(f"{server.url}/concepts/{concept}")
    press(tile(page, ids["wide"]), "Wrong")
    expect_message(page, "Saved “cats”")
    assert marks_on(server, f"sessions/{session}", ids["wide"]) == [(False, None)]


def test_clicking_an_object_searches_for_the_region_that_was_shown(page, server, ids):
    page.goto(server.url)
    # The second click lands on the large picture, and is not meant for it.
    tile(page, ids["coffee"]).dblclick(delay=150)
    expect(page.locator("#viewer-hint")).to_contain_text("Click an object to search for it")
    wait_for_polls(page, 1)
    assert ask(server, "GET", "sessions")["total"] == 0

    page.mouse.move(*spot(page, 0.55, 0.4))
    shown = part_of(viewer(page).locator(".box.pointing"), page.locator(".surface"))
    assert shown[0] < 0.55 < shown[2] and shown[1] < 0.4 < shown[3]
    with page.expect_request("**/sessions") as sent:
        page.mouse.click(*spot(page, 0.55, 0.4))
    [crop] = sent.value.post_data_json["crops"]
    assert (crop["id"], crop["box"]) == (ids["coffee"], near(shown))
    assert crop["box"] in ask(server, "GET", f"images/{crop['id']}/regions")["frames"][0]["boxes"]
    expect(examples(page, "Right")).to_have_count(1)
    page.go_back()
    expect(page).to_have_url(f"{server.url}/")

    # Between the regions too, a click has something to search for.
    open_large(page, ids["wide"])
    boxes = ask(server, "GET", f"images/{ids['wide']}/regions")["frames"][0]["boxes"]
    middles = [(x / 16, y / 16) for x in range(1, 16) for y in range(1, 16)]
    x, y = next(
        (x, y)
        for x, y in middles
        if not any(a - 0.01 < x < c + 0.01 and b - 0.01 < y < d + 0.01 for a, b, c, d in boxes)
    )
    page.mouse.move(*spot(page, x, y))
    shown = part_of(viewer(page).locator(".box.pointing"), page.locator(".surface"))
    assert shown[0] < x < shown[2] and shown[1] < y < shown[3]

    # Outside a search there is nothing to teach, so a drag only chooses a part.
    drag_box(page, FIRST)
    with page.expect_request("**/sessions") as sent:
        press(page, "Find this part")
    assert sent.value.post_data_json["crops"][0]["box"] == near(FIRST)
    expect(page).to_have_url(SESSION_URL)


def test_boxes_and_objects_by_keyboard(page, server, ids):
    session, tall = search_for_the_cat(page, server, ids), ids["tall"]
    [box] = [each["box"] for each in ask(server, "GET", session)["results"] if each["id"] == tall]
    open_large(page, tall)
    page.keyboard.press("b")
    expect(examples(page, "Right")).to_have_count(2)
    page.goto(f"{server.url}/{session}?picture={tall}")
    expect(saved_box(page)).to_be_visible()
    expect(page.get_by_role("link", name="Original")).to_be_visible()
    for key in ("c", "ArrowUp", "y"):
        page.keyboard.press(key)
    expect(viewer(page)).to_be_hidden()
    raised = [box[0], box[1] - 0.025, box[2], box[3] - 0.025]
    assert marks_on(server, session, tall) == [(True, pytest.approx(raised))]

    open_large(page, ids["wide"])
    with page.expect_request_finished(lambda request: request.url.endswith("/sessions")) as sent:
        for key in "oos":
            page.keyboard.press(key)
    regions = ask(server, "GET", f"images/{ids['wide']}/regions")["frames"][0]["boxes"]
    second = sorted(regions, key=lambda box: (box[1], box[0]))[1]
    assert sent.value.post_data_json["crops"][0]["box"] == second


def test_a_finger_swipes_draws_and_taps(open_tab, server, ids):
    page = open_tab(**NARROW_PHONE)
    page.clock.install()
    session = search_for_the_cat(page, server, ids)
    expect_fit(page.locator("#app"))
    first, second = shown_ids(page)[:2]
    touch = page.context.new_cdp_session(page)

    def finger(step, *points):
        places = [dict(zip("xy", spot(page, *point), strict=True)) for point in points]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{step}", "touchPoints": places})

    open_large(page, first)
    expect_fit(viewer(page))
    assert ask(server, "GET", "sessions")["total"] == 1
    # Or a finger that the machine is slow to move would be taken for one that rests.
    stop_timers(page)
    finger("Start", (0.9, 0.5))
    finger("Move", (0.1, 0.6))
    finger("End")
    expect(page).to_have_url(re.compile(f"picture={second}$"))
    expect(page.locator("#viewer-hint")).to_contain_text("Tap an object")

    box = [0.1, 0.2, 0.9, 0.9]
    finger("Start", box[:2])
    page.clock.run_for(HOLD_MS)
    expect(page.locator(".surface")).to_have_attribute("data-doing", "drawing")
    finger("Move", (0.15, 0.6))
    finger("Move", box[2:])
    finger("End")
    expect(saved_box(page)).to_be_visible()
    expect(page).to_have_url(re.compile(f"picture={second}$"))
    assert marks_on(server, session, first) == []
    assert marks_on(server, session, second) == [(True, near(box))]
    assert ask(server, "GET", "sessions")["total"] == 1

    page.touchscreen.tap(*spot(page, 0.5, 0.5))
    expect(page).to_have_title("Pictures like these · likethese")
    expect(viewer(page)).to_be_hidden()
    assert ask(server, "GET", "sessions")["total"] == 2


def test_the_grid_keeps_still_while_pictures_gain_their_regions(page, tmp_path):
    data = tmp_path / "data"
    with Server(data, "--features", "dinov2", "--regions", "24") as server:
        files = {f"{name}{n}": picture(name, n) for n in range(40) for name in SUBJECTS}
        ids = add(server, files)
        ask(server, "POST", "tags", ids=ids, add=["old"])
        crop = {"id": ids[1], "box": FIRST}
        session = ask(server, "POST", "sessions", crops=[crop], filter={"tags": ["old"]})["id"]
    with closing(sqlite3.connect(data / "collection.sqlite")) as database, database:
        database.execute("DELETE FROM frames")
    (data / "index.snapshot").unlink()

    with Server(data) as server, closing(sqlite3.connect(data / "collection.sqlite", 60)) as writer:
        # No regions can be stored until the page has seen that they are lacking.
        writer.execute("BEGIN IMMEDIATE")
        wait_until(lambda: ask(server, "GET", "stats")["awaiting_regions"])
        page.goto(f"{server.url}/sessions/{session}")
        expect(tiles(page).first).to_be_visible()
        before, progress = shown_ids(page), page.locator("#job")
        expect(progress).to_contain_text(re.compile(r"\d+ of 160 pictures"))
        writer.rollback()
        wait_until(lambda: not ask(server, "GET", "stats")["awaiting_regions"], 600)
        expect(progress).to_have_count(0)
        wait_for_polls(page)
        assert shown_ids(page) == before

        press(page, "Search again, for small objects too")
        expect(page.locator("#refresh")).to_have_count(0)
        results = ask(server, "GET", f"sessions/{session}?limit=100")["results"]
        ranked = [each["id"] for each in results][: len(before)]
        assert shown_ids(page)[:10] == ranked[:10]
        assert ranked != before
