"""Uploads with their users' own ids."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256

import pytest

from app import limits
from app.limits import ITEMS_BYTES
from app.maintenance import archive
from app.settings import Settings
from app.storage.blobs import original_key, thumbnail_key
from app.storage.store import Store
from core.descriptors.encoder import Encoder
from tests.app.api import listed, ok, problems, refused, running, search, upload
from tests.app.pictures import picture
from tests.core.metadata import with_xmp, xmp
from tests.core.picture_files import SCENE, dng, saved
from tests.core.video_files import clip

ROCKET, COFFEE = picture("rocket"), picture("coffee")
SHOT = saved(SCENE, "JPEG")


def put(client, external_id, content=ROCKET, name="a.jpg", beside=None, **said):
    files = {name: content, **(beside or {})}
    items = [{"external_id": external_id, **said}, *(None for _ in beside or ())]
    return upload(client, files, items=json.dumps(items))[0]


def shown(client, image_id, *fields):
    image = ok(client.get(f"/v1/images/{image_id}"))
    return [image[field] for field in fields]


def original(client, image_id):
    return ok(client.get(f"/v1/images/{image_id}/file")).content


def stored(client):
    return set(client.collection.store.blobs.keys())


def keys_of(*contents):
    hashes = [sha256(each).hexdigest() for each in contents]
    return {key(each) for each in hashes for key in (original_key, thumbnail_key)}


def groups(client):
    list(client.collection.jobs.finish("copies"))
    return [sorted(group["ids"]) for group in ok(client.get("/v1/duplicates"))["items"]]


def test_the_same_bytes_are_stored_once_and_nothing_else_is_shared(client, settings, monkeypatch):
    content = with_xmp(ROCKET, "embedded")
    beside = {"a.jpg.xmp": xmp("secret")}
    put(client, "A", content, beside=beside, tags=["a"], metadata={"cost": 1})
    monkeypatch.delattr(Encoder, "prepare")
    second = put(client, "B", content, "b.jpg", metadata={"price": 2})
    [plain] = upload(client, {"c.jpg": content})
    monkeypatch.undo()
    assert (second["status"], second["id"], second["external_id"]) == ("added", 2, "B")
    assert (plain["status"], plain["id"], plain["external_id"]) == ("added", 3, None)
    assert upload(client, {"d.jpg": content})[0]["status"] == "duplicate"
    fields = ("external_id", "name", "tags", "metadata")
    expected = {
        1: ["A", "a.jpg", ["a", "embedded", "secret"], {"cost": 1}],
        2: ["B", "b.jpg", ["embedded"], {"price": 2}],
        3: [None, "c.jpg", ["embedded"], {}],
    }
    assert {each: shown(client, each, *fields) for each in expected} == expected
    [other] = upload(client, {"other.jpg": COFFEE})
    results = search(client, positives=[other["id"]], fold_duplicates=False)["results"]
    found = {each["id"]: [each[field] for field in fields] for each in results}
    assert {each: found[each] for each in expected} == expected
    assert stored(client) == keys_of(content, COFFEE)
    assert groups(client) == [[1, 2, 3]]

    for chosen in ({"external_ids": ["A", "never"]}, {"ids": [3, 4]}) * 2:
        ok(client.post("/v1/images/delete", json=chosen))
    assert original(client, 2) == content
    assert stored(client) == keys_of(content)
    assert problems(settings) == []
    ok(client.post("/v1/images/delete", json={"external_ids": ["B"]}))
    assert stored(client) == set()
    refused(client.post("/v1/images/delete", json={}), 422, "ids or external_ids")


def test_a_twin_is_still_found_as_a_copy_once_the_first_has_gone(local):
    for external_id in "AB":
        put(local, external_id, picture("rocket", side=256))
    ok(local.delete("/v1/images/1"))
    upload(local, {"a.png": picture("rocket", side=256, format="PNG")})
    assert groups(local) == [[2, 3]]


def test_replacing_keeps_the_id_the_marks_and_what_was_not_sent(client, settings):
    put(client, "A", tags=["old"], metadata={"price": 1, "sale": True})
    put(client, "B")
    put(client, "C", COFFEE)
    ok(client.post("/v1/sessions", json={"positives": [1]}))
    ok(client.patch("/v1/images/1", json={"caption": "mine"}))
    for _ in range(2):
        again = put(client, "A", COFFEE, "new/b.jpg", metadata={"price": 2})
        assert (again["status"], again["id"]) == ("replaced", 1)
    fields = ("name", "tags", "metadata", "caption")
    assert shown(client, 1, *fields) == ["new/b.jpg", ["old"], {"price": 2}, "mine"]
    assert [mark["image_id"] for mark in ok(client.get("/v1/sessions/1"))["marks"]] == [1]
    assert (original(client, 1), original(client, 2)) == (COFFEE, ROCKET)
    codes = [ok(client.get(f"/v1/images/{each}/code")).content for each in (1, 2, 3)]
    assert codes[0] == codes[2] != codes[1]
    assert groups(client) == [[1, 3]]

    put(client, "A", COFFEE, tags=["new"])
    assert shown(client, 1, "tags", "metadata") == [["new"], {"price": 2}]
    assert put(client, "A", b"broken", tags=[])["status"] == "failed"
    assert shown(client, 1, "tags") == [["new"]]
    put(client, "B", COFFEE)
    assert stored(client) == keys_of(COFFEE)
    assert problems(settings) == []


def test_concepts_follow_new_bytes(local):
    for subject in ("rocket", "coffee"):
        upload(local, {f"{n}.jpg": picture(subject, n) for n in range(3)})
    marks = {"positives": [1, 2, 3], "negatives": [4, 5, 6]}
    session = ok(local.post("/v1/sessions", json=marks))
    ok(local.post("/v1/concepts", json={"name": "rockets", "session_id": session["id"]}))
    assert shown(local, put(local, "A", ROCKET)["id"], "concepts") == [["rockets"]]
    assert shown(local, put(local, "A", COFFEE)["id"], "concepts") == [[]]


def test_a_form_takes_external_ids_beside_example_files(local):
    put(local, "A,1")
    put(local, "B", COFFEE)
    form = {"files": {"negatives": ("a.jpg", SHOT)}, "data": {"positive_external_ids": "A,1"}}
    [result] = ok(local.post("/v1/search/upload", **form))["results"]
    assert result["external_id"] == "B"


def test_a_video_and_a_still_replace_each_other(local, embedded):
    video = clip(("astronaut", 2))
    put(local, "A")
    put(local, "B", video, "b.mp4")
    assert [put(local, "A", video)["status"], put(local, "B")["status"]] == ["replaced"] * 2
    assert [bool(shown(local, each, "duration")[0]) for each in (1, 2)] == [True, False]
    assert problems(embedded) == []


def test_concurrent_requests_leave_one_whole_record(client):
    contents = [picture("rocket", n) for n in range(4)]

    def send(n):
        return put(client, "A", contents[n], metadata={"n": n})["status"]

    def merge(n):
        ok(client.patch("/v1/images/1", json={"merge_metadata": {f"key{n}": n, "n": None}}))

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(send, range(4))) == ["added", *["replaced"] * 3]
        [image] = listed(client)
        assert stored(client) == keys_of(contents[image["metadata"]["n"]])
        list(pool.map(merge, range(8)))
    assert shown(client, 1, "metadata") == [{f"key{n}": n for n in range(8)}]


def test_merged_metadata_keeps_to_the_limit(local):
    half = "x" * (limits.METADATA_BYTES // 2)
    put(local, "A", metadata={"a": half, "empty": None})
    refused(local.patch("/v1/images/1", json={"merge_metadata": {"b": half}}), 422, "limit")
    ok(local.patch("/v1/images/1", json={"merge_metadata": {"a": None}}))
    assert shown(local, 1, "metadata") == [{"empty": None}]


def test_a_picture_can_be_given_an_external_id(local):
    upload(local, {"a.jpg": ROCKET, "b.jpg": COFFEE})
    assert ok(local.patch("/v1/images/1", json={"external_id": "A"}))["external_id"] == "A"
    refused(local.patch("/v1/images/2", json={"external_id": "A"}), 409, "Image 1")
    refused(local.patch("/v1/images/1", json={"external_id": None}), 422, "not removed")
    assert put(local, "A", COFFEE)["id"] == 1
    table = ok(local.post("/v1/export", json={"ids": [1, 2], "format": "jsonl"})).text
    assert [json.loads(line)["external_id"] for line in table.splitlines()] == ["A", None]


@pytest.mark.parametrize(
    ("items", "phrase"),
    [
        ([{}], "1 entries for 3 files"),
        ([{"sku": "A"}, {}, {}], "sku"),
        ([{"external_id": ""}, {}, {}], "external_id"),
        ([{"external_id": "A"}, {"external_id": "A"}, {}], "'A' is given to 2 files"),
        ([{"external_id": "A"}, {"external_id": "B"}, {}], "cannot be told apart"),
    ],
)
def test_unclear_items_are_refused_whole(local, items, phrase):
    files = [("a.jpg", ROCKET), ("a.jpg", COFFEE), ("a.xmp", xmp("whose"))]
    parts = [("files", each) for each in files]
    refused(local.post("/v1/images", files=parts, data={"items": json.dumps(items)}), 422, phrase)
    assert listed(local) == []


def test_items_may_be_large_and_add_to_what_the_request_says(local):
    note = "x" * 60_000
    items = [{"external_id": str(n), "tags": ["own"], "metadata": {"n": note}} for n in range(20)]
    files = {f"{n}.jpg": ROCKET for n in range(20)}
    upload(local, files, items=json.dumps(items), tags="all", metadata='{"n": 0, "shop": 1}')
    assert shown(local, 20, "tags", "metadata") == [["all", "own"], {"n": note, "shop": 1}]
    for data in ({"items": " " * (ITEMS_BYTES + 1)}, {"items": [note * 5] * 2}):
        refused(local.post("/v1/images", files={"files": ("a.jpg", ROCKET)}, data=data), 413)


def test_an_uploaded_raw_is_kept_with_its_picture(client, settings, tmp_path):
    raw = dng()
    for _ in range(2):
        upload(client, {"a.dng": raw, "a.jpg": SHOT})
    put(client, "A", SHOT, beside={"a.dng": raw})
    [[attached]] = shown(client, 1, "attachments")
    assert (attached["name"], attached["size"]) == ("a.dng", len(raw))
    exported = ok(client.post("/v1/export", json={"ids": [1], "format": "zip"})).content
    with zipfile.ZipFile(io.BytesIO(exported)) as zipped:
        assert {n: zipped.read(n) for n in zipped.namelist()} == {"1-a.jpg": SHOT, "1-a.dng": raw}

    ok(client.delete("/v1/images/1"))
    assert problems(settings) == []
    archive.backup(client.collection.store, tmp_path / "backup.zip")
    archive.restore(tmp_path / "backup.zip", Settings(tmp_path / "restored"))
    with running(Settings(tmp_path / "restored")) as restored:
        assert ok(restored.get(f"/v1/images/2/attachments/{attached['sha256']}")).content == raw
        restored.collection.store.blobs.delete(original_key(attached["sha256"]))
    [problem] = problems(Settings(tmp_path / "restored"))
    assert "attachment a.dng of image 2" in problem.what
    ok(client.delete("/v1/images/2"))
    assert stored(client) == set()


def test_a_raw_with_an_id_of_its_own_is_a_record(local):
    items = json.dumps([{"external_id": "raw"}, {"external_id": "jpeg"}])
    outcomes = upload(local, {"a.dng": dng(), "a.jpg": SHOT}, items=items)
    assert [(each["status"], each["id"]) for each in outcomes] == [("added", 1), ("added", 2)]


def test_a_backup_holds_bytes_once_and_follows_a_replacement(local, tmp_path, monkeypatch):
    for external_id, content in zip("ABC", (ROCKET, ROCKET, COFFEE), strict=True):
        put(local, external_id, content)
    copy_database = archive.copy_database

    def copy_and_replace(*arguments):
        copy_database(*arguments)
        put(local, "C", SHOT)

    monkeypatch.setattr(archive, "copy_database", copy_and_replace)
    assert archive.backup(local.collection.store, tmp_path / "backup.zip").missing_originals == []
    monkeypatch.undo()
    with zipfile.ZipFile(tmp_path / "backup.zip") as zipped:
        assert sorted(zipped.namelist()[:-1]) == sorted(keys_of(ROCKET, SHOT))
    archive.restore(tmp_path / "backup.zip", Settings(tmp_path / "restored"))
    with running(Settings(tmp_path / "restored")) as restored:
        assert [original(restored, each) for each in (1, 2, 3)] == [ROCKET, ROCKET, SHOT]
    assert problems(Settings(tmp_path / "restored")) == []


@pytest.mark.trial
def test_records_move_to_postgresql_and_object_storage(local, postgres, s3, tmp_path, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    put(local, "A", SHOT, beside={"a.dng": dng()}, metadata={"price": 1})
    for keywords in (["kept", "gone"], ["kept"]):
        for external_id in "BC":
            put(local, external_id, with_xmp(ROCKET, "gone"), beside={"a.xmp": xmp(*keywords)})
    there = Settings(
        tmp_path / "there", database=postgres.new_database(), storage="s3://pictures/records"
    )
    with closing(Store(there)) as target:
        archive.move(local.collection.store, target)
    with running(there) as moved:
        assert listed(moved) == listed(local) and stored(moved) == stored(local)
        assert put(moved, "B", COFFEE)["status"] == "replaced"
        assert put(moved, "C", original(moved, 3))["id"] == 3
        assert shown(moved, 3, "tags") == [["kept"]]
        ok(moved.post("/v1/images/delete", json={"external_ids": ["A", "C"]}))
        assert stored(moved) == keys_of(COFFEE)
    assert problems(there) == []
