"""Comparing two sets on the screen of copies."""

import json

from playwright.sync_api import expect

from tests.app.test_copies import HALF, photo
from tests.app.test_leaks import cropped
from tests.page.driving import add, press, sheet, shown_ids
from tests.page.test_overviews import export_one_of_each


def test_leaks_and_near_copies_between_two_folders(page, server):
    files = {
        "train/1.png": photo("coffee"),
        "val/same.png": photo("coffee"),
        "train/2.png": photo("chelsea"),
        "train/3.jpg": photo("chelsea", HALF),
        "val/4.png": photo("astronaut"),
        "train/5.jpg": cropped("astronaut", seed=3),
        "train/6.jpg": cropped("astronaut", seed=4),
    }
    ids = dict(zip(files, add(server, files), strict=True))
    whole, one_crop, other_crop = (ids[name] for name in list(files)[-3:])
    page.goto(f"{server.url}/duplicates")
    press(page, "Compare sets")
    sheet(page).get_by_label("First set").fill("train")
    sheet(page).get_by_label("Second set").fill("val")
    press(sheet(page), "Compare")
    expect(page.locator("#grid .section")).to_have_text(["In both sets"])
    expect(page.locator("#toolbar")).to_contain_text("The sets have 5 and 2 pictures.")
    kept = [json.loads(line)["id"] for line in export_one_of_each(page, "JSON Lines").splitlines()]
    assert kept == [ids["train/2.png"], one_crop, other_crop]

    press(page, "Near copies")
    page.reload()
    expect(page.locator("#grid .section")).to_have_text(["Near copies"] * 2)
    assert sorted(shown_ids(page)) == [whole, whole, one_crop, other_crop]
    expect(page.locator("#grid .caption").first).to_contain_text("Second set")
