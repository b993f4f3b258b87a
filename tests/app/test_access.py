import re
import sqlite3

import pytest

from app.api.application import build_routes
from tests.app.api import bearer, ok, refused, running, upload_subjects
from tests.app.pictures import picture

OPEN_TO_ALL = ("/healthz", "/readyz", "/v1/sign-in", "/v1/sign-out")
CALLS = [
    (method.upper(), re.sub(r"\{\w+\}", "1", path))
    for path, methods in build_routes().openapi()["paths"].items()
    for method in methods
    if path not in OPEN_TO_ALL
]


@pytest.fixture
def local(embedded):
    with running(embedded) as client:
        yield client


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
    refused(local.get("/v1/stats", headers={"X-Forwarded-For": "203.0.113.9"}), 401)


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
        "/v1/export",
        "/v1/export/check",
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
