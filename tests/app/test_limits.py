"""Each stated limit, against a real server that has too little memory to ignore any of them."""

import json
import socket
import sys
from contextlib import ExitStack

import psutil
import pytest

from app import limits
from core import decoding
from tests.app.api import listed, ok, refused, search, upload, upload_subjects
from tests.app.pictures import picture, png_claiming
from tests.app.processes import Server, wait_until

HEADROOM = 200 * 2**20


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limits"), "--features", "hog") as server:
        upload_subjects(server.client, 1)
        search(server.client, positives=[1])
        yield server
        assert len(listed(server.client)) == 4
        assert '"level": "error"' not in server.output()


@pytest.fixture
def capped(server):
    """The server can write to no more than HEADROOM of new memory."""
    if sys.platform != "linux":
        yield server.client
        return
    process = psutil.Process(server.process.pid)
    unlimited = process.rlimit(psutil.RLIMIT_DATA)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + HEADROOM, unlimited[1]))
    yield server.client
    assert search(server.client, positives=[1])["results"]
    process.rlimit(psutil.RLIMIT_DATA, unlimited)


def begin_request(server, path, content_type, length):
    """A connection that has sent its headers and none of its body."""
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
    return connection


MULTIPART = "multipart/form-data; boundary=x"


def test_a_request_too_large_is_refused_before_its_body(server, capped):
    for path, content_type, most in [
        ("/v1/images", MULTIPART, limits.UPLOAD_BYTES),
        ("/v1/search", "application/json", limits.JSON_BYTES),
        ("/v1/search", MULTIPART, limits.JSON_BYTES),
    ]:
        with begin_request(server, path, content_type, most + 1) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"
    unannounced = (b" " * 2**16 for _ in range(20))
    headers = {"Content-Type": "application/json"}
    refused(capped.post("/v1/search", content=unannounced, headers=headers), 413, "1 MiB")


@pytest.mark.trial
def test_file_bytes(capped, tmp_path):
    with (tmp_path / "huge.jpg").open("wb+") as huge:
        huge.truncate(decoding.MAX_BYTES + 1)
        [item] = upload(capped, {"huge.jpg": huge})
        assert "256 MiB" in item["error"]
        refused(capped.post("/v1/search/upload", files={"positives": huge}), 413, "huge.jpg")


def test_pixels(capped):
    bomb = png_claiming(30_000, 30_000)
    assert "megapixels" in upload(capped, {"bomb.png": bomb})[0]["error"]
    refused(capped.post("/v1/search/upload", files={"positives": bomb}), 413, "megapixels")


def test_frames(capped):
    screen = b"GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff"
    frame = b",\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00"
    endless = screen + frame * (decoding.MAX_FRAMES + 1) + b";"
    refused(capped.post("/v1/search/upload", files={"positives": endless}), 413, "frames")


def test_files_a_request(capped):
    files = [("files", ("a.jpg", b"x"))] * limits.FILES_PER_REQUEST
    assert len(ok(capped.post("/v1/images", files=files))["items"]) == limits.FILES_PER_REQUEST
    refused(capped.post("/v1/images", files=[*files, files[0]]), 413, "1000")


def test_form_fields(capped):
    for fields in (["a"] * (limits.FORM_FIELDS + 1), "a" * (limits.FORM_FIELD_BYTES + 1)):
        refused(capped.post("/v1/images", files={"files": b"x"}, data={"tags": fields}), 413)


def test_examples_a_query(capped):
    half = limits.EXAMPLES // 2 + 1
    query = {"positives": list(range(half)), "negatives": list(range(half, 2 * half))}
    refused(capped.post("/v1/search", json=query), 422, "2,000 examples")
    files = [("positives", picture("rocket"))] * (limits.PICTURE_EXAMPLES + 1)
    refused(capped.post("/v1/search/upload", files=files), 422, "64 files")
    refused(capped.post("/v1/search", json={"positives": [1], "limit": 1001}), 422, "limit")
    assert search(capped, positives=[1], offset=limits.LARGEST_ID)["results"] == []


