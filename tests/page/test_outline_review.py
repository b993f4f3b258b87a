"""Checking a concept's outlines, and exporting those that are finished."""

import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.app.processes import Server, run, wait_until
from tests.core.objects import boxes_of, photo
from tests.page.driving import (
    NARROW_PHONE,
    add,
    ask,
    button,
    choose_export,
    drag_box,
    expect_fit,
    expect_message,
    frozen,
    press,
    save_concept,
    sheet,
    sign_in,
    viewer,
)

THINGS = {1: ["cat"], 2: ["cat", "cup"], 3: ["cat", "cat"], 4: ["cup", "cat"], 5: ["cup"]}
GROUND = [0.05, 0.9, 0.3, 0.99]


def add_cats(server):
    first, *others, cup = add(server, {f"{n}.jpg": photo(n, THINGS[n]) for n in THINGS})
    crops = [{"id": first, "box": boxes_of(1, THINGS[1], "cat")[0]}]
    return save_concept(server, "cats", crops=crops, positives=others, negatives=[cup])


def judged(server, concept):
    marks = ask(server, "GET", f"sessions/{concept['session_id']}")["marks"]
    return {mark["image_id"] for mark in marks if mark["finished"]}, marks


def shown(page):
    expect(page).to_have_url(re.compile(r"picture=\d+"))
    return int(page.url.split("picture=")[1])


def test_one_key_a_picture_and_the_finished_ones_are_exported(page, region_server):
    server, keys = region_server, page.keyboard
    concept = add_cats(server)
    path, progress = f"concepts/{concept['id']}", page.locator("#review-progress span")
    page.goto(f"{server.url}/{path}")
    press(page, "Review outlines")
    expect(page.locator("#review-progress")).to_have_text("cats0 of 4 finished")
    press(page, "Close")
    items = ask(server, "GET", f"{path}/outlines")["items"]
    ids = [each["image"]["id"] for each in items]
    press(page, "Review outlines")
    assert shown(page) == ids[0]
    expect(viewer(page).locator(".box")).to_have_count(len(items[0]["objects"]))

    # Nothing waits for the server, and nothing is lost.
    with frozen(server):
        for key, then in (("y", 1), ("ArrowRight", 2), ("n", 3), ("z", 2), ("ArrowLeft", 1)):
            keys.press(key)
            assert shown(page) == ids[then]
        drag_box(page, GROUND)
        keys.press("y")
        keys.press("n")
        press(page, "Skip")
        expect(page.locator("#review-end")).to_contain_text("You skipped 1 picture")
    expect(progress).to_have_text("2 of 3 finished")
    finished, marks = judged(server, concept)
    assert finished == set(ids[:2])
    boxes = [[m["box"] for m in marks if m["image_id"] == each and m["box"]] for each in ids]
    assert boxes[0] == [each["box"] for each in items[0]["objects"]]
    assert pytest.approx(GROUND, abs=0.01) in boxes[1]
    assert (marks[-1]["image_id"], marks[-1]["positive"]) == (ids[2], False)

    keys.press("z")
    assert shown(page) == ids[2]
    expect(progress).to_have_text("2 of 4 finished")
    expect(viewer(page).locator(".box")).to_have_count(len(items[2]["objects"]))
    keys.press("z")
    assert shown(page) == ids[1]
    expect(progress).to_have_text("1 of 4 finished")
    page.reload()
    expect(viewer(page).locator(".box.own").first).to_be_visible()
    expect(progress).to_have_text("1 of 4 finished")
    assert shown(page) == ids[1]

    # What was taught goes into the concept, whose other pictures are then outlined anew.
    keys.press("Escape")
    expect_message(page, "Saved “cats”")
    assert ask(server, "GET", path)["up_to_date"]
    choose_export(page, page.locator("#actions"), "Dataset")
    expect(sheet(page).get_by_text("is outlined first")).to_be_hidden()
    sheet(page).get_by_label("Format").select_option("yolo-seg")
    expect(sheet(page).get_by_text("is outlined first")).to_be_visible()
    sheet(page).get_by_label("outlines are finished").check()
    with page.expect_download() as download:
        press(sheet(page), "Export")
    dataset = zipfile.ZipFile(download.value.path())
    labels = [name for name in dataset.namelist() if "labels/" in name and dataset.read(name)]
    assert [int(name.split("/")[-1].split("-")[0]) for name in labels] == ids[:1]
    assert len(dataset.read(labels[0]).split()) > 10


def test_a_phone_reviews_while_the_job_runs_and_corrections_reach_the_next(open_tab, region_server):
    page, server = open_tab(**NARROW_PHONE), region_server
    concept = add_cats(server)
    page.goto(f"{server.url}/concepts/{concept['id']}")
    button(page, "Review outlines").tap()
    expect(page.locator("#review-end")).to_contain_text("Outlining")
    expect(viewer(page).locator("#job")).to_contain_text("Outlining objects")
    seen = [shown(page)]
    expect_fit(viewer(page))
    with page.expect_request("**/objects") as again:
        button(page, "Accept").tap()
    assert again.value.post_data_json["concept_id"] == concept["id"]
    for _ in range(3):
        seen.append(shown(page))
        button(page, "Accept").tap()
    expect(page.locator("#review-end")).to_contain_text("Every picture is checked")
    wait_until(lambda: judged(server, concept)[0] == set(seen))
    assert len(set(seen)) == 4
    button(page, "Done").tap()
    expect(viewer(page)).to_be_hidden()


def test_a_read_only_key_sees_outlines_and_cannot_review(page, tmp_path):
    with Server(tmp_path, "--features", "dinov2", "--regions", "24", "--require-key") as server:
        concept = add_cats(server)
        reader = run("keys", "create", "--read-only", "--data", tmp_path).stdout.strip()
        page.goto(f"{server.url}/concepts/{concept['id']}?review=outlines&picture=3")
        sign_in(page, reader)
        expect(viewer(page).locator(".box.guess")).to_have_count(2)
        page.keyboard.press("o")
        expect(button(page, "Find this part")).to_be_visible()
        for name in ("Review outlines", "Accept", "Accept boxes", "Delete box", "Wrong"):
            expect(button(page, name)).to_have_count(0)
