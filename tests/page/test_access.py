"""Signing in, read-only keys, and a key that is revoked."""

from playwright.sync_api import expect

from tests.app.processes import Server, run
from tests.page.driving import (
    SESSION_URL,
    button,
    examples,
    import_codes,
    press,
    select,
    sign_in,
    tile,
    tiles,
)


def expect_none_of(page, *names):
    for name in names:
        expect(button(page, name)).to_have_count(0)


def test_a_read_only_key_is_offered_only_what_works_until_it_is_revoked(page, tmp_path):
    data = import_codes(tmp_path, 30)
    reader, writer = (
        run("keys", "create", *rights, "--data", data).stdout.strip()
        for rights in (["--read-only"], [])
    )
    with Server(data, "--require-key") as server:
        server.client.headers["Authorization"] = f"Bearer {writer}"
        page.goto(server.url)
        expect(page.get_by_label("Access key")).to_be_focused()
        expect(page.locator("#sign-in-error")).to_be_empty()
        sign_in(page, "not the key")
        expect(page.locator("#sign-in-error")).to_contain_text("key")
        sign_in(page, reader)
        expect(page.locator("#summary")).to_contain_text("30 pictures")
        bar = select(page, 29)
        expect_none_of(page, "Add pictures", "Tag", "Untag", "Delete")

        press(bar, "Find similar")
        expect(page).to_have_url(SESSION_URL)
        press(tiles(page).first, "Right")
        expect(examples(page, "Right")).to_have_count(2)
        expect_none_of(page, "Save as concept")
        press(page, "Check how complete this is")
        expect(button(page, "Mark all 25 wrong")).to_be_visible()
        page.go_back()
        expect(button(page, "Finish the check (25 left)")).to_be_visible()

        # Once it is a concept, the search is no longer this key's to change.
        saved = {"name": "secret plans", "session_id": int(page.url.rpartition("/")[2])}
        server.client.post("/v1/concepts", json=saved).raise_for_status()
        expect(page).to_have_title("secret plans · likethese")
        expect_none_of(page, "Right", "Wrong", "Undo", "Remove example", "Filter", "Delete search")
        expect(page.locator("#standing")).to_be_hidden()
        page.get_by_role("link", name="secret plans").click()
        expect(tile(page, 29)).to_be_visible()
        expect_none_of(page, "Wrong", "Rename concept", "Delete concept")

        run("keys", "revoke", 1, "--data", data)
        expect(page.locator("#sign-in-error")).to_contain_text("revoked")
        expect(page).to_have_title("likethese")
        sign_in(page, writer)
        expect(button(page, "Rename concept")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Access key")).to_be_visible()