@pytest.mark.parametrize(
    ("metadata", "phrase"),
    [
        (json.dumps({"a": "x" * limits.METADATA_BYTES}), "65,536"),
        ('{"a":' * 17 + "1" + "}" * 17, "16 deep"),
        ('{"a":' + "[" * 100_000 + "]" * 100_000 + "}", ""),
        ('{"a": NaN}', "metadata"),
        ('{"a": "\\ud800"}', "metadata"),
        ("[1]", "metadata"),
    ],
    ids=["size", "depth", "recursion", "nan", "surrogate", "list"],
)
def test_metadata(capped, metadata, phrase):
    files = {"files": picture("rocket", 5)}
    refused(capped.post("/v1/images", files=files, data={"metadata": metadata}), 422, phrase)
    headers = {"Content-Type": "application/json"}
    change = f'{{"metadata": {metadata}}}'
    refused(capped.patch("/v1/images/1", content=change, headers=headers), 422, phrase)


def many(member, size):
    return "[" + ",".join([member] * ((size - 100) // (len(member) + 1))) + "]"


def test_json_of_many_small_parts(capped):
    """Parsed whole, or with every fault listed, each of these takes hundreds of megabytes."""
    field, body = limits.FORM_FIELD_BYTES, limits.JSON_BYTES
    sound = f'{{"metadata": {{"a": {many("{}", 16_000)}}}}}'
    for path, files, fields, phrase in [
        ("images", 1, {"items": many("{}", limits.ITEMS_BYTES)}, "more entries than"),
        ("images", 1, {"items": f"[{many('{}', limits.ITEMS_BYTES)}]"}, "1,048,576 characters"),
        ("images", 1000, {"items": f"[{(sound + ',') * 999} 3]"}, "items.999"),
        ("images", 1, {"tags": ["ab," * (field // 3)] * 100}, "at most 256"),
        ("search/upload", 1, {"positive_ids": [many("999", field)] * 100}, "at most 2000"),
        ("search/upload", 1, {"boxes": many("[]", field)}, "at most 1000"),
    ]:
        parts = [("files" if path == "images" else "positives", ("a.jpg", b"x"))] * files
        refused(capped.post(f"/v1/{path}", files=parts, data=fields), 422, phrase)
    part = f'{{"any": {many("0", 1900)}}}'
    for call, content, phrase in [
        ("POST search", f'{{"vectors": [{many("[]", body)}]}}', "vectors.0.0"),
        ("POST search", f'{{"filter": {{"any": {many(part, body)}}}}}', "1,000 conditions"),
        ("POST search", json.dumps(dict.fromkeys(range(70_000), 0)), "70,000 fields"),
        ("PATCH images/1", f'{{"reset": {many("0", body)}}}', "reset.0"),
    ]:
        method, path = call.split()
        headers = {"Content-Type": "application/json"}
        refused(
            capped.request(method, f"/v1/{path}", content=content, headers=headers), 422, phrase
        )


@pytest.mark.parametrize("items", ["{}", "[", "[null", "[null,]", "[null] x", "[,]", "]", "[ ]"])
def test_items_must_be_a_list_with_an_entry_for_each_file(capped, items):
    refused(capped.post("/v1/images", files={"files": b"x"}, data={"items": items}), 422, "items")


def test_work_queued(server, capped):
    def status(path, **body):
        return capped.post(path, **body).status_code

    def fill(path, content_type, places, **body):
        def hold():
            return held.enter_context(begin_request(server, path, content_type, 100))

        for _ in range(places):
            hold()
        # A probe may take the place meant for a held request, so each comes with one more.
        wait_until(lambda: hold() and status(path, **body) == 429)

    with ExitStack() as held:
        fill("/v1/images", MULTIPART, limits.UPLOADS_AT_ONCE, files={"files": b"x"})
        assert status("/v1/search", json={"positives": [1]}) == 200
        fill("/v1/search", "application/json", limits.REQUESTS_AT_ONCE, json={"positives": [1]})
        assert capped.get("/v1/stats").headers["retry-after"] == "1"
        ok(capped.get("/healthz"))
    wait_until(lambda: status("/v1/images", files={"files": b"x"}) == 200)
    wait_until(lambda: status("/v1/search", json={"positives": [1]}) == 200)
