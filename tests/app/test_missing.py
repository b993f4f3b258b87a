"""A picture outlives its files, as a running server and the commands show it."""

import io
import json
import shutil

from PIL import Image, ImageEnhance

from app.runtime import open_collection
from app.storage import files
from app.storage.files import File
from tests.app.api import (
    ids_of,
    in_step,
    listed,
    names,
    ok,
    problems,
    refused,
    running,
    search,
    upload,
)
from tests.app.pictures import picture
from tests.app.processes import wait_until


def label_everything(client):
    """Returns the listing. Image 1 is the example of session 1 and of a concept."""
    in_step(client)
    for image in listed(client):
        labels = {"tags": [f"tag {image['id']}"], "metadata": {"n": image["id"]}}
        ok(client.patch(f"/v1/images/{image['id']}", json=labels))
    ok(client.post("/v1/sessions", json={"positives": [1], "negatives": [3]}))
    ok(client.post("/v1/concepts", json={"name": "first", "session_id": 1}))
    return listed(client)


def brightened(content):
    file = io.BytesIO()
    ImageEnhance.Brightness(Image.open(io.BytesIO(content))).enhance(1.1).save(file, "PNG")
    return file.getvalue()


def test_a_missing_picture_is_out_of_sight_and_comes_back_whole(settings, photos, tmp_path):
    with running(settings, [photos]) as client:
        before = label_everything(client)
        marks = ok(client.get("/v1/sessions/1"))["marks"]
        (photos / "coffee").rename(tmp_path / "bin")
        wait_until(lambda: ok(client.get("/v1/stats"))["missing"] == 2)

        assert in_step(client)["removed"] == 2
        assert ok(client.get("/v1/stats"))["images"] == len(listed(client)) == 2
        assert ids_of(search(client, positives=[3])) == [4]
        assert listed(client, filter=json.dumps({"tags": ["tag 1"]})) == []
        assert [tag["name"] for tag in ok(client.get("/v1/facets"))["tags"]] == ["tag 3", "tag 4"]
        assert ok(client.get("/v1/concepts/1"))["images"] == 0
        assert ids_of(ok(client.get("/v1/sessions/1"))) == [4]
        refused(client.get("/v1/images/1"), 404, "missing")
        refused(client.get("/v1/images/1/thumbnail"), 404)
        assert len(list(client.collection.store.blobs.keys())) == 2
        assert ok(client.get("/v1/missing"))["items"] == before[:2]
        ok(client.post("/v1/concepts", json={"name": "first", "session_id": 1}))
    assert problems(settings) == []

    with running(settings, [photos]) as client:
        in_step(client)
        (tmp_path / "bin").rename(photos / "coffee")
        wait_until(lambda: len(listed(client)) == 4)
        assert listed(client)[0] == before[0]
        assert [image["tags"] for image in listed(client)] == [image["tags"] for image in before]
        assert ok(client.get("/v1/sessions/1"))["marks"] == marks
    assert problems(settings) == []


def test_a_folder_renamed_again_and_again_keeps_its_labels(embedded, photos):
    with running(embedded, [photos]) as client:
        before = label_everything(client)
        folder = photos / "coffee"
        for name in ("a", "b", "c"):
            revision = ok(client.get("/v1/stats"))["revision"]
            folder = folder.rename(photos / name)
            # The next rename comes as soon as the scan of this one has begun to write.
            wait_until(lambda: ok(client.get("/v1/stats"))["revision"] > revision)  # noqa: B023
        wait_until(lambda: {"c/0.jpg", "c/1.jpg"} < names(client).keys())
        (folder / "0.jpg").write_bytes(picture("coffee", 5))
        wait_until(lambda: listed(client)[0]["sha256"] != before[0]["sha256"])
        assert [(i["id"], i["tags"]) for i in listed(client)] == [
            (i["id"], i["tags"]) for i in before
        ]


