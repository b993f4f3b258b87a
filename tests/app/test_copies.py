"""Copies through the service: their groups, the export, folding and marks."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from app.cli.main import likethese
from app.runtime import open_collection
from app.storage import copies
from lab.evaluation.edits import EDITS
from tests.app.api import ids_of, in_step, names, ok, refused, running, search, upload
from tests.app.codes import clustered_codes, collection_of
from tests.app.pictures import SUBJECTS, noise, picture
from tests.app.processes import wait_until
from tests.core.video_files import clip, scene

HALF, TURNED = "half the size", "a quarter turn"


def photo(subject, edit=None):
    """The original is the largest file."""
    content = picture(subject, format="PNG")
    if edit is None:
        return content
    file = io.BytesIO()
    EDITS[edit](Image.open(io.BytesIO(content))).save(file, "JPEG", quality=90)
    return file.getvalue()


def add(client, *contents, **fields):
    files = {f"{n}.jpg": content for n, content in enumerate(contents)}
    return [item["id"] for item in upload(client, files, **fields)]


def groups(client, **query):
    return [item["ids"] for item in ok(client.get("/v1/duplicates", params=query))["items"]]


def test_groups_have_the_best_copy_first_and_follow_deletions(client):
    small, _, turned = add(client, photo("coffee", HALF), photo("rocket"), photo("coffee", TURNED))
    [best] = add(client, photo("coffee"))
    assert groups(client) == [[best, turned, small]]
    ok(client.delete(f"/v1/images/{best}"))
    assert groups(client) == [[turned, small]]
    ok(client.delete(f"/v1/images/{small}"))
    assert groups(client) == []


def test_pages_fit_together_while_pictures_come_and_go(local):
    originals = add(local, *map(photo, SUBJECTS))
    add(local, *(photo(each, HALF) for each in SUBJECTS[:3]))
    first = ok(local.get("/v1/duplicates?limit=2"))
    assert [image["id"] for image in first["items"][0]["images"]] == first["items"][0]["ids"]
    ok(local.delete(f"/v1/images/{originals[0]}"))
    add(local, photo(SUBJECTS[3], HALF))
    rest = ok(local.get("/v1/duplicates", params={"limit": 2, "cursor": first["next_cursor"]}))
    assert [item["ids"][0] for item in first["items"] + rest["items"]] == originals
    assert rest["next_cursor"] is None
    for bad in ("limit=0", "cursor=x", "offset=1", "filter={"):
        refused(local.get(f"/v1/duplicates?{bad}"), 422)


def test_a_filter_applies_to_the_groups_and_to_the_export_of_one_of_each(client):
    best, alone = add(client, photo("coffee"), photo("chelsea"))
    contents = photo("coffee", TURNED), photo("coffee", HALF), photo("chelsea", HALF)
    turned, small, cat = add(client, *contents, tags=["web"])
    web = json.dumps({"tags": ["web"]})
    assert groups(client, filter=web) == [[turned, small]]

    def exported(**query):
        return ok(client.get("/v1/duplicates/export", params=query))

    lines = exported(format="jsonl", filter=web).text.splitlines()
    assert [json.loads(line)["id"] for line in lines] == [turned, cat]
    entries = zipfile.ZipFile(io.BytesIO(exported(format="zip").content)).namelist()
    assert [int(entry.split("-")[0]) for entry in entries] == [best, alone]


def test_an_edit_changes_the_group_and_a_missing_file_leaves_it(embedded, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name, content in {"a.png": photo("coffee"), "b.png": photo("rocket")}.items():
        (folder / name).write_bytes(content)
    (folder / "c.jpg").write_bytes(photo("coffee", HALF))
    with running(embedded, [folder]) as client:
        wait_until(lambda: len(names(client)) == 3 and in_step(client))
        a, b, c = (names(client)[name] for name in ("a.png", "b.png", "c.jpg"))
        assert groups(client) == [[a, c]]
        (folder / "c.jpg").write_bytes(photo("rocket", HALF))
        wait_until(lambda: groups(client) == [[b, c]])
        (folder / "b.png").unlink()
        wait_until(lambda: groups(client) == [])
        (folder / "b.png").write_bytes(photo("rocket"))
        wait_until(lambda: groups(client) == [[b, c]])


@pytest.mark.usefixtures("by_id_or_from_tables")
def test_folding_follows_what_another_server_adds_replaces_and_deletes(settings):
    with running(settings) as one, running(settings) as other:
        example, first = add(other, photo("rocket"), photo("coffee"))

        def tiles():
            found = search(one, positives=[example], fold_duplicates=True)["results"]
            return sorted(sorted([each["id"], *each["duplicates"]]) for each in found)

        assert tiles() == [[first]]
        [half] = add(other, photo("coffee", HALF))
        assert tiles() == [[first, half]]
        [twin] = add(other, photo("coffee"), items=json.dumps([{"external_id": "sku"}]))
        assert tiles() == [[first, half, twin]]
        add(other, photo("chelsea"), items=json.dumps([{"external_id": "sku"}]))
        assert tiles() == [[first, half], [twin]]
        ok(other.delete(f"/v1/images/{first}"))
        assert tiles() == [[half], [twin]]


def test_a_collection_without_signatures_gets_them_from_its_thumbnails(embedded):
    with running(embedded) as client:
        ids = add(client, photo("coffee"), photo("coffee", HALF))
    with open_collection(embedded) as collection:
        with collection.store.database.write() as writing:
            for each in ids:
                copies.unsign(writing, each)
        page = collection.duplicates.page(None, after=None, limit=1)
        assert (page.items, page.waiting) == ([], 2)
    with running(embedded) as client:
        wait_until(lambda: groups(client) == [ids])


def test_copies_that_reach_two_servers_at_once_are_found(settings):
    with running(settings) as one, running(settings) as other, ThreadPoolExecutor(2) as pool:
        batches = [list(map(photo, SUBJECTS)), [photo(each, HALF) for each in SUBJECTS]]
        added = pool.map(lambda client, batch: add(client, *batch), (one, other), batches)
        expected = sorted(map(list, zip(*added, strict=True)))
        assert sorted(groups(one)) == expected


def test_a_video_is_no_copy_of_another_or_of_its_frame(local):
    still = io.BytesIO()
    scene("coffee").save(still, "PNG")
    files = {"a.mp4": clip(("coffee", 1)), "b.mp4": clip(("coffee", 2)), "c.png": still.getvalue()}
    ids = [item["id"] for item in upload(local, files)]
    page = ok(local.get("/v1/duplicates"))
    assert (page["items"], page["without_pixels"]) == ([], 0)
    assert len(search(local, positives=ids[2:], fold_duplicates=True)["results"]) == 2


def test_imported_codes_are_never_called_copies(embedded, tmp_path):
    codes, _ = clustered_codes(30, classes=3)
    with running(collection_of(np.vstack([codes, codes]), embedded, tmp_path)) as client:
        page = ok(client.get("/v1/duplicates"))
        assert (page["items"], page["without_pixels"]) == ([], 60)
        assert len(search(client, positives=[1], limit=99, fold_duplicates=True)["results"]) == 59


def test_a_pictures_own_copy_ranks_first(local):
    upright, *_ = add(local, *map(photo, SUBJECTS), *map(noise, range(5)))
    [turned] = add(local, photo(SUBJECTS[0], TURNED))
    [first, *_] = search(local, positives=[upright])["results"]
    assert (first["id"], first["match"]) == (turned, True)
    example = [("positives", ("a.jpg", photo(SUBJECTS[0], HALF)))]
    assert set(ids_of(ok(local.post("/v1/search/upload", files=example)))[:2]) == {upright, turned}


@pytest.mark.parametrize("side", ["positives", "negatives"])
def test_a_mark_on_a_folded_tile_covers_its_copies(client, side):
    example, *_ = add(client, *map(photo, SUBJECTS))
    add(client, photo("coffee", TURNED))
    [tile] = groups(client)
    asked = {"positives": [example], "fold_duplicates": True}
    started = ok(client.post("/v1/sessions", json=asked))
    [folded] = [[r["id"], *r["duplicates"]] for r in started["results"] if r["duplicates"]]
    assert sorted(folded) == tile
    path = f"/v1/sessions/{started['id']}"
    taught = ok(client.post(f"{path}/feedback", json={side: folded[:1]}))
    assert not set(tile) & {*ids_of(taught), *ids_of(taught, "suggestions")}

    ok(client.post("/v1/concepts", json={"name": "it", "session_id": started["id"]}))
    tile += add(client, photo("coffee", "mirrored"), photo("coffee", "JPEG at quality 60"))
    tagged = ok(client.get("/v1/images/ids", params={"filter": '{"concepts": ["it"]}'}))["ids"]
    shown = ok(client.get(path, params={"show": "matches"}))["results"]
    matches = [each for result in shown for each in (result["id"], *result["duplicates"])]
    assert set(tile) & set(tagged) == set(tile) & set(matches)
    assert set(tile) & set(tagged) == (set(tile) if side == "positives" else set())

    assert set(tile) & set(ids_of(ok(client.post(f"{path}/undo"))))


def test_the_commands(embedded, tmp_path):
    with running(embedded) as client:
        small, other, best = add(client, photo("coffee", HALF), photo("rocket"), photo("coffee"))

    def run(*arguments):
        return CliRunner().invoke(likethese, [*map(str, arguments), "--data", str(embedded.data)])

    assert "1 groups, with 1 spare copies" in run("duplicates").output
    assert json.loads(run("duplicates", "--json").output)["items"][0]["ids"] == [best, small]
    target = tmp_path / "kept.jsonl"
    assert run("duplicates", "--export", target).exit_code == 0
    assert [json.loads(line)["id"] for line in target.read_text().splitlines()] == [other, best]
    assert "exists already" in run("duplicates", "--export", target).output
    assert ".zip" in run("duplicates", "--export", tmp_path / "kept.txt").output
    assert sum(each["count"] for each in json.loads(run("themes", "--json").output)["items"]) == 3
