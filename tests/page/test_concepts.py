"""Teaching a search, saving it, and looking after the concept."""

import zipfile

from playwright.sync_api import expect

from tests.app.pictures import SUBJECTS, noise, picture
from tests.app.processes import Server, wait_until
from tests.app.test_formats import SAMPLES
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
    sheet,
    tile,
    tiles,
    viewer,
)


def test_a_double_click_removes_one_example(page, server):
    ids = add_noise(server, 12)
    session = open_session(page, server, positives=ids[:4])
    cross = button(examples(page, "Right").first, "Remove example")
    cross.click()
    expect(examples(page, "Right")).to_have_count(3)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(tile(page, ids[5]), "Wrong")
    expect(examples(page, "Wrong")).to_have_count(1)
    assert sum(mark["positive"] for mark in ask(server, "GET", session)["marks"]) == 3


def test_saving_a_filtered_search_says_first_how_many_it_will_tag(page, server):
    ids = add_photos(server)
    ask(server, "POST", "tags", ids=[ids["chelsea"][0], ids["rocket"][0]], add=["june"])
    open_session(page, server, positives=ids["chelsea"], filter={"tags": ["june"]})
    assert heading_count(page) == 1
    press(page, "Save as concept")
    expect(sheet(page)).to_contain_text("It tags 4 pictures now, not only the 1 within this filter")
    sheet(page).get_by_label("Name").fill("   ")
    press(sheet(page), "Save")
    expect(sheet(page).get_by_role("alert")).to_have_text("Type a name.")
    sheet(page).get_by_label("Name").fill("cats")
    press(sheet(page), "Save")
    expect_message(page, "Saved “cats” with 4 pictures")


def test_a_count_is_given_only_where_some_unjudged_picture_matches(page, server):
    ids = add_photos(server, each=8)
    session = open_session(page, server, positives=ids["chelsea"][:5], negatives=ids["rocket"])
    reply = ask(server, "GET", session)
    assert reply["unjudged_matches"]
    expect(page.locator("#summary")).to_contain_text(f"About {reply['matches']} matches")
    ask(server, "POST", f"{session}/feedback", positives=ids["chelsea"], negatives=ids["coffee"])
    expect(page.locator("#summary")).to_contain_text("No other match · 8 marked right")
    expect(page.locator("#grid .section")).to_contain_text(["Nearest pictures"])


def test_saved_is_said_only_while_the_search_shows_what_is_tagged(page, server):
    ids = add_photos(server)
    session = open_session(page, server, positives=ids["chelsea"][:3])
    saved = {"name": "cats", "session_id": int(session.rpartition("/")[2])}
    ask(server, "POST", "concepts", **saved)
    expect(button(page, "Saved")).to_be_visible()
    press(tile(page, ids["rocket"][0]), "Right")
    expect(examples(page, "Right")).to_have_count(4)
    expect(button(page, "Save changes")).to_be_visible()
    press(page, "Undo")
    expect(button(page, "Saved")).to_be_visible()

    press(tile(page, ids["coffee"][0]), "Right")
    expect(examples(page, "Right")).to_have_count(4)
    page.locator("#concepts a").click()
    expect(page.locator("#summary")).to_contain_text("changes that are not saved")
    page.go_back()
    press(page, "Save changes")
    expect(button(page, "Saved")).to_be_visible()
    tagged = server.client.get("/v1/images/ids", params={"filter": '{"concepts": ["cats"]}'})
    rows = exported_rows(page, page.locator("#actions"))
    assert {int(row["id"]) for row in rows} == set(tagged.json()["ids"])
    assert heading_count(page) == len(rows)


def test_a_concept_of_an_earlier_release_says_that_this_is_why_it_wants_saving(page, tmp_path):
    with zipfile.ZipFile(SAMPLES / "0001.zip") as archive:
        archive.extractall(tmp_path)
    with Server(tmp_path, "--regions", "0") as server:
        page.goto(f"{server.url}/concepts/1")
        notice = page.get_by_text("An earlier release saved this concept")
        expect(notice).to_be_visible()
        expect(page.locator("#summary")).to_contain_text("are added as they arrive")
        page.get_by_role("link", name="Refine").click()
        expect(button(page, "Save again")).to_be_visible()
        expect(notice).to_be_visible()
        press(page, "Save again")
        expect(button(page, "Saved")).to_be_visible()
        expect(notice).to_have_count(0)


