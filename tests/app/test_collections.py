"""Several collections in one server."""

import json
import shutil
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import text

from app.errors import NotFoundError
from app.ingestion.sources.vectors.arrays import CodeFile
from app.jobs import jobs, runner
from app.runtime import Runtime, open_collection
from app.storage.blobs import FolderBlobs
from tests.app.api import (
    Within,
    bearer,
    ids_of,
    in_step,
    listed,
    names,
    new_collection,
    ok,
    refused,
    running,
    search,
    upload,
    upload_subjects,
)
from tests.app.pictures import picture
from tests.app.processes import wait_until
from tests.app.test_access import CALLS

OF_A_COLLECTION = [
    call for call in CALLS if not call[1].startswith(("/v1/collections", "/metrics"))
]


def collections(client, **options):
    items = ok(client.get("/v1/collections", **options))["items"]
    return {each["name"]: each["images"] for each in items}


def places(client):
    """The folders and schemas that named collections have."""
    store = client.collections.default.store
    found = {path.name for path in store.settings.data.glob("collections/*")}
    if not store.database.embedded:
        with store.database.read() as connection:
            own = "SELECT uuid FROM collections JOIN pg_namespace ON nspname = 'likethese_' || uuid"
            found.update(connection.scalars(text(own)))
    return found


def test_each_has_its_own_pictures_features_sessions_and_concepts(settings):
    with running(settings) as client:
        shop, art = new_collection(client, "shop"), new_collection(client, "art", features="pixels")
        upload(client, {"mine.jpg": picture("coffee")})
        rockets = upload_subjects(shop, 2, ("rocket", "coffee"))["rocket"]
        assert upload(art, {"same.jpg": picture("coffee")})[0]["status"] == "added"
        ok(shop.post("/v1/sessions", json={"positives": rockets}))
        ok(shop.post("/v1/concepts", json={"name": "rockets", "session_id": 1}))
        ranking = ids_of(search(shop, positives=[1]))
        ok(art.delete("/v1/images/1"))
    with running(settings) as client:
        shop, art = Within(client, "shop"), Within(client, "art")
        assert collections(client) == {"default": 1, "art": 0, "shop": 4}
        assert ids_of(search(shop, positives=[1])) == ranking
        assert names(client) == names(Within(client, "default")) == {"mine.jpg": 1}
        assert ok(client.get("/v1/images/1/file")).content == picture("coffee")
        for each, features, count in ((client, "hog", 0), (shop, "hog", 1), (art, "pixels", 0)):
            assert ok(each.get("/v1/stats"))["features"] == features
            assert ok(each.get("/v1/sessions"))["total"] == count
            assert len(ok(each.get("/v1/concepts"))["items"]) == count
        default, *others = (each.current for each in client.collections.open_ones())
        assert sum(each.encoding().encoder is default.encoding().encoder for each in others) == 1


def test_one_made_by_name_alone_answers_as_empty_and_takes_any_first_content(local, embedded):
    blank = new_collection(local, "codes")
    for method, path in OF_A_COLLECTION:
        if method != "POST":
            assert (
                blank.request(method, path).status_code == local.request(method, path).status_code
            )
    assert ok(blank.get("/v1/stats"))["features"] is None
    np.save(embedded.data / "codes.npy", np.eye(5, dtype=np.uint8))
    with open_collection(replace(embedded, features=None, collection="codes")) as collection:
        assert collection.store.state().epoch is None
        assert sum(collection.import_codes(CodeFile(embedded.data / "codes.npy"))) == 5
    assert ok(blank.get("/v1/stats"))["bits"] == 40
    assert len(ids_of(search(blank, positives=[1]))) == 4
    query = {"positives": picture("rocket")}
    assert ids_of(ok(new_collection(local, "empty").post("/v1/search/upload", files=query))) == []


def test_bad_names_and_features_are_refused_and_leave_nothing(local, tmp_path):
    for name in ("", "Shop", "a/b", "..", "-a", "é", "a b", "a\n", "a\0", "a';--", "a" * 64, 1):
        refused(local.post("/v1/collections", json={"name": name}), 422, "name")
    for choice in ({"features": str(tmp_path)}, {"features": "hog", "regions": 4}, {"size": 1}):
        refused(local.post("/v1/collections", json={"name": "a", **choice}), 422)
    assert places(local) == set()
    new_collection(local, "con")
    for name in ("con", "default"):
        refused(local.post("/v1/collections", json={"name": name}), 409, "already")
    refused(local.delete("/v1/collections/default"), 409)
    for path in ("CON", "a%00/stats", "a/stats", "con/collections", "con/collections/con/stats"):
        refused(local.get(f"/v1/collections/{path}"), 404)


def test_links_stay_in_the_collection_and_only_named_content_is_cached(local):
    shop, theirs = new_collection(local, "shop"), {"thumbnail": "/v1/theirs"}
    upload(shop, {"a.jpg": picture("rocket")}, metadata=json.dumps(theirs))
    crop = {"id": 1, "box": [0, 0, 0.5, 0.5]}
    query = {"positives": [1], "crops": [crop], "filter": {"metadata": theirs}}
    session = ok(shop.post("/v1/sessions", json=query))
    assert session["filter"]["metadata"] == listed(shop)[0]["metadata"] == theirs
    for each in (*session["marks"], *ok(shop.get("/v1/sessions"))["items"]):
        assert each["thumbnail"].startswith("/v1/collections/shop/")
        assert "max-age" not in ok(local.get(each["thumbnail"])).headers["cache-control"]
    version = {"v": listed(shop)[0]["sha256"][:16]}
    kept = ok(shop.get("/v1/images/1/thumbnail", params=version))
    assert "max-age" in kept.headers["cache-control"]
    assert ok(shop.get("/v1/images/?limit=1"))["total"] == 1  # By a redirect.

    ok(local.delete("/v1/collections/shop"))
    upload(new_collection(local, "shop"), {"b.jpg": picture("coffee")})
    tag = {"If-None-Match": f'W/"{version["v"]}"'}
    assert ok(shop.get("/v1/images/1/thumbnail", headers=tag)).content != kept.content


