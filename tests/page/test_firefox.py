"""The main path in a stock Firefox, which Playwright cannot drive."""

import csv
import os
import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    NoSuchElementException,
    StaleElementException,
)
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.app.backends import free_ports, unavailable
from tests.app.pictures import write_pictures
from tests.app.processes import wait_until
from tests.core.video_files import clip
from tests.page.driving import PATIENCE_MS, RECORD_MESSAGES, add, add_photos, ask

pytestmark = pytest.mark.trial

NOT_YET = (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    NoSuchElementException,
    StaleElementException,
)
PREFERENCES = {
    # Marionette turns telemetry and updates off. With no names to resolve, nothing else leaves.
    "network.dns.disabled": True,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "ui.prefersReducedMotion": 1,
}


class Tab:
    def __init__(self, firefox):
        self.firefox = firefox

    def until(self, condition):
        wait = Wait(self.firefox, PATIENCE_MS / 1000, ignored_exceptions=NOT_YET)
        return wait.until(lambda _: condition())

    def find(self, selector):
        return self.until(lambda: self.firefox.find_element(By.CSS_SELECTOR, selector))

    def click(self, selector):
        self.until(lambda: self.find(selector).click() or True)

    def type(self, *keys):
        self.firefox.actions.sequence("key", "keyboard").send_keys("".join(keys)).perform()

    def expect_text(self, selector, text):
        self.until(lambda: text in self.find(selector).get_property("textContent"))

    def expect_count(self, selector, count):
        self.until(lambda: len(self.firefox.find_elements(By.CSS_SELECTOR, selector)) == count)


@pytest.fixture
def tab(tmp_path):
    names = (os.environ.get("FIREFOX", "firefox-esr"), "firefox")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        unavailable("no Firefox: install firefox-esr, or set FIREFOX to its path")
    firefox = Marionette(
        bin=os.path.realpath(path),
        port=free_ports(1)[0],
        headless=True,
        prefs=PREFERENCES | {"browser.download.dir": str(tmp_path / "downloads")},
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
        startup_timeout=300,
    )
    try:
        firefox.start_session({"strictFileInteractability": False})
        firefox.set_window_rect(width=1280, height=900)
        yield Tab(firefox)
    finally:
        firefox.cleanup()


def test_upload_search_feedback_save_export(tab, server, tmp_path):
    paths = write_pictures(tmp_path / "photos", each=4)
    named = [path.rename(path.with_name(f"{path.parent.name}-{path.name}")) for path in paths]
    tab.firefox.navigate(server.url)
    tab.expect_text("#blank", "Add pictures to begin")
    tab.find("#files").send_keys("\n".join(map(str, named)))
    tab.expect_text("#uploads", "Added 16 pictures")
    tab.expect_count("#grid .tile", 16)

    tab.click('.open[title="chelsea-0.jpg"]')
    tab.until(lambda: tab.find('#viewer img[alt="chelsea-0.jpg"]').get_property("naturalWidth"))
    tab.firefox.go_back()
    tab.expect_count("#viewer[open]", 0)
    tab.find('.open[title="chelsea-0.jpg"]:focus')
    tab.type("s")
    tab.expect_text("#summary", "16 ranked")

    for count in (2, 3, 4):
        tab.click('#grid .tile:has([title^="chelsea"]) .right')
        tab.expect_count(".examples.right .example", count)
    tab.click('#grid .tile:has([title="coffee-0.jpg"]) .wrong')
    tab.expect_count(".examples.wrong .example", 1)
    tab.firefox.refresh()
    tab.expect_count("#grid .tile", 11)

    tab.click("#save")
    tab.find(".sheet input:focus")
    tab.type("cats", Keys.ENTER)
    tab.expect_text("#concepts", "cats4")

    tab.firefox.execute_script(f"({RECORD_MESSAGES})()", sandbox=None)
    tab.click('#actions [aria-label="Export"]')
    tab.click("#export-menu button")
    tab.find('html[data-messages*="Exporting 4 pictures"]')

    def exported_names():
        tables = [path.read_text("utf-8-sig") for path in (tmp_path / "downloads").glob("*.csv")]
        return {row["name"] for table in tables for row in csv.DictReader(table.splitlines())}

    assert wait_until(exported_names) == {f"chelsea-{n}.jpg" for n in range(4)}


def test_a_video_is_played_and_a_box_drawn_on_it(tab, region_server):
    server, firefox = region_server, tab.firefox
    ids = add_photos(server, each=1)
    parts = ("rocket", 2), ("chelsea", 2), ("coffee", 60)
    [video] = add(server, {"day.webm": clip(*parts, container="webm", codec="libvpx-vp9")})
    session = f"sessions/{ask(server, 'POST', 'sessions', positives=ids['chelsea'])['id']}"
    firefox.navigate(f"{server.url}/{session}")
    tab.click('#grid .open[title="day.webm"]')
    player = tab.find("#viewer video")
    tab.until(lambda: player.get_property("readyState") and player.get_property("currentTime") >= 2)
    tab.click("#viewer .play")
    tab.until(lambda: player.get_property("currentTime") > 4)
    tab.click("#viewer .play")
    tab.expect_text("#viewer-hint", "an object")

    surface = tab.find(".surface")
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(-90, -60, origin=surface).pointer_down()
    mouse.pointer_move(0, 0, origin=surface).pointer_up().perform()
    tab.expect_count("#viewer .box.own:not(.unsaved)", 1)
    mark = ask(server, "GET", session)["marks"][-1]
    assert mark["image_id"] == video
    assert mark["time"] == pytest.approx(player.get_property("currentTime"), abs=0.05)
    assert mark["box"][2:] == pytest.approx([0.5, 0.5], abs=0.01)
