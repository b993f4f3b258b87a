"""The page follows what happens elsewhere: in a second tab, or through the API."""

import re

from playwright.sync_api import expect

from tests.app.pictures import picture
from tests.page.driving import (
    add,
    add_noise,
    add_photos,
    ask,
    button,
    examples,
    expect_message,
    exported_rows,
    heading_count,
    open_session,
    press,
    save_concept,
    select,
    sheet,
    shown_ids,
    stop_following,
    tile,
    tiles,
    wait_for_polls,
)

GONE = "1 picture is no longer in the library"


def test_pictures_deleted_in_a_second_tab_are_left_out_of_what_a_selection_does(
    page, routing, open_tab, server
):
    ids = add_noise(server, 12)
    other = open_tab()
    other.goto(server.url)

    def delete_elsewhere(image_id):
        press(select(other, image_id), "Delete")
        press(sheet(other), "Delete")
        expect(tile(other, image_id)).to_have_count(0)

    session = open_session(page, server, positives=[ids[0]])
    bar = select(page, *ids[1:6])
    stop_following(page, server)

    delete_elsewhere(ids[1])
    rows = exported_rows(page, bar)
    assert sorted(int(row["id"]) for row in rows) == ids[2:6]
    expect_message(page, f"Exported 4 pictures. {GONE}")

    delete_elsewhere(ids[2])
    press(bar, "Tag")
    sheet(page).get_by_label("Tag", exact=True).fill("kept")
    press(sheet(page), "Add tag")
    expect_message(page, "Tagged 3 pictures “kept”. Left out 1 picture")
    assert ask(server, "GET", f"images/{ids[3]}")["tags"] == ["kept"]

    delete_elsewhere(ids[3])
    press(bar, "Wrong")
    expect_message(page, f"Marked 2 pictures. {GONE}")
    marks = ask(server, "GET", session)["marks"]
    assert {mark["image_id"] for mark in marks if not mark["positive"]} == set(ids[4:6])


def test_a_session_follows_its_marks_and_its_deletion_in_a_second_tab(page, open_tab, server):
    ids = add_noise(server, 8)
    open_session(page, server, positives=[ids[0]])
    other = open_tab()
    other.goto(page.url)
    press(tile(other, ids[3]), "Wrong")
    expect(examples(page, "Wrong")).to_have_count(1)
    expect(tile(page, ids[3])).to_have_count(0)

    press(other, "Delete search")
    press(sheet(other), "Delete")
    expect(page.get_by_role("link", name="Back to the library")).to_be_visible()
    expect(page.locator("#recent a")).to_have_count(0)


def test_a_picture_leaves_a_filter_with_its_tag(page, server):
    ids = add_noise(server, 6)
    ask(server, "POST", "tags", ids=ids[:5], add=["sea"])
    page.goto(f'{server.url}/?filter={{"tags":["sea"]}}')
    press(page, "0.png")
    press(page.locator("#viewer"), "Remove sea")
    expect(page.locator("#summary")).to_contain_text("4 pictures")
    expect(tiles(page)).to_have_count(4)

    open_session(page, server, positives=[ids[5]], filter={"tags": ["sea"]})
    expect(tiles(page)).to_have_count(4)
    ask(server, "POST", "tags", ids=[ids[1]], remove=["sea"])
    expect(tiles(page)).to_have_count(3)
    expect(page.locator("#summary")).to_contain_text("3 ranked")


def test_back_after_refining_or_deleting_a_concept_shows_it_as_it_is(page, server):
    ids = add_photos(server)
    concept = save_concept(server, "cats", positives=ids["chelsea"])
    page.goto(f"{server.url}/concepts/{concept['id']}")
    expect(tile(page, ids["chelsea"][0])).to_be_visible()
    page.get_by_role("link", name="Refine").click()
    press(tile(page, ids["rocket"][0]), "Right")
    press(page, "Save changes")
    expect(button(page, "Saved")).to_be_visible()
    count = ask(server, "GET", f"concepts/{concept['id']}")["images"]
    assert count > concept["images"]
    expect(page.locator("#concepts small")).to_have_text(str(count))

    page.go_back()
    expect(tile(page, ids["rocket"][0])).to_be_visible()
    expect(tiles(page)).to_have_count(count)

    page.get_by_role("link", name="Library").click()
    ask(server, "DELETE", f"concepts/{concept['id']}")
    page.go_back()
    expect(page.locator("#blank")).to_contain_text("concept")
    expect(tiles(page)).to_have_count(0)
    expect(page.locator("#concepts a")).to_have_count(0)


def test_an_export_is_what_the_heading_counts_although_pictures_arrive(page, open_tab, server):
    ids = add_photos(server)
    concept = save_concept(server, "cats", positives=ids["chelsea"])
    page.goto(f"{server.url}/sessions/{concept['session_id']}")
    concept_page = open_tab()
    concept_page.goto(f"{server.url}/concepts/{concept['id']}")
    tiles(concept_page).first.hover()
    before = heading_count(page)
    order = shown_ids(page)

    add(server, {f"late-{n}.jpg": picture("chelsea", n, side=120) for n in range(4)})
    for tab in (page, concept_page):
        expect(button(tab, "Show new pictures")).to_be_visible()
        assert heading_count(tab) == before == len(exported_rows(tab, tab.locator("#actions")))
    assert shown_ids(page) == order

    press(page, "Show new pictures")
    expect(tiles(page)).to_have_count(len(order) + 4)
    assert before < heading_count(page) == len(exported_rows(page, page.locator("#actions")))


def test_new_pictures_wait_while_the_pointer_is_on_the_grid(page, server):
    ids = add_noise(server, 6)
    page.goto(server.url)
    tile(page, ids[-1]).hover()
    late = add_noise(server, 2, first=6)
    expect(button(page, "Show new pictures")).to_be_visible()
    expect(page.get_by_role("link", name=re.compile("^Library"))).to_contain_text("8")
    wait_for_polls(page)
    assert shown_ids(page) == ids[::-1]

    press(page, "Show new pictures")
    expect(tile(page, late[0])).to_be_visible()
    page.mouse.move(5, 5)
    [latest] = add_noise(server, 1, first=8)
    expect(tile(page, latest)).to_be_visible()


def test_an_open_session_is_not_ranked_again_as_pictures_arrive(page, server):
    ids = add_noise(server, 6)
    session = open_session(page, server, positives=[ids[0]])
    wait_for_polls(page, 1)
    asked = []
    page.on("request", lambda request: session in request.url and asked.append(request.url))
    for n in range(6, 9):
        add_noise(server, 1, first=n)
        wait_for_polls(page, 0)
    expect(button(page, "Show new pictures")).to_be_visible()
    assert not asked