def test_a_limited_key_learns_nothing_of_the_others(client):
    upload(new_collection(client, "ours"), {"a.jpg": picture("rocket")})
    limited = bearer(client, can_write=True, only=["ours"])

    def replies():
        calls = [("GET", "/v1/collections"), ("GET", "/metrics"), *OF_A_COLLECTION]
        calls += [(method, "/v1/collections/secret") for method in ("GET", "DELETE")]
        calls += [(m, p.replace("/v1", "/v1/collections/secret")) for m, p in OF_A_COLLECTION]
        got = [client.request(*call, headers=limited) for call in calls]
        got.append(client.post("/v1/collections", json={"name": "secret"}, headers=limited))
        assert {reply.status_code for reply in got[1:]} == {403, 404}
        return [(reply.status_code, reply.text) for reply in got]

    before = replies()
    for each in (client, new_collection(client, "secret")):
        upload_subjects(each, 1)
    assert replies() == before
    assert collections(client, headers=limited) == {"ours": 1}
    ok(Within(client, "ours").delete("/v1/images/1", headers=limited))
    refused(client.delete("/v1/collections/ours", headers=limited), 403, "limited")
    assert "secret" not in ok(client.get("/metrics")).text

    ok(client.delete("/v1/collections/ours"))
    refused(new_collection(client, "ours").get("/v1/stats", headers=limited), 404)
    assert collections(client, headers=limited) == {}


def test_a_read_only_key_reads_a_named_collection_and_changes_nothing(local):
    shop = new_collection(local, "shop")
    upload_subjects(shop, 1)
    local.headers.update(bearer(local, can_write=False, only=["shop", "default"]))
    ok(shop.post("/v1/sessions", json={"positives": [1]}))
    ok(local.get("/v1/stats"))
    refused(shop.delete("/v1/images/1"), 403, "read-only")


def test_a_server_follows_what_another_process_makes_and_deletes(client, settings, photos):
    with open_collection(replace(settings, collection="new"), create=True) as collection:
        collection.add([photos], lambda *_: None)
    new = Within(client, "new")
    assert len(ids_of(search(new, positives=[1]))) == 3
    with closing(Runtime(settings)) as other:
        other.collections.delete(other.collections.stores.require("new"))
        refused(new.get("/v1/stats"), 404, "no collection named 'new'")
        assert places(client) == set()
        other.collections.create("new", settings)
    assert listed(new) == []


def test_a_command_hears_that_its_collection_was_deleted(client, settings, photos):
    def add_after_a_deletion():
        with open_collection(replace(settings, collection="new"), create=True) as collection:
            collection.current.choose_encoding()
            ok(client.delete("/v1/collections/new"))
            collection.add([photos], lambda *_: None)

    with pytest.raises(NotFoundError, match="deleted meanwhile"):
        add_after_a_deletion()
    assert places(client) == set()
    assert listed(client) == []


def test_deleting_during_an_upload_leaves_nothing(settings, tmp_path, monkeypatch):
    put, once = FolderBlobs.put, threading.Lock()

    def delete_then_put(*arguments):
        if once.acquire(blocking=False):
            ok(client.delete("/v1/collections/shop"))
        put(*arguments)

    with running(replace(settings, storage=(tmp_path / "files").as_uri())) as client:
        shop = new_collection(client, "shop")
        upload_subjects(shop, 1)
        monkeypatch.setattr(FolderBlobs, "put", delete_then_put)
        refused(shop.post("/v1/images", files={"files": picture("rocket", 9)}), 404, "'shop'")
        wait_until(lambda: not places(client) and not list(tmp_path.glob("files/*")))
        assert upload(client, {"a.jpg": picture("rocket")})[0]["id"] == 1


def test_a_damaged_one_hides_no_other_and_can_be_deleted(embedded):
    with running(embedded) as client:
        new_collection(client, "lost")
        [lost] = places(client)
        upload_subjects(new_collection(client, "shop"), 1)
    shutil.rmtree(embedded.data / "collections" / lost)
    with running(embedded) as client:
        assert collections(client) == {"default": 0, "lost": None, "shop": 4}
        refused(Within(client, "lost").get("/v1/stats"), 409, "is gone")
        ok(client.delete("/v1/collections/lost"))


def test_a_watched_folder_passes_over_every_collections_stored_files(embedded, photos):
    settings = replace(embedded, data=photos / "data")
    with running(settings) as client:
        upload(new_collection(client, "private"), {"a.jpg": picture("chelsea")})
        upload(client, {"b.jpg": picture("astronaut")})
    for name, expected in (("default", 5), ("photos", 4)):
        with running(replace(settings, collection=name), [photos]) as client:
            in_step(Within(client, name))
            assert collections(client)[name] == expected


def test_endless_upkeep_in_one_collection_does_not_starve_another(embedded, monkeypatch):
    turns = []

    def endless(own):
        while True:
            turns.append(own._current.store.settings.collection)
            yield

    with running(embedded) as client:
        new_collection(client, "a", features="hog")
        new_collection(client, "b", features="hog")
    monkeypatch.setattr(runner, "_TURN_SECONDS", 0)
    monkeypatch.setattr(jobs.Jobs, "work", endless)
    with running(embedded):
        wait_until(lambda: len(turns) >= 6)
    assert turns[:6] == ["default", "a", "b"] * 2