def test_a_concept_is_corrected_and_renamed_on_its_own_page(page, server):
    ids = add_photos(server)
    stray = ids["rocket"][0]
    concept = save_concept(server, "cats", positives=[*ids["chelsea"], stray])
    save_concept(server, "pizza", positives=ids["coffee"])
    page.goto(f'{server.url}/?filter={{"concepts":["cats"]}}')
    expect(page).to_have_url(f"{server.url}/concepts/{concept['id']}")
    press(tile(page, stray), "Wrong")
    expect(tile(page, stray)).to_have_count(0)
    assert ask(server, "GET", f"images/{stray}")["concepts"] == []
    press(page, "Undo")
    expect(tile(page, stray)).to_be_visible()
    expect(button(page, "Undo")).to_be_disabled()

    press(page, "Rename concept")
    sheet(page).get_by_label("Name").fill("Pizza")
    press(sheet(page), "Rename")
    expect(sheet(page).get_by_role("alert")).to_contain_text("izza")
    sheet(page).get_by_label("Name").fill("Kittens")
    press(sheet(page), "Rename")
    expect(page.get_by_role("heading", level=1)).to_have_text("Kittens")
    expect(page).to_have_title("Kittens · likethese")
    expect(page.locator("#concepts a")).to_contain_text(["Kittens", "pizza"])
    expect(tiles(page)).to_have_count(concept["images"])


def test_a_concepts_doubts_are_answered_on_its_page(page, crowded_server):
    server = crowded_server
    concept = save_concept(server, "specks", positives=[1, 2, 3])
    path = f"concepts/{concept['id']}"

    def first_doubt():
        doubts = [item["id"] for item in ask(server, "GET", f"{path}/doubts")["items"]]
        expect(page.locator("#suggestions .tile")).to_have_count(len(doubts))
        return doubts[0], page.locator(f'#suggestions .tile[data-id="{doubts[0]}"]')

    page.goto(f"{server.url}/{path}")
    wrong, asked = first_doubt()
    expect(page.get_by_role("heading", name="Is this one?")).to_be_visible()
    press(asked, "Wrong")
    expect_message(page, "Saved “specks”")
    expect(asked).to_have_count(0)
    right, asked = first_doubt()
    asked.locator(".open").click()
    press(viewer(page), "Right")
    expect(asked).to_have_count(0)
    # A doubt may leave as soon as it is judged, before the concept is saved again.
    wait_until(lambda: ask(server, "GET", f"images/{right}")["concepts"] == ["specks"])
    wait_until(lambda: ask(server, "GET", path)["up_to_date"])
    marks = ask(server, "GET", f"sessions/{concept['session_id']}")["marks"][3:]
    assert {mark["image_id"]: mark["positive"] for mark in marks} == {wrong: False, right: True}


def test_matches_by_date_go_by_the_cameras_clock(open_tab, server):
    # In New York the clocks went from 02:00 to 03:00 on that day.
    times = ["2024:03:10 02:30:00", "2023:12:31 23:50:00", None]
    ids = add(server, {f"{n}.jpg": picture("chelsea", n, taken=t) for n, t in enumerate(times)})
    add(server, {"other.jpg": picture("rocket")})
    page = open_tab(timezone_id="America/New_York")
    open_session(page, server, positives=ids)
    page.get_by_label("Show").select_option("oldest")
    months = ["December 2023", "March 2024", "No date taken"]
    expect(page.locator("#grid .section")).to_have_text(months)
    page.reload()
    expect(page.get_by_label("Show")).to_have_value("oldest")
    press(page, "0.jpg")
    expect(page.locator("#viewer dd").first).to_contain_text("Mar 10, 2024, 2:30")


def test_folded_duplicates_shorten_the_grid_and_are_selected_together(page, server):
    files = {
        f"{subject}.{kind}": picture(subject, format=kind)
        for subject in SUBJECTS
        for kind in ("png", "tiff")
    }
    [example] = add(server, {"example.png": noise(0)})
    add(server, files)
    open_session(page, server, positives=[example])
    press(page, "Fold near-duplicates")
    expect(tiles(page).locator(".folded")).to_have_text(["2"] * 4)
    expect(page.locator("#grid").get_by_role("listitem")).to_have_count(4)
    press(tiles(page).first, "Select")
    expect(page.locator("#selection")).to_contain_text("2 selected")
