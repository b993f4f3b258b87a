"""Selections, tags and the filter."""

from playwright.sync_api import expect

from tests.app.pictures import noise
from tests.page.driving import (
    add,
    add_noise,
    ask,
    expect_message,
    press,
    select,
    sheet,
    tile,
    tiles,
)


def test_a_selection_is_untagged_and_deleted(page, server):
    ids = add_noise(server, 6)
    ask(server, "POST", "tags", ids=ids, add=["Sea"])
    page.goto(server.url)
    bar = select(page, *ids[:2])
    press(bar, "Untag")
    sheet(page).get_by_label("Tag", exact=True).fill("sea")
    press(sheet(page), "Remove tag")
    expect_message(page, "Took “Sea” off")
    assert ask(server, "GET", "facets")["tags"] == [{"name": "Sea", "images": 4}]

    press(bar, "Delete")
    press(page.get_by_role("dialog", name="Delete 2 pictures?"), "Delete")
    expect(tiles(page)).to_have_count(4)
    expect(bar).to_be_hidden()
    assert sorted(ask(server, "GET", "images/ids")["ids"]) == ids[2:]


def test_untag_takes_only_that_tag_and_says_how_many_had_it(page, server):
    ids = add_noise(server, 4)
    ask(server, "POST", "tags", ids=ids, add=["cathedral"])
    page.goto(server.url)
    press(select(page, *ids[:3]), "Untag")
    sheet(page).get_by_label("Tag", exact=True).fill("cat")
    for tagged in (ids[3:], ids[:1]):
        press(sheet(page), "Remove tag")
        expect(sheet(page).get_by_role("alert")).to_have_text(
            "None of those pictures has the tag “cat”."
        )
        ask(server, "POST", "tags", ids=tagged, add=["cat"])
    press(sheet(page), "Remove tag")
    expect_message(page, "Took “cat” off 1 picture")
    left = {each["name"]: each["images"] for each in ask(server, "GET", "facets")["tags"]}
    assert left == {"cat": 1, "cathedral": 4}


def test_a_range_takes_in_pictures_that_were_never_on_screen(page, server):
    ids = add_noise(server, 330)
    page.goto(server.url)
    bar = select(page, ids[-2])
    page.keyboard.press("End")
    expect(tile(page, ids[0]).locator(".open")).to_be_focused()
    page.keyboard.press("Shift+X")
    expect(bar).to_contain_text("329 selected")


def test_the_filter_offers_what_exists(page, server):
    ids = add_noise(server, 3)
    add(server, {"Holiday/Italy/Rome/a.png": noise(10), "Holiday/Spain/b.png": noise(11)})
    ask(server, "POST", "tags", ids=ids[:1], add=[f"a{n:02}" for n in range(20)])
    ask(server, "POST", "tags", ids=ids[1:], add=["Tuscany"])
    page.goto(server.url)
    press(page, "Filter")
    offered = sheet(page).get_by_role("group", name="Tags").locator(".chip")
    expect(offered).to_have_count(16)
    expect(offered.first).to_contain_text("Tuscany")

    tag = sheet(page).get_by_label("Tag", exact=True)
    tag.fill("A19")
    expect(offered).to_have_text(["a191"])
    tag.fill("umbria")
    tag.press("Enter")
    expect(sheet(page).get_by_role("alert")).to_have_text("No tag contains “umbria”.")
    tag.fill("tuscany")
    tag.press("Enter")
    expect(page.locator("#chips")).to_have_text("Tag: Tuscany")
    expect(tiles(page)).to_have_count(2)

    page.go_back()
    expect(tiles(page)).to_have_count(5)
    press(page, "Filter")
    sheet(page).get_by_label("Folder", exact=True).fill("italy")
    expect(sheet(page).get_by_role("group", name="Existing folders")).to_contain_text(
        "Holiday/Italy"
    )
    press(sheet(page), "Apply")
    expect(page.locator("#chips")).to_have_text("In Holiday/Italy")
    expect(tiles(page)).to_have_count(1)
