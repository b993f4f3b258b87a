"""--allow-origin, and what authorises an <img>."""

import time

import pytest

from app import keys
from tests.app.api import Within, bearer, new_collection, ok, refused, running, upload_subjects
from tests.app.pictures import picture
from tests.app.test_access import CALLS

SHOP = "https://shop.example"
FETCH = {"Origin": SHOP, "Sec-Fetch-Site": "cross-site"}
IMG = {"Referer": f"{SHOP}/", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}
PREFLIGHT = {"Access-Control-Request-Method": "POST"}
THUMBNAIL = "/v1/images/1/thumbnail"
SEARCHING = (
    "/v1/search",
    "/v1/search/upload",
    "/v1/search/batch",
    "/v1/image-token",
    THUMBNAIL,
    "/v1/images/1/preview",
)


@pytest.fixture
def served(embedded):
    with running(embedded, allowed_origins=[SHOP]) as client:
        upload_subjects(client, 1)
        yield client


def shared(response):
    assert response.headers["access-control-allow-origin"] == SHOP
    assert response.headers["cross-origin-resource-policy"] == "cross-origin"
    assert "Origin" in response.headers["vary"]
    assert "access-control-allow-credentials" not in response.headers
    return response


def test_a_named_origin_searches_and_shows_and_does_nothing_else(served):
    asked = ok(shared(served.options("/v1/collections/any/search", headers=FETCH | PREFLIGHT)))
    assert "Authorization" in asked.headers["access-control-allow-headers"]
    ok(shared(served.post("/v1/search", json={"positives": [1]}, headers=FETCH)))
    ok(served.post("/v1/search/upload", files={"positives": picture("rocket")}, headers=FETCH))
    refused(shared(served.post("/v1/search", json={"positives": [99]}, headers=FETCH)), 404)
    assert "Referer" in shared(ok(served.get(THUMBNAIL, headers=IMG))).headers["vary"]
    public = bearer(served, can_write=False, only_searches=True)
    for method, path in CALLS:
        for headers in (FETCH, IMG, public) if path not in SEARCHING else ():
            refused(served.request(method, path, headers=headers), 403, "only search")
    ok(shared(served.delete("/v1/images/1", headers=FETCH | bearer(served, can_write=True))))


def test_other_origins_stay_out(served):
    others = (f"{SHOP}.other.example", f"{SHOP}:8443", "http://shop.example", "null")
    for origin in others:
        for response in (
            served.options("/v1/search", headers=FETCH | PREFLIGHT | {"Origin": origin}),
            served.get(THUMBNAIL, headers=IMG | {"Origin": origin}),
            served.get(THUMBNAIL, headers=IMG | {"Referer": f"{origin}/{SHOP}"}),
        ):
            refused(response, 403)
            assert "access-control-allow-origin" not in response.headers
            assert response.headers["cross-origin-resource-policy"] == "same-origin"
    refused(served.get(THUMBNAIL, headers=IMG | {"X-Forwarded-For": "203.0.113.9"}), 401)


def test_where_keys_are_required_an_img_needs_a_token(embedded, monkeypatch):
    with running(embedded, key_required=True, allowed_origins=[SHOP]) as client:
        ok(client.post("/v1/sign-in", json={"key": (key := client.keys.create_first())}))
        shop = new_collection(client, "shop")
        for each in (client, shop):
            upload_subjects(each, 1)
        # Neither the origin nor the cookie of this server's own page is enough.
        refused(shared(shop.get(THUMBNAIL, headers=IMG)), 401)
        refused(client.post("/v1/sign-in", json={"key": key}, headers=FETCH), 403)
        client.cookies.clear()

        public = bearer(client, can_write=False, only_searches=True)
        token = ok(shop.get("/v1/image-token", headers=FETCH | public))["token"]

        def show(path=THUMBNAIL, token=token, where=shop):
            return where.get(path, params={"token": token, "v": "a"}, headers=IMG)

        assert ok(shared(show())).headers["content-type"] == "image/jpeg"
        refused(show(where=Within(client, "default")), 404)
        refused(show("/v1/images/1/file"), 401)
        key_id, ends, _, signature = token.split("-")
        for altered in (f"{key_id}-{ends}-default-{signature}", f"1{token[1:]}", "é", key):
            refused(show(token=altered, where=client), 401)
        with monkeypatch.context() as patch:
            tomorrow = time.time() + 26 * 3600
            patch.setattr(keys.time, "time", lambda: tomorrow)
            refused(show(), 401, "ended")
        client.keys.revoke(int(key_id))
        refused(show(), 401, "revoked")
