"""The web page in a real Chromium, against a real server with the small model."""

import csv
import io
import os
import re
import shutil
import zipfile

import numpy as np
import pytest

from tests.app.backends import unavailable
from tests.app.pictures import SUBJECTS, picture, write_pictures
from tests.app.processes import Server, run

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=30_000)

EACH = 4
HOSTILE = "<img src=x onerror=alert(1)> & <b>ünï 写真"


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        unavailable("no browser: install chromium, or set CHROMIUM to its path")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """Fails the test on an uncaught error, a breach of the content policy or an alert."""
    faults = []
    with browser.new_context(
        viewport={"width": 1280, "height": 800}, reduced_motion="reduce"
    ) as context:
        page = context.new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        yield page
    assert not faults


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data"), "--features", "dinov2") as server:
        yield server


@pytest.fixture
def empty(server):
    for concept in server.client.get("/v1/concepts").json()["items"]:
        server.client.delete(f"/v1/concepts/{concept['id']}").raise_for_status()
    for image in server.client.get("/v1/images?limit=1000").json()["items"]:
        server.client.delete(f"/v1/images/{image['id']}").raise_for_status()
    return server


def add(server, files):
    reply = server.client.post("/v1/images", files=[("files", file) for file in files.items()])
    return [item["id"] for item in reply.raise_for_status().json()["items"]]


def payload(name, content):
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


def tiles(page):
    return page.locator("#grid .tile")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def examples(page, kind):
    return page.get_by_role("group", name=f"{kind} examples").locator(".example")


def exported(page, scope, label):
    press(scope, "Export")
    with page.expect_download() as download:
        page.locator(".menu:popover-open").get_by_text(label).click()
    return download.value.path().read_bytes()


def test_upload_search_feedback_save_export(page, empty, tmp_path):
    folder = tmp_path / "photos"
    write_pictures(folder, each=EACH)
    (folder / "broken.jpg").write_text("<html>404</html>")
    (folder / ".hidden.jpg").write_bytes(picture("coffee", 99))
    page.goto(empty.url)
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
    expect(page).to_have_url(re.compile(r"/sessions/\d+$"))
    expect(page.locator("#summary")).to_contain_text(re.compile(r"16 ranked in [\d.]+ m?s"))
    expect(tiles(page).first).to_contain_text("chelsea")

    press(tiles(page).first, "Right")
    expect(examples(page, "Right")).to_have_count(2)
    press(tiles(page).filter(has_text="coffee/0.jpg"), "Wrong")
    expect(examples(page, "Wrong")).to_have_count(1)
    page.reload()
    expect(tiles(page)).to_have_count(len(SUBJECTS) * EACH - 2)

    press(page, "Save as concept")
    page.get_by_label("Name", exact=True).fill("cats")
    press(page, "Save")
    expect(page.get_by_role("alert").filter(has_text="“cats” with 4 pictures")).to_be_visible()

    cats = {f"photos/chelsea/{n}.jpg" for n in range(EACH)}
    table = exported(page, page.locator("#actions"), "CSV").decode("utf-8-sig")
    assert {row["name"] for row in csv.DictReader(io.StringIO(table))} == cats

    page.get_by_role("link", name="cats").click()
    expect(tiles(page)).to_have_count(EACH)
    press(page, "Select all")
    archive = zipfile.ZipFile(io.BytesIO(exported(page, page.locator("#selection"), "Zip")))
    originals = {archive.read(name) for name in archive.namelist()}
    assert originals == {picture("chelsea", n) for n in range(EACH)}


def test_a_session_by_keyboard_alone(page, empty):
    add(empty, {f"{name}-{n}.jpg": picture(name, n) for name in SUBJECTS[:2] for n in range(3)})
    page.goto(empty.url)
    expect(tiles(page)).to_have_count(6)
    for key in ("Tab", "Enter", "End", "s"):
        page.keyboard.press(key)
    expect(examples(page, "Right")).to_have_count(1)
    expect(tiles(page).first.locator(".open")).to_be_focused()
    page.keyboard.press("y")
    expect(examples(page, "Right")).to_have_count(2)
    for key in ("ArrowDown", "n"):
        page.keyboard.press(key)
    expect(examples(page, "Wrong")).to_have_count(1)
    page.keyboard.press("z")
    expect(examples(page, "Wrong")).to_have_count(0)

    with page.expect_request("**/feedback") as sent:
        for key in ("Home", "Enter", "c", "ArrowLeft", "Shift+ArrowDown", "y"):
            page.keyboard.press(key)
    assert sent.value.post_data_json["crops"][0]["box"] == pytest.approx(
        [0.225, 0.25, 0.725, 0.775]
    )
    expect(examples(page, "Right")).to_have_count(3)


def test_dropping_a_folder_and_pasting_an_example(page, empty, tmp_path):
    write_pictures(tmp_path / "trip", SUBJECTS[:2], each=2)
    (tmp_path / "trip" / "clip.mp4").write_bytes(b"a video")
    page.goto(empty.url)
    expect(page.get_by_role("heading", name="Add pictures to begin")).to_be_visible()
    drag = {"items": [], "files": [str(tmp_path / "trip")], "dragOperationsMask": 1}
    browser_input = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": 700, "y": 450, "data": drag}
        browser_input.send("Input.dispatchDragEvent", event)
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
    expect(tiles(page).first).to_contain_text("trip/astronaut")
    assert empty.client.get("/v1/stats").json()["images"] == 4


def test_names_tags_and_metadata_stay_text(page, empty):
    [image, _] = add(empty, {f"{HOSTILE}.jpg": picture("rocket"), "other.jpg": picture("coffee")})
    empty.client.patch(f"/v1/images/{image}", json={"metadata": {HOSTILE: HOSTILE}})
    page.goto(empty.url)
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
    assert empty.client.get(f"/v1/images/{image}").status_code == 404


def test_a_session_that_is_not_there_says_so(page, server):
    page.goto(f"{server.url}/sessions/999")
    expect(page.locator("#blank")).to_contain_text("999")
    page.get_by_role("link", name="Back to the library").click()
    expect(page).to_have_url(f"{server.url}/")


def test_signing_in_read_only_to_a_long_list_of_imported_codes(page, tmp_path):
    data, codes = tmp_path / "data", tmp_path / "codes.npy"
    np.save(codes, np.random.default_rng(0).integers(0, 256, (400, 16), np.uint8))
    run("import-codes", codes, "--data", data)
    key = run("keys", "create", "--read-only", "--data", data).stdout.strip()
    with Server(data, "--require-key") as server:
        page.goto(server.url)
        page.get_by_label("Access key").fill("not the key")
        press(page, "Sign in")
        expect(page.locator("#sign-in-error")).to_contain_text("key")
        page.get_by_label("Access key").fill(key)
        press(page, "Sign in")
        expect(page.locator("#summary")).to_contain_text("400 pictures")
        expect(page.get_by_role("button", name="Add pictures")).to_be_hidden()

        oldest = page.get_by_role("button", name="0", exact=True)
        for _ in range(100):
            page.mouse.wheel(0, 5000)
            page.wait_for_timeout(50)
            if oldest.count():
                break
        assert tiles(page).count() < 150
        oldest.press("s")
        expect(examples(page, "Right")).to_have_count(1)
        expect(page.get_by_role("button", name="Save as concept")).to_be_hidden()

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Access key")).to_be_visible()
