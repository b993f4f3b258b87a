"""Where an exact click is slow, marks are ranked by partitions; what is taken away is exact."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from index.partitions.planning import MIN_CODES
from tests.app.codes import clustered_codes
from tests.app.processes import Server, run, wait_until
from tests.page.driving import (
    add_noise,
    ask,
    button,
    examples,
    expect_message,
    exported_rows,
    heading_count,
    open_session,
    press,
    sheet,
    tiles,
)

CLUSTERS = 60
EXAMPLES = [1, 1 + CLUSTERS, 1 + 2 * CLUSTERS]
OFFER = "Approximate: make exact"
REWRITE_REPLIES = """(ms) => {
    const read = Response.prototype.json;
    Response.prototype.json = async function () {
        const reply = await read.call(this);
        if (!reply.timings_ms) return reply;
        const total = reply.exact ? ms : 1;
        const timings_ms = {...reply.timings_ms, total, scan: 0.9 * total};
        return {...reply, timings_ms, matches: reply.matches - (reply.exact ? 0 : 7)};
    };
}"""


@pytest.fixture(scope="module")
def large(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("codes")
    np.save(folder / "codes.npy", clustered_codes(MIN_CODES + 1000, CLUSTERS)[0])
    run("import-codes", folder / "codes.npy", "--data", folder / "data")
    with Server(folder / "data") as server:
        wait_until(
            lambda: not ask(server, "POST", "search", positives=EXAMPLES, exact=False)["exact"], 600
        )
        yield server


def set_clicks(page, ms):
    """An exact ranking is said to have taken so long, and an approximate one to miss 7 matches."""
    page.add_init_script(f"({REWRITE_REPLIES})({ms})")


def mark_wrong(page):
    before = examples(page, "Wrong").count()
    press(tiles(page).first, "Wrong")
    expect(examples(page, "Wrong")).to_have_count(before + 1)


def exact_matches(server, session):
    return ask(server, "GET", f"{session}/matches?exact=true")["ids"]


def expect_exact(page, server, session):
    expect(page.locator("#summary")).to_contain_text("ranked in")
    expect(button(page, OFFER)).to_have_count(0)
    assert heading_count(page) == len(exact_matches(server, session))


def test_a_small_collection_stays_exact_however_slow_the_machine(page, server):
    set_clicks(page, 5000)
    open_session(page, server, positives=add_noise(server, 4)[:1])
    with page.expect_request(re.compile("/feedback")) as sent:
        mark_wrong(page)
    assert "exact" not in sent.value.url


def test_a_quick_click_stays_exact(page, large):
    set_clicks(page, 190)
    session = open_session(page, large, positives=EXAMPLES)
    mark_wrong(page)
    expect_exact(page, large, session)


def test_slow_marks_are_approximate_and_all_that_is_taken_away_is_exact(page, large):
    set_clicks(page, 210)
    session = open_session(page, large, positives=EXAMPLES)
    expect_exact(page, large, session)

    def mark_approximately():
        mark_wrong(page)
        expect(page.locator("#summary")).to_contain_text("ranked approximately")
        assert ask(large, "GET", session)["exact"]

    # The second follows a quick reply, and must not go back to the slow way.
    mark_approximately()
    mark_approximately()
    with page.expect_response(re.compile("offset=100")) as further:
        page.evaluate("scrollTo(0, 3600)")
    assert further.value.ok and "exact=false" in further.value.url
    page.keyboard.press("Home")
    press(page, OFFER)
    expect_exact(page, large, session)

    mark_approximately()
    rows = exported_rows(page, page.locator("#actions"))
    assert [int(row["id"]) for row in rows] == exact_matches(large, session)
    expect_exact(page, large, session)

    mark_approximately()
    press(page, "Select matches")
    count = len(exact_matches(large, session))
    expect(page.locator("#selection")).to_contain_text(f"{count:,} selected")
    expect_exact(page, large, session)
    press(page, "Done")

    mark_approximately()
    press(page, "Save as concept")
    count = len(exact_matches(large, session))
    expect(sheet(page)).to_contain_text(f"It tags {count:,} pictures")
    sheet(page).get_by_label("Name").fill("specks")
    press(sheet(page), "Save")
    expect_message(page, f"with {count:,} pictures")


def test_a_programs_approximate_session_is_exported_exactly_and_left_as_it_is(page, large):
    set_clicks(page, 1)
    session = open_session(page, large, positives=EXAMPLES, exact=False)
    expect(button(page, OFFER)).to_be_visible()
    with page.expect_download() as download:
        rows = exported_rows(page, page.locator("#actions"))
    assert "exact=true" in download.value.url
    assert [int(row["id"]) for row in rows] == exact_matches(large, session)
    expect_exact(page, large, session)
    assert not ask(large, "GET", session)["exact"]
