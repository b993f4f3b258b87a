import os
import re
import sqlite3
import subprocess
import sys

import httpx
import pytest

from app.api.application import ROUTES, build_routes
from app.api.routing import OPEN, SIGN_IN
from app.maintenance.archive import backup, restore
from app.settings import Settings
from likethese import Client
from tests.app.api import bearer, ok, refused, running, upload_subjects
from tests.app.forked import ForkedServer
from tests.app.pictures import picture
from tests.app.processes import AS_ON_MACOS, Server, run

OPEN_TO_ALL = ("/healthz", "/readyz", "/v1/sign-in", "/v1/sign-out")
FROM_A_PAGE = {"Sec-Fetch-Site": "same-origin"}
CALLS = [
    (method.upper(), re.sub(r"\{\w+\}", "1", path))
    for path, methods in build_routes().openapi()["paths"].items()
    for method in methods
    if path not in OPEN_TO_ALL
]


@pytest.fixture
def guarded(settings):
    with running(settings, key_required=True) as client:
        yield client


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {
            "Host": "other.example",
            "Origin": "http://other.example",
            "Sec-Fetch-Site": "same-origin",
        },
        {"Host": "localhost.other.example:8000"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_a_page_on_another_origin_can_do_nothing(local, headers):
    for method, path in CALLS:
        response = local.request(method, path, headers=headers)
        refused(response, 403)
        assert "access-control-allow-origin" not in response.headers


def test_loopback_needs_no_key_unless_through_a_proxy(local):
    for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000", "[::1]"):
        ok(local.get("/v1/stats", headers={"Host": host, "Origin": f"http://{host}"}))
    ok(local.get("/v1/stats", headers=FROM_A_PAGE | {"Referer": "http://localhost/sessions/1"}))
    for headers in (
        {"X-Forwarded-For": "203.0.113.9"},
        {"X-Forwarded-Proto": "https"},
        {"Via": "1.1 gateway"},
        # A proxy that says nothing and rewrites Host, with a browser behind it.
        FROM_A_PAGE | {"Origin": "https://photos.example"},
        FROM_A_PAGE | {"Referer": "https://photos.example/"},
        {"Referer": "http://photos.example/"},
        FROM_A_PAGE,
        {"Sec-Fetch-Site": "none"},
    ):
        refused(local.get("/v1/stats", headers=headers), 401, "key is required")
        ok(local.get("/v1/stats", headers=headers | bearer(local, can_write=False)))


@pytest.mark.trial
def test_a_silent_proxy_lets_no_one_in_and_curl_still_works(embedded):
    def status(*options, user=None):
        command = ["curl", "-s", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}"]
        command += [*options, f"{server.url}/v1/stats"]
        return subprocess.run(command, user=user, capture_output=True, text=True).stdout

    if sys.platform != "linux" or os.geteuid():
        pytest.skip("calling from another account needs root on Linux")
    with ForkedServer(embedded.data, "--features", "hog") as server:
        assert status() == "200"
        assert status("--http1.0") == "401"
        assert status(user="nobody") == "401"
        key = run("keys", "create", "--data", embedded.data).stdout.strip()
        assert status("--http1.0", "--oauth2-bearer", key, user="nobody") == "200"


def test_where_accounts_cannot_be_told_apart_the_printed_link_lets_you_in(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shop, data = "https://shop.example", tmp_path / "data"
    options = "--features", "hog", "--allow-origin", shop
    with (
        Server(data, *options, prefix=AS_ON_MACOS) as server,
        httpx.Client(base_url=server.url, trust_env=False) as browser,
    ):
        refused(browser.get("/v1/stats"), 401, "Open the link")
        refused(browser.post("/v1/search", json={}, headers={"Origin": shop}), 401)
        browser.get("/?token=guessed")
        refused(browser.get("/v1/stats"), 401)
        assert browser.get(f"/?token={server.token}").next_request.url == f"{server.url}/"
        assert ok(browser.get("/v1/stats"))["access"] == "write"

        [kept] = (tmp_path / ".likethese-tokens").iterdir()
        assert (kept.read_text(), kept.stat().st_mode & 0o077) == (server.token, 0)
        with Client(server.url) as client:
            assert client.upload(picture("rocket"))[0].id == 1
        assert "Session 1" in run("session", "start", "--seeds", 1, "--data", data).stdout
        assert server.output().count(server.token) == 1
    assert not kept.exists()


def test_every_call_declares_who_may_make_it_and_whether_it_takes_files():
    for path, methods in build_routes().openapi()["paths"].items():
        for method, call in methods.items():
            rules = (
                each.rule_for(method.upper(), re.sub(r"\{\w+\}", "1", path)) for each in ROUTES
            )
            rule = next(filter(None, rules), None)
            assert rule, f"{method} {path} declares no permission"
            assert (rule.permission in (OPEN, SIGN_IN)) == (path in OPEN_TO_ALL), path
            takes = call.get("requestBody", {}).get("content", {})
            assert rule.body.has_files == ("multipart/form-data" in takes), path


def test_every_call_needs_a_key(guarded):
    for method, path in CALLS:
        refused(guarded.request(method, path), 401, "key is required")
        refused(guarded.request(method, path, headers={"Authorization": "Bearer no"}), 401, "wrong")
    for path in ("/healthz", "/readyz", "/", "/docs"):
        ok(guarded.get(path))


def test_a_read_only_key_searches_and_changes_only_its_own_sessions(guarded):
    guarded.headers.update(bearer(guarded, can_write=True))
    upload_subjects(guarded, 1)
    ok(guarded.post("/v1/sessions", json={"positives": [1]}))
    guarded.headers.update(bearer(guarded, can_write=False))
    assert ok(guarded.get("/v1/stats"))["access"] == "read"
    ok(guarded.post("/v1/search/upload", files={"positives": picture("rocket")}))
    own = ok(guarded.post("/v1/sessions", json={"positives": [1]}))["id"]
    ok(guarded.post(f"/v1/sessions/{own}/feedback", json={"negatives": [2]}))

    reading = (
        "/v1/search",
        "/v1/search/upload",
        "/v1/search/batch",
        "/v1/features",
        "/v1/classify",
        "/v1/sample",
        "/v1/export",
        "/v1/export/check",
        "/v1/images/ids",
        "/v1/images/1/objects",
        "/v1/sessions",
        "/v1/sessions/upload",
    )
    for method, path in CALLS:
        if method != "GET" and path not in reading:
            body = {"data": {"limit": 1}} if path.endswith("upload") else {"json": {}}
            refused(guarded.request(method, path, **body), 403, "read-only")


def test_signing_in_and_revoking(guarded):
    key_id, key = guarded.keys.create("browser", can_write=True)
    refused(guarded.post("/v1/sign-in", json={"key": "wrong"}), 401)
    cookie = ok(guarded.post("/v1/sign-in", json={"key": f" {key}\n"})).headers["set-cookie"]
    assert "httponly" in cookie.lower()
    assert "samesite=strict" in cookie.lower()
    assert ok(guarded.get("/v1/stats"))["signed_in"]
    refused(guarded.get("/v1/stats", headers={"Origin": "http://localhost:3000"}), 403)
    guarded.keys.revoke(key_id)
    refused(guarded.get("/v1/stats"), 401, "revoked")
    assert guarded.keys.create_first() is None


def test_keys_are_stored_hashed(local, embedded):
    key = local.keys.create_first()
    dump = "".join(sqlite3.connect(embedded.data / "collection.sqlite").iterdump())
    assert "first key" in dump
    assert key[3:] not in dump


def test_a_read_only_key_sees_no_one_elses_session_and_cannot_alter_a_concepts(guarded):
    owner, reader, other = (bearer(guarded, can_write=each) for each in (True, False, False))
    guarded.headers.update(owner)
    upload_subjects(guarded, 1)
    query = {"crops": [{"id": 1, "box": [0, 0, 0.5, 0.5]}]}
    for headers in (other, owner, reader):
        ok(guarded.post("/v1/sessions", json=query, headers=headers))
    assert ok(guarded.get("/v1/sessions"))["total"] == 3

    guarded.headers.update(reader)
    listing = ok(guarded.get("/v1/sessions"))
    assert ([each["id"] for each in listing["items"]], listing["total"]) == ([3], 1)
    for method, path in CALLS:
        if method == "GET" and path.startswith("/v1/sessions/1"):
            refused(guarded.get(path), 403, "sessions that it started")
    seen = ok(guarded.get("/v1/changes"))["sessions"]
    ok(guarded.post("/v1/sessions/1/feedback", json={"negatives": [2]}, headers=other))
    assert ok(guarded.get("/v1/changes"))["sessions"] == seen

    assert ok(guarded.post("/v1/sessions/3/feedback", json={"negatives": [2]}))["can_change"]
    ok(guarded.post("/v1/concepts", json={"name": "theirs", "session_id": 3}, headers=owner))
    assert not ok(guarded.get("/v1/sessions/3"))["can_change"]
    for method, path in (("POST", "/feedback"), ("POST", "/undo"), ("PATCH", ""), ("DELETE", "")):
        refused(guarded.request(method, f"/v1/sessions/3{path}", json={}), 403, "'theirs'")


def test_signing_out_ends_a_copied_cookie_and_the_cookie_is_no_key(guarded):
    key = guarded.keys.create_first()
    first, second = (
        ok(guarded.post("/v1/sign-in", json={"key": key})).cookies["likethese"] for _ in range(2)
    )
    assert key not in (first, second)
    ok(guarded.post("/v1/sign-out"))

    def stats(cookie):
        return guarded.get("/v1/stats", headers={"Cookie": f"likethese={cookie}"})

    refused(stats(second), 401, "has ended")
    refused(stats(key), 401)
    ok(stats(first))
    refused(guarded.get("/v1/stats", headers={"Authorization": f"Bearer {first}"}), 401)


def test_a_restore_revives_no_key_and_no_sign_in(guarded, tmp_path):
    kept, leaked = (bearer(guarded, can_write=True) for _ in range(2))
    cookie = {"Cookie": f"likethese={guarded.keys.sign_in(kept['Authorization'].split()[1])}"}
    backup(guarded.collection.store, tmp_path / "saved.zip")
    guarded.keys.revoke(2)
    assert restore(tmp_path / "saved.zip", Settings(tmp_path / "restored")).suspended_keys == 2
    with running(Settings(tmp_path / "restored"), key_required=True) as restored:
        refused(restored.get("/v1/stats", headers=leaked), 401, "suspended")
        assert restored.keys.create_first()
        restored.keys.resume(1)
        ok(restored.get("/v1/stats", headers=kept))
        for headers in (leaked, cookie):
            refused(restored.get("/v1/stats", headers=headers), 401)


def test_metrics_are_not_reached_by_another_spelling(guarded):
    limited = bearer(guarded, can_write=True, only=["default"])
    for path in ("/metrics%0A", "/metrics/"):
        refused(guarded.get(path), 401)
        refused(guarded.get(path, headers=limited), 403)
