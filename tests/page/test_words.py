"""Searching in words, which needs the default model."""

import pytest
from playwright.sync_api import expect

from tests.app.processes import Server
from tests.page.driving import SESSION_URL, add_photos, ask, examples, press, tiles

pytestmark = pytest.mark.siglip2


def test_words_are_changed_undone_and_repeated(page, tmp_path):
    with Server(tmp_path / "data") as server:
        add_photos(server, each=2)
        page.goto(server.url)
        box, words = page.get_by_label("Search by words"), page.get_by_label("Words", exact=True)

        def search(text):
            page.get_by_role("link", name="Library").click()
            expect(page).to_have_title("Library · likethese")
            box.fill(text)
            box.press("Enter")
            expect(page).to_have_url(SESSION_URL)
            expect(page.locator("#title")).to_contain_text(text)
            expect(box).to_have_value(text)
            return page.url

        first = search("a cat")
        expect(tiles(page).first).to_contain_text("chelsea")
        assert search("a cat") == first

        press(tiles(page).last, "Wrong")
        expect(examples(page, "Wrong")).to_have_count(1)
        words.fill("a cup of coffee")
        words.press("Enter")
        expect(page.locator("#recent")).to_have_text("a cup of coffee")
        expect(box).to_have_value("a cup of coffee")
        press(page, "Undo")
        expect(words).to_have_value("a cat")
        expect(examples(page, "Wrong")).to_have_count(1)

        words.fill("")
        words.press("Enter")
        expect(page.locator("#toast.trouble")).to_be_visible()

        assert search("a cat") == first
        assert ask(server, "GET", "sessions")["total"] == 1
        press(page, "Start afresh")
        expect(page).not_to_have_url(first)
        expect(examples(page, "Wrong")).to_have_count(0)

        page.keyboard.press("/")
        expect(box).to_be_focused()
        page.keyboard.press("Escape")
        expect(tiles(page).first.locator(".open")).to_be_focused()
