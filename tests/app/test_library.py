"""Facts from files, sidecars and the user, from the folder to the API."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from app import limits
from app.jobs import backlog
from app.maintenance.archive import backup, restore
from app.settings import Settings
from core.decoding import colour_tags
from core.descriptors.encoder import Encoder
from core.exports.keywords import Lists
from core.exports.packet import Packet
from core.facts import values
from tests.app.api import in_step, listed, names, ok, problems, refused, running, upload
from tests.app.pictures import picture
from tests.app.processes import wait_until
from tests.core.metadata import takeout, with_xmp, xmp
from tests.core.picture_files import SCENE, assert_shows, dng, linear, png_16_bit, png_chunk, saved

ROCKET, COFFEE = picture("rocket"), picture("coffee")
SHOT = saved(SCENE, "JPEG")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "library").mkdir()
    return tmp_path / "library"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def add(client, folder, files=None):
    write(folder, files or {})
    return client.collection.add([folder], lambda done, total: None)


def shown(client, *fields, id=1):
    image = ok(client.get(f"/v1/images/{id}"))
    return [image[field] for field in fields]


def patch(client, id=1, **change):
    return ok(client.patch(f"/v1/images/{id}", json=change))


def judged(client, session=1):
    marks = ok(client.get(f"/v1/sessions/{session}"))["marks"]
    return [(mark["image_id"], mark["positive"]) for mark in marks]


def test_what_files_say_fits_what_the_api_takes():
    assert (values.LONGEST_KEYWORD, values.LONGEST_CAPTION) == (
        limits.NAME_LENGTH,
        limits.CAPTION_LENGTH,
    )


def test_sidecars_come_change_break_and_go(client, folder):
    google = takeout(description="lake", place=(46.5, 7.5))
    own = with_xmp(ROCKET, "inside", xmp_Rating=4, dc_description=["dawn"])
    add(client, folder, {"a.jpg": own, "A.XMP": xmp("one"), "a.jpg.suppl.json": google})
    assert shown(client, "tags", "caption", "rating", "place", "taken_at") == [
        *(["inside", "one"], "lake", 4),
        *({"latitude": 46.5, "longitude": 7.5}, "2017-07-14T12:00:00"),
    ]
    revision = ok(client.get("/v1/stats"))["revision"]
    assert add(client, folder).unchanged == 1
    assert ok(client.get("/v1/stats"))["revision"] == revision

    assert add(client, folder, {"A.XMP": xmp("second", xmp_Rating=0)}).updated == 1
    assert shown(client, "tags", "rating") == [["inside", "second"], None]
    assert ok(client.get("/v1/changes", params={"since": revision}))["images"] == [1]

    write(folder, {"A.XMP": b"<x:xmp"})
    for change in ({}, {}, {"a.jpg": with_xmp(ROCKET, "inside")}):
        assert "A.XMP was passed over" in add(client, folder, change).warnings[0].reason
        assert shown(client, "tags") == [["inside", "second"]]
    assert "A.XMP" in shown(client, "warning")[0]

    (folder / "A.XMP").unlink()
    (folder / "a.jpg.suppl.json").unlink()
    assert add(client, folder).warnings == []
    assert shown(client, "tags", "place", "taken_at", "warning") == [["inside"], None, None, None]


def test_changed_metadata_does_not_run_the_model(embedded, folder, monkeypatch):
    with running(replace(embedded, features="dinov2", regions=4)) as client:
        add(client, folder, {"a.jpg": with_xmp(ROCKET, "old"), "b.jpg": COFFEE})
        ok(client.post("/v1/sessions", json={"positives": [1], "negatives": [2]}))
        ok(client.post("/v1/concepts", json={"name": "rockets", "session_id": 1}))
        before = [client.get(f"/v1/images/1/{part}").content for part in ("code", "regions")]
        seen, frames = [], Encoder.frames
        monkeypatch.setattr(Encoder, "frames", lambda *given: seen.append(1) or frames(*given))
        add(client, folder, {"a.jpg": with_xmp(ROCKET, "newer")})
        assert shown(client, "tags", "concepts") == [["newer"], ["rockets"]]
        assert before == [client.get(f"/v1/images/1/{p}").content for p in ("code", "regions")]
        assert judged(client) == [(1, True), (2, False)]
        assert len(seen) == 1  # Each `add` warms the model up.
        add(client, folder, {"a.jpg": picture("rocket", 1)})
        assert len(seen) == 3


def test_what_the_user_sets_wins_and_lasts(settings, folder, tmp_path):
    said = {"xmp_Rating": 4, "dc_description": ["dawn"], "exif_DateTimeOriginal": "2001-02-03"}
    fields = ("tags", "caption", "rating", "place", "taken_at")
    place = {"latitude": 0, "longitude": -7.5}
    chosen = [["both", "mine"], None, 0, place, "1980-01-02T03:04:05"]
    with running(settings) as client:
        add(client, folder, {"a.jpg": with_xmp(ROCKET, "both", "theirs", "wrong", **said)})
        patch(client, tags=["both", "theirs", "mine"], caption=None, rating=0, place=place)
        patch(client, taken_at="1980-01-02T03:04:05+09:00")
        ok(client.post("/v1/tags", json={"ids": [1], "add": ["both"]}))
        add(client, folder, {"a.jpg": with_xmp(picture("rocket", 1), "wrong", **said)})
        (folder / "a.jpg").rename(folder / "b.jpg")
        add(client, folder)
        assert shown(client, *fields) == chosen
        backup(client.collection.store, tmp_path / "backup.zip")
    restore(tmp_path / "backup.zip", restored := Settings(tmp_path / "restored"))
    with running(restored) as client:
        add(client, folder, {"b.xmp": xmp("wrong", **said)})
        assert shown(client, *fields) == chosen
        patch(client, reset=["tags", "caption", "taken_at"])
        expected = [["both", "mine", "wrong"], "dawn", 0, place, "2001-02-03T00:00:00"]
        assert shown(client, *fields) == expected


def test_bad_facts_are_refused(local):
    upload(local, {"a.jpg": ROCKET})
    for bad in ({"rating": 6}, {"taken_at": 2019}, {"taken_at": "May"}, {"place": {"latitude": 1}}):
        refused(local.patch("/v1/images/1", json=bad), 422, *bad)


def test_copies_pool_their_sidecars_whichever_came_first(local, folder):
    add(local, folder, {"z.jpg": ROCKET, "z.xmp": xmp("z", xmp_Rating=1)})
    add(local, folder, {"a.jpg": ROCKET, "a.xmp": xmp("a", xmp_Rating=5)})
    assert shown(local, "tags", "rating") == [["a", "z"], 5]
    (folder / "a.jpg").unlink()
    add(local, folder)
    assert shown(local, "tags", "rating") == [["z"], 1]


def test_a_date_outlasts_the_name_that_held_it(local, folder):
    add(local, folder, {"IMG-20190714-WA0003.jpg": ROCKET})
    (folder / "IMG-20190714-WA0003.jpg").rename(folder / "launch.jpg")
    add(local, folder)
    assert shown(local, "name", "taken_at") == ["launch.jpg", "2019-07-14T00:00:00"]


def test_too_many_keywords_leave_room_for_tags(local):
    [item] = upload(local, {"a.jpg": with_xmp(ROCKET, "x" * 300, *map(str, range(300)))})
    assert item["status"] == "added" and "keywords were left out" in item["warning"]
    assert "mine" in patch(local, tags=[*shown(local, "tags")[0], "mine"])["tags"]


def test_the_watcher_follows_sidecars(embedded, folder):
    write(folder, {"trip/a(1).jpg": ROCKET})
    with running(embedded, [folder]) as client:
        in_step(client)
        write(folder, {"trip/a(1).xmp": xmp("sea"), "trip/a.jpg(1).json": takeout(description="x")})
        wait_until(lambda: shown(client, "tags", "caption") == [["sea"], "x"])
        (folder / "trip/a(1).xmp").unlink()
        wait_until(lambda: shown(client, "tags", "caption") == [[], "x"])


def test_an_upload_takes_sidecars(client):
    files = {"t/a.xmp": xmp("sea"), "t/a.jpg": ROCKET, "t/b.jpg": COFFEE, "t/b.jpg.json": b"{"}
    items = upload(client, files | {"a.xmp": xmp("lost")}, tags=["mine"])
    assert [(item["status"], item["id"], bool(item["warning"])) for item in items] == [
        *(("sidecar", 1, False), ("added", 1, False), ("added", 2, True), ("sidecar", 2, True)),
        ("failed", None, False),
    ]
    upload(client, {"t/a.jpg": ROCKET})
    assert shown(client, "tags") == [["mine", "sea"]]
    upload(client, {"t/a.jpg": ROCKET, "t/a.xmp": xmp("lake")})
    assert shown(client, "tags") == [["lake", "mine"]]


def test_sidecars_that_were_given_back_change_nothing(local, folder):
    tree = ["Places|Lake"]
    files = {"a.jpg": with_xmp(ROCKET, "Lake", "wrong", lr_hierarchicalSubject=tree)}
    add(local, folder, files | {"b.jpg": COFFEE})
    patch(local, tags=["Lake", "Places", "a/b", "my  own"])
    ok(local.post("/v1/sessions", json={"positives": [1], "negatives": [2]}))
    ok(local.post("/v1/concepts", json={"name": "rockets", "session_id": 1}))
    before = listed(local)
    ok(local.post("/v1/sidecars", json={}))
    assert add(local, folder).updated == 1
    assert listed(local) == before


def test_uploaded_copies_pool_their_sidecars_and_a_record_has_its_latest(client):
    def sent(name, *keywords, **fields):
        files = {f"{name}.jpg": ROCKET, f"{name}.xmp": xmp(*keywords)}
        return shown(client, "tags", id=upload(client, files, **fields)[0]["id"])[0]

    assert sent("x/a", "one") == ["one"]
    assert sent("y/a", "two") == ["one", "two"]
    assert sent("x/a", "three") == ["three", "two"]
    record = '[{"external_id": "A"}, null]'
    assert [sent(name, name, items=record) for name in "ab"] == [["a"], ["b"]]


def test_of_an_uploaded_photo_library_only_the_originals_are_added(local):
    files = {"originals/0/a.jpg": ROCKET, "resources/derivatives/a.jpg": COFFEE}
    kept, other = upload(local, {f"P.photoslibrary/{name}": each for name, each in files.items()})
    assert (kept["status"], other["error"]) == ("added", "not an original of its photo library")
    assert len(listed(local)) == 1


def test_a_keyword_goes_when_it_is_removed_from_any_file_that_had_it(client, folder):
    def tags(files):
        add(client, folder, files)
        return " ".join(shown(client, "tags")[0])

    def inside(*keywords, jpeg=ROCKET):
        return {"a.jpg": with_xmp(jpeg, *keywords, lr_hierarchicalSubject=keywords)}

    assert tags(inside("a", "b", "c") | {"a.jpg.json": takeout()}) == "a b c"
    assert tags({"a.xmp": xmp(xmp_Rating=3)}) == "a b c"
    assert tags({"a.xmp": xmp("A", "b", "c", "d")}) == "A b c d"
    assert tags({"a.xmp": xmp("b", "c", "d")}) == "b c d"
    assert tags(inside("a", "c", "e")) == "c d e"
    for name in ("a.jpg", "a.xmp"):
        (folder / name).rename(folder / name.replace("a.", "z."))
    assert tags({}) == "c d e"
    for name in ("z.jpg", "z.xmp"):
        (folder / name).rename(folder / name.replace("z.", "a."))
    assert tags({}) == "c d e"

    patch(client, tags=["c", "d", "mine"])
    ok(client.post("/v1/sidecars", json={}))
    written = Lists.of(Packet((folder / "a.xmp").read_bytes()))
    assert {*written.flat, *written.lightroom} == {"b", "c", "d", "mine"}
    assert tags({}) == "c d mine"
    assert tags({"a.xmp": xmp("a", "c", "d")}) == "a c d mine"
    assert tags({"a.xmp": xmp("c")}) == "c mine"
    (folder / "a.xmp").unlink()
    assert tags({}) == "a c mine"


@pytest.mark.parametrize("later", [ROCKET, with_xmp(COFFEE, xmp_Rating=2)], ids=["bare", "other"])
def test_a_stripped_or_replaced_original_leaves_its_sidecar_the_keywords(local, folder, later):
    add(local, folder, {"a.jpg": with_xmp(ROCKET, "both", "inside"), "a.xmp": xmp("both")})
    add(local, folder, {"a.jpg": later})
    assert shown(local, "tags") == [["both"]]


def forget_facts(settings):
    """As a release without them left the collection."""
    with closing(sqlite3.connect(settings.data / "collection.sqlite")) as database, database:
        database.executescript("""
            DELETE FROM facts; DELETE FROM tags WHERE from_file; UPDATE images SET rating = NULL;
            UPDATE files SET sidecars = NULL, sidecar_facts = NULL;
        """)


def test_an_older_collection_gains_facts(embedded, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "_LEAST_REST_SECONDS", 0)
    with running(embedded) as client:
        add(client, folder, {"a.jpg": with_xmp(ROCKET, "in", xmp_Rating=2), "a.xmp": xmp("by")})
        upload(client, {"b.jpg": with_xmp(COFFEE, "sent")})
    forget_facts(embedded)
    folder.rename(tmp_path / "unplugged")
    with running(embedded) as client:
        wait_until(lambda: shown(client, "tags", id=2) == [["sent"]])
        wait_until(lambda: ok(client.get("/v1/stats"))["awaiting_facts"] == 1)
        patch(client, rating=5)
        (tmp_path / "unplugged").rename(folder)
        wait_until(lambda: ok(client.get("/v1/stats"))["awaiting_facts"] == 0)
        assert shown(client, "tags", "rating") == [["by", "in"], 5]
        forget_facts(embedded)
        add(client, folder)
        assert [image["tags"] for image in listed(client)] == [["by", "in"], ["sent"]]


def test_an_older_collection_sees_misread_colour_again(local, embedded, folder, monkeypatch):
    def seen(image_id):
        return [local.get(f"/v1/images/{image_id}/{of}").content for of in ("code", "thumbnail")]

    samples = (linear(SCENE) * 65535).astype("uint16")
    content = png_16_bit(samples, png_chunk(b"gAMA", (100_000).to_bytes(4)))
    with monkeypatch.context() as patched:
        patched.setattr(colour_tags, "colour_space", lambda *_: None)
        add(local, folder, {"a.png": content})
    ok(local.post("/v1/sessions", json={"positives": [1]}))
    misread = seen(1)
    forget_facts(embedded)
    add(local, folder)
    assert_shows(seen(1)[1])
    upload(local, {"same pixels.png": content + b"\0"})
    assert misread[0] != seen(1)[0] == seen(2)[0]
    assert judged(local) == [(1, True)] and problems(embedded) == []


@pytest.mark.parametrize("first", ["a.dng", "a.JPG"])
def test_a_raw_and_its_jpeg_are_one_picture(client, folder, first):
    files = {"a.dng": dng(), "a.JPG": SHOT}
    add(client, folder, {first: files[first], "a.dng.xmp": xmp("raw")})
    ok(client.post("/v1/tags", json={"ids": [1], "add": ["mine"]}))
    add(client, folder, {name: files[name] for name in files.keys() - {first}})
    assert add(client, folder).skipped_because["RAW beside its JPEG"] == 1
    assert names(client) == {"a.JPG": 1}
    paths = [str(folder / name) for name in ("a.JPG", "a.dng")]
    assert shown(client, "tags", "paths", "camera") == [["mine", "raw"], paths, "Test"]
    add(client, folder, {"a.dng.xmp": xmp("again")})
    (folder / "a.JPG").unlink()
    add(client, folder)
    assert shown(client, "name", "tags") == ["a.dng", ["again", "mine"]]
    add(client, folder, {"a.JPG": SHOT})
    assert names(client) == {"a.JPG": 1}
    assert ok(client.get("/v1/missing"))["total"] == 0


def test_a_pair_that_was_two_pictures_loses_nothing(settings, folder):
    with running(settings) as client:
        add(client, folder, {"a.jpg": SHOT, "b.dng": dng(), "c.jpg": COFFEE})
        patch(client, tags=["jpeg"], metadata={"k": 1})
        patch(client, 2, tags=["raw"], rating=5, metadata={"k": 2, "l": 2})
        ok(client.post("/v1/sessions", json={"positives": [2], "negatives": [3]}))
        ok(client.post("/v1/concepts", json={"name": "scene", "session_id": 1}))
        ok(client.post("/v1/sessions", json={"positives": [3], "negatives": [1]}))
        ok(client.post("/v1/sessions/2/feedback", json={"positives": [2]}))
        (folder / "b.dng").rename(folder / "a.dng")
        add(client, folder)
        assert names(client) == {"a.jpg": 1, "c.jpg": 3}
        expected = [["jpeg", "raw"], 5, {"k": 1, "l": 2}, ["scene"]]
        assert shown(client, "tags", "rating", "metadata", "concepts") == expected
        assert judged(client) == [(1, True), (3, False)]
        assert judged(client, 2) == [(3, True), (1, True)]
    assert problems(settings) == []


def test_the_watcher_keeps_a_pair_as_one(embedded, folder):
    write(folder, {"a.dng": dng(), "a.jpg": SHOT})
    with running(embedded, [folder]) as client:
        assert in_step(client)["added"] == 1
        (folder / "a.jpg").unlink()
        wait_until(lambda: names(client) == {"a.dng": 1})


def test_pictures_that_only_share_a_name_stay_two(local, folder):
    add(local, folder, {"a.dng": dng(), "a.jpg": COFFEE})
    assert add(local, folder).unchanged == len(names(local)) == 2


def test_an_uploaded_pair_is_one(local):
    items = upload(local, {"a.dng": dng(), "a.jpg": SHOT, "a.dng.xmp": xmp("raw")})
    assert [item["status"] for item in items] == ["duplicate", "added", "sidecar"]
    assert [image["tags"] for image in listed(local)] == [["raw"]]


def test_excluding_loses_nothing_that_a_person_said(embedded, folder):
    small = {f"P/resources/{n}.jpg": picture("chelsea", n) for n in range(2)}
    with running(embedded) as client:
        add(client, folder, small | {"a.jpg": ROCKET, "rejects/b.jpg": COFFEE})
        ok(client.post("/v1/tags", json={"ids": [1, 4], "add": ["mine"]}))
        (folder / "P").rename(folder / "P.photoslibrary")
        for n in range(2):  # As a release without the rule indexed them.
            client.collection.add([folder / f"P.photoslibrary/resources/{n}.jpg"], lambda *_: None)
    with running(replace(embedded, exclude=("rejects/",)), [folder]) as client:
        in_step(client)
        assert sorted(names(client).values()) == [1, 3]
        write(folder, {"rejects/c.jpg": picture("astronaut"), "z.jpg": picture("rocket", 1)})
        wait_until(lambda: "z.jpg" in names(client))
        assert len(names(client)) == 3
    with running(embedded) as client:
        add(client, folder)
        assert shown(client, "tags", id=4) == [["mine"]]
