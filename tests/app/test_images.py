import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from app.storage.blobs import original_key, thumbnail_key
from tests.app.api import ids_of, listed, ok, refused, running, search, upload, upload_subjects
from tests.app.pictures import picture


def test_a_bad_file_fails_alone_and_the_order_is_kept(client):
    cat = picture("chelsea")
    files = {"cat.jpg": cat, "page.jpg": b"<html>", "again.jpg": cat, "empty.png": b""}
    items = upload(client, files | {"cup.png": picture("coffee", format="PNG")})
    assert [(item["name"], item["status"]) for item in items] == [
        ("cat.jpg", "added"),
        ("page.jpg", "failed"),
        ("again.jpg", "duplicate"),
        ("empty.png", "failed"),
        ("cup.png", "added"),
    ]
    assert items[2]["id"] == items[0]["id"]
    assert "not a picture" in items[1]["error"]
    assert "empty" in items[3]["error"]
    assert ok(client.get("/v1/stats"))["images"] == 2


def test_the_same_picture_from_many_clients_is_added_once(client):
    files = {f"{n}.jpg": picture("rocket", n) for n in range(4)}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: upload(client, files), range(6)))
    for same in zip(*replies, strict=True):
        assert sorted(item["status"] for item in same) == ["added"] + ["duplicate"] * 5
        assert len({item["id"] for item in same}) == 1


def test_original_thumbnail_and_code(client):
    content = picture("astronaut", side=600, taken="2024:06:01 12:30:00")
    [item] = upload(client, {"a.jpg": content})
    at = f"/v1/images/{item['id']}"
    image = ok(client.get(at))
    assert (image["width"], image["taken_at"]) == (600, "2024-06-01T12:30:00")
    assert ok(client.get(f"{at}/file")).content == content
    thumbnail = Image.open(io.BytesIO(ok(client.get(f"{at}/thumbnail")).content))
    assert thumbnail.size == (384, 384)
    assert not thumbnail.getexif()
    assert Image.open(io.BytesIO(ok(client.get(f"{at}/preview")).content)).size == (600, 600)
    assert len(ok(client.get(f"{at}/code")).content) == 128


def test_an_original_is_never_served_as_active_content(client):
    [item] = upload(client, {'x".html': picture("rocket", format="GIF") + b"<script>1</script>"})
    headers = client.get(f"/v1/images/{item['id']}/file").headers
    assert headers["content-type"] == "image/gif"
    assert headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in headers["content-security-policy"]
    assert headers["content-disposition"].startswith("attachment; ")
    assert headers["content-disposition"].endswith(".gif")
    assert '"' not in headers["content-disposition"]


@pytest.mark.parametrize("tags", [["b", "a"], "a, b,", '["a", "b"]'])
def test_tags_in_a_form(embedded, tags):
    with running(embedded) as client:
        upload(client, {"a.jpg": picture("rocket")}, tags=tags)
        assert listed(client)[0]["tags"] == ["a", "b"]


def test_a_repeat_adds_labels_and_overwrites_none(client):
    files = {"a.jpg": picture("rocket")}
    upload(client, files, tags="one", metadata='{"by": "first"}')
    upload(client, files, tags="two", metadata='{"by": "second", "year": 2024}')
    [image] = listed(client)
    assert (image["tags"], image["metadata"]) == (["one", "two"], {"by": "first", "year": 2024})


def test_text_stays_text(client):
    text = "'; DROP TABLE images; -- %_\\ <b>写真"
    [item] = upload(client, {"a.jpg": picture("rocket")})
    change = {"name": text, "tags": [text], "metadata": {text: [text, "\0"]}}
    assert change.items() <= ok(client.patch(f"/v1/images/{item['id']}", json=change)).items()
    wanted = {"tags": [text], "metadata": change["metadata"]}
    assert len(listed(client, filter=json.dumps(wanted))) == 1
    assert not listed(client, filter=json.dumps({"tags": ["%"]}))
    refused(client.patch(f"/v1/images/{item['id']}", json={"tags": ["a\0"]}), 422, "NUL")


def test_tagging_many(client):
    ids = upload_subjects(client, 2)["rocket"]
    ok(client.post("/v1/tags", json={"ids": ids, "add": ["x", "y"]}))
    ok(client.post("/v1/tags", json={"ids": ids[:1], "add": ["x"], "remove": ["y"]}))
    refused(client.post("/v1/tags", json={"ids": [*ids, 99], "add": ["z"]}), 404, "99")
    counts = ok(client.get("/v1/facets"))["tags"]
    assert counts == [{"name": "x", "images": 2}, {"name": "y", "images": 1}]


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_cursor_lists_each_image_once(client, newest_first):
    upload_subjects(client, 2)
    query = {"limit": 3, "newest_first": newest_first}
    page = ok(client.get("/v1/images", params=query))
    assert page["total"] == 8
    seen = ids_of(page, "items")
    while page["next_cursor"]:
        page = ok(client.get("/v1/images", params=query | {"cursor": page["next_cursor"]}))
        seen += ids_of(page, "items")
    assert seen == sorted(range(1, 9), reverse=newest_first)


def test_a_deleted_picture_is_gone_and_its_id_is_not_used_again(settings):
    content = picture("coffee", 50)
    sha256 = hashlib.sha256(content).hexdigest()
    with running(settings) as client:
        upload_subjects(client, 1)
        [item] = upload(client, {"last.jpg": content})
        stored = set(client.collection.store.blobs.keys())
        ok(client.delete(f"/v1/images/{item['id']}"))
        removed = stored - set(client.collection.store.blobs.keys())
        assert removed == {original_key(sha256), thumbnail_key(sha256)}
        for part in ("", "/thumbnail", "/preview", "/file", "/code"):
            refused(client.get(f"/v1/images/{item['id']}{part}"), 404)
        assert item["id"] not in ids_of(search(client, positives=[1]))
    with running(settings) as client:
        [again] = upload(client, {"last.jpg": content})
        assert (again["status"], again["id"]) == ("added", item["id"] + 1)


def test_deleting_while_uploading_the_same_picture_leaves_it_whole(client):
    content = picture("rocket")

    def churn(_):
        for _ in range(8):
            [item] = upload(client, {"a.jpg": content})
            assert client.delete(f"/v1/images/{item['id']}").status_code in (204, 404)
        upload(client, {"a.jpg": content})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4)))
    [image] = listed(client)
    assert ok(client.get(f"/v1/images/{image['id']}/file")).content == content
    assert len(list(client.collection.store.blobs.keys())) == 2