def test_only_a_persons_act_forgets_and_an_upload_brings_back(settings, photos):
    with running(settings, [photos]) as client:
        label_everything(client)
        for path in ("coffee/0.jpg", "coffee/1.jpg", "rocket/0.jpg"):
            (photos / path).unlink()
        wait_until(lambda: ok(client.get("/v1/missing"))["total"] == 3)
        [item] = upload(client, {"again.jpg": picture("coffee", 0)})
        assert (item["status"], item["id"], listed(client)[0]["tags"]) == ("added", 1, ["tag 1"])
        ok(client.delete("/v1/images/2"))
        assert ids_of(ok(client.get("/v1/missing")), "items") == [3]
        ok(client.delete("/v1/missing"))
        (photos / "rocket/0.jpg").write_bytes(picture("rocket", 0))
        assert wait_until(lambda: names(client).get("rocket/0.jpg")) == 5
        assert (listed(client)[-1]["tags"], ok(client.get("/v1/stats"))["missing"]) == ([], 0)


def test_an_edit_keeps_the_id_name_and_concepts_but_no_stale_thumbnail(embedded, photos):
    path = photos / "coffee/0.jpg"
    with running(embedded, [photos]) as client:
        label_everything(client)
        before = ok(client.patch("/v1/images/1", json={"name": "my cup"}))
        old = ok(client.get("/v1/images/1/thumbnail"))
        assert "no-cache" in old.headers["cache-control"]
        cached = {"If-None-Match": old.headers["etag"]}
        assert client.get("/v1/images/1/thumbnail", headers=cached).status_code == 304
        versioned = f"/v1/images/1/thumbnail?v={before['sha256'][:16]}"
        assert "max-age" in client.get(versioned).headers["cache-control"]

        # As exiftool saves.
        path.rename(f"{path}_original")
        path.write_bytes(brightened(picture("coffee", 0)))
        wait_until(lambda: listed(client)[0]["sha256"] != before["sha256"])
        for kept in ("id", "name", "tags", "metadata", "concepts", "paths", "added_at"):
            assert listed(client)[0][kept] == before[kept]
        assert len(listed(client)) == 4
        assert ok(client.get("/v1/images/1/thumbnail", headers=cached)).content != old.content
        assert "no-cache" in client.get(versioned).headers["cache-control"]


def test_a_slow_save_is_an_edit_and_a_reused_name_is_not(embedded, photos):
    saved, reused = photos / "coffee/0.jpg", photos / "rocket/0.jpg"
    with running(embedded, [photos]) as client:
        label_everything(client)
        saved.unlink()
        reused.unlink()
        wait_until(lambda: len(listed(client)) == 2)
        saved.write_bytes(brightened(picture("coffee", 0)))
        reused.write_bytes(picture("chelsea"))
        wait_until(lambda: len(listed(client)) == 4)
        assert (names(client)["coffee/0.jpg"], names(client)["rocket/0.jpg"]) == (1, 5)
        assert ids_of(ok(client.get("/v1/missing")), "items") == [3]


def test_editing_one_of_two_copies_leaves_both_labelled(embedded, photos):
    shutil.copy(photos / "coffee/0.jpg", photos / "copy.jpg")
    with running(embedded, [photos]) as client:
        label_everything(client)
        (photos / "coffee/0.jpg").write_bytes(brightened(picture("coffee", 0)))
        wait_until(lambda: len(listed(client)) == 5)
        both = [(i["name"], i["tags"]) for i in listed(client) if i["id"] in (1, 5)]
        assert both == [("copy.jpg", ["tag 1"]), ("coffee/0.jpg", ["tag 1"])]


def test_check_drops_the_paths_that_a_picture_has_left(embedded, photos):
    with open_collection(embedded, create=True) as collection:
        collection.add([photos], lambda *_: None)
        old = photos.with_name("old name")
        left = File.of(old, old / "coffee/0.jpg", "", photos.stat().st_dev)
        with collection.store.database.write() as connection:
            files.link(connection, left, collection.catalog.get(1).sha256, 1)
        [problem] = collection.check(repair=True).problems
        assert "paths that they have left" in problem.what
        assert collection.catalog.get(1).paths == [str(photos / "coffee/0.jpg")]
        assert collection.originals.unavailable([1, 2, 9]) == [9]
        (photos / "coffee/1.jpg").unlink()
        assert collection.originals.unavailable([1, 2]) == [2]
