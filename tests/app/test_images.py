import hashlib
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from app import limits
from app.api.application import build_routes
from app.exports import file_name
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


def test_tags_in_a_form(local):
    for n, tags in enumerate((["b", "a"], "a, b,", '["a", "b"]')):
        upload(local, {"a.jpg": picture("rocket", n)}, tags=tags)
    assert [image["tags"] for image in listed(local)] == [["a", "b"]] * 3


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


def test_what_would_be_ignored_is_refused(local):
    files = [("files", (f"{n}.jpg", picture("rocket", n))) for n in range(2)]
    twice = {"metadata": ['{"n": 0}', '{"n": 1}']}
    refused(local.post("/v1/images", files=files, data=twice), 422, "'metadata' is given 2 times")
    assert listed(local) == []
    example = {"positives": picture("rocket")}
    refused(local.post("/v1/search/upload", files=example, data={"limit": [1, 2]}), 422, "limit")
    body, headers = '{"positives": [1], "positives": [2]}', {"Content-Type": "application/json"}
    refused(local.post("/v1/search", content=body, headers=headers), 422, "'positives' is given")
    refused(local.get("/v1/images?limit=1&limit=2"), 422, "'limit' is given")
    for path, methods in build_routes().openapi()["paths"].items():
        for method in methods if path.startswith("/v1/") else ():
            reply = local.request(method, re.sub(r"\{\w+\}", "1", path), params={"tag": "x"})
            refused(reply, 422, "Unknown query parameter 'tag'")


def test_a_repeat_cannot_take_a_picture_past_the_limits(client):
    files, half = {"a/1.jpg": picture("rocket")}, "x" * (limits.METADATA_BYTES // 2)
    tags = [str(n) for n in range(limits.TAGS)]
    upload(client, files, tags=json.dumps(tags), metadata=json.dumps({"a": half}))
    before = listed(client)
    for more, phrase in (
        ({"tags": "one more"}, "more than 256 tags"),
        ({"metadata": json.dumps({"b": half})}, "the limit is 65,536"),
    ):
        [item] = upload(client, files, **more)
        assert item["status"] == "failed"
        assert phrase in item["error"]
    assert upload(client, files, tags="0")[0]["status"] == "duplicate"
    assert listed(client) == before
    refused(client.post("/v1/tags", json={"ids": [1], "add": ["x"]}), 422, "256 tags")
    ok(client.post("/v1/tags", json={"ids": [1], "add": ["x"], "remove": ["0"]}))


def test_a_repeat_is_in_every_folder_that_it_was_uploaded_under(client):
    upload(client, {"Holiday/Italy/1.jpg": picture("rocket"), "2.jpg": picture("coffee")})
    upload(client, {"Best/1.jpg": picture("rocket")}, tags="Tuscany,work")
    for folder in ("Holiday", "Holiday/Italy", "Best"):
        assert [each["id"] for each in listed(client, filter=json.dumps({"folder": folder}))] == [1]
    folders = [{"name": name, "images": 1} for name in ("Best", "Holiday/Italy")]
    assert ok(client.get("/v1/facets"))["folders"] == folders
    assert ok(client.get("/v1/facets?match=italy")) == {"tags": [], "folders": folders[1:]}
    assert ok(client.get("/v1/facets?match=tusc"))["tags"] == [{"name": "Tuscany", "images": 1}]


@pytest.mark.parametrize(
    ("name", "media_type", "expected"),
    [
        ("IMG_1.HEIC", "image/heif", "IMG_1.HEIC"),
        ("a/DSC.hif", "image/heif", "DSC.hif"),
        ("a.NEF", "image/x-dcraw", "a.NEF"),
        ("a.jfif", "image/jpeg", "a.jfif"),
        ("a.pgm", "image/x-portable-anymap", "a.pgm"),
        ("a.j2k", "image/jp2", "a.j2k"),
        ("a.jpg", "image/heif", "a.jpg.heic"),
        ("a.html", "image/x-dcraw", "a.html.raw"),
    ],
)
def test_a_download_keeps_any_name_that_fits_its_format(name, media_type, expected):
    assert file_name(name, media_type) == expected


def test_pages_by_offset_can_leave_out_later_arrivals(client):
    upload_subjects(client, 2)
    newest = ok(client.get("/v1/images"))["newest_id"]
    upload(client, {"late.jpg": picture("rocket", 9)}, tags="late")
    ok(client.post("/v1/images/delete", json={"ids": [7, 2]}))
    query = {"newest_first": True, "up_to": newest}
    page = ok(client.get("/v1/images", params=query | {"offset": 1, "limit": 3}))
    assert (ids_of(page, "items"), page["total"]) == ([6, 5, 4], 6)
    assert ok(client.get("/v1/images/ids", params=query)) == {"count": 6, "ids": [8, 6, 5, 4, 3, 1]}
    late = {"filter": '{"tags": ["late"]}'}
    assert ok(client.get("/v1/images/ids", params=late)) == {"count": 1, "ids": [9]}
    assert ok(client.get("/v1/images/ids", params=late | query)) == {"count": 0, "ids": []}


def test_a_refusal_names_every_id_that_is_gone_and_changes_nothing(local):
    upload_subjects(local, 1)
    ok(local.post("/v1/sessions", json={"positives": [1]}))
    ids = [98, 2, 99]
    for path, body in (
        ("/v1/tags", {"ids": ids, "add": ["x"]}),
        ("/v1/export", {"ids": ids}),
        ("/v1/images/delete", {"ids": ids}),
        ("/v1/search", {"positives": ids}),
        ("/v1/sessions/1/feedback", {"negatives": ids}),
    ):
        reply = local.post(path, json=body)
        refused(reply, 404, "98")
        assert reply.json()["unknown_ids"] == [98, 99]
    assert [image["tags"] for image in listed(local)] == [[]] * 4
