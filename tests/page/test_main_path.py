"""From an empty library to an export, with each way of giving it a picture."""

import io
import re
import zipfile

from playwright.sync_api import expect

from tests.app.pictures import SUBJECTS, picture, write_pictures
from tests.page.driving import (
    SESSION_URL,
    add,
    drop,
    examples,
    expect_message,
    exported,
    exported_rows,
    payload,
    press,
    tiles,
)

EACH = 4
HOSTILE = "<img src=x onerror=alert(1)> & <b>ünï 写真"


def test_upload_search_feedback_save_export(page, server, tmp_path):
    folder = tmp_path / "photos"
    write_pictures(folder, each=EACH)
    (folder / "broken.jpg").write_text("<html>404</html>")
    (folder / ".hidden.jpg").write_bytes(picture("coffee", 99))
    page.goto(server.url)
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a folder")
    chooser.value.set_files(folder)
    uploads = page.get_by_role("region", name="Uploads")
    expect(uploads).to_contain_text(f"Added {len(SUBJECTS) * EACH} pictures")
    expect(uploads.get_by_role("listitem")).to_have_text([re.compile("broken.jpg.*not a picture")])
    expect(tiles(page)).to_have_count(len(SUBJECTS) * EACH)
    press(uploads, "Close")

    with page.expect_file_chooser() as chooser:
        press(page, "Search with a picture")
    chooser.value.set_files(payload("a cat.jpg", picture("chelsea", 50)))
    press(page.get_by_role("dialog"), "Find similar")
    expect(page).to_have_url(SESSION_URL)
    expect(page.locator("#summary")).to_contain_text(re.compile(r"16 ranked in [\d.]+ m?s"))

    expect(tiles(page).first).to_contain_text("chelsea")
    for n in range(EACH):
        press(tiles(page).filter(has_text=f"chelsea/{n}.jpg"), "Right")
        expect(examples(page, "Right")).to_have_count(n + 2)
    press(tiles(page).filter(has_text="coffee/0.jpg"), "Wrong")
    expect(examples(page, "Wrong")).to_have_count(1)
    page.reload()
    expect(tiles(page)).to_have_count(len(SUBJECTS) * EACH - EACH - 1)

    press(page, "Save as concept")
    page.get_by_label("Name", exact=True).fill("cats")
    press(page, "Save")
    expect_message(page, "“cats” with 4 pictures")

    cats = {f"photos/chelsea/{n}.jpg" for n in range(EACH)}
    assert {row["name"] for row in exported_rows(page, page.locator("#actions"))} == cats

    page.get_by_role("link", name="cats").click()
    expect(tiles(page)).to_have_count(EACH)
    press(page, "Select all")
    archive = zipfile.ZipFile(io.BytesIO(exported(page, page.locator("#selection"), "Zip")))
    originals = {archive.read(name) for name in archive.namelist()}
    assert originals == {picture("chelsea", n) for n in range(EACH)}


def test_dropping_a_folder_and_pasting_an_example(page, server, tmp_path):
    write_pictures(tmp_path / "trip", SUBJECTS[:2], each=2)
    (tmp_path / "trip" / "notes.txt").write_text("no picture")
    page.goto(server.url)
    expect(page.get_by_role("heading", name="Add pictures to begin")).to_be_visible()
    drop(page, tmp_path / "trip")
    expect(page.get_by_role("region", name="Uploads")).to_contain_text("1 skipped")
    expect(tiles(page)).to_have_count(4)

    page.evaluate(
        """(bytes) => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted.jpg"));
            dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
        }""",
        list(picture("astronaut", 9)),
    )
    cropper = page.locator(".cropper")
    corners = {"source_position": {"x": 96, "y": 96}, "target_position": {"x": 16, "y": 8}}
    cropper.drag_to(cropper, **corners)
    expect(cropper.locator(".outline")).to_be_visible()
    press(page.get_by_role("dialog"), "Find similar")
    expect(examples(page, "Right")).to_have_count(1)
    expect(tiles(page).first).to_contain_text("trip/astronaut")
    assert server.client.get("/v1/stats").json()["images"] == 4


def test_names_tags_and_metadata_stay_text(page, server):
    [image, _] = add(server, {f"{HOSTILE}.jpg": picture("rocket"), "other.jpg": picture("coffee")})
    server.client.patch(f"/v1/images/{image}", json={"metadata": {HOSTILE: HOSTILE}})
    page.goto(server.url)
    page.locator("#files").set_input_files(payload(f"{HOSTILE}.png", b"no picture"))
    expect(page.get_by_role("region", name="Uploads")).to_contain_text(HOSTILE)

    press(page, f"{HOSTILE}.jpg")
    viewer = page.get_by_role("dialog", name=f"{HOSTILE}.jpg")
    viewer.get_by_label("Add a tag").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(viewer.get_by_text(HOSTILE, exact=True)).to_have_count(3)
    press(viewer, "Close")

    press(page, "Filter")
    page.get_by_role("checkbox", name=HOSTILE).check()
    press(page, "Apply")
    expect(page.locator("#chips")).to_have_text(f"Tag: {HOSTILE}")
    expect(tiles(page)).to_have_count(1)
    expect(page.locator("img[src=x]")).to_have_count(0)

    press(page, f"{HOSTILE}.jpg")
    press(viewer, "Delete")
    press(page.get_by_role("dialog", name="Delete this picture?"), "Delete")
    expect(page.get_by_role("heading", name="No picture passes this filter")).to_be_visible()
    assert server.client.get(f"/v1/images/{image}").status_code == 404


def test_a_session_that_is_not_there_says_so(page, server):
    page.goto(f"{server.url}/sessions/99999")
    expect(page.locator("#blank")).to_contain_text("99999")
    page.get_by_role("link", name="Back to the library").click()
    expect(page).to_have_url(f"{server.url}/")
