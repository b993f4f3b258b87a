"""Many searches in one call."""

import json

import numpy as np
import pytest

from app import limits
from tests.app.api import bearer, ids_of, ok, refused, upload, upload_subjects
from tests.app.pictures import picture


def untimed(reply):
    return {name: value for name, value in reply.items() if name != "timings_ms" and value}


def batch(client, searches, **options):
    return ok(client.post("/v1/search/batch", json={"searches": searches}, **options))["items"]


def assert_as_alone(client, searches, **options):
    alone = [client.post("/v1/search", json=each, **options).json() for each in searches]
    together = batch(client, searches, **options)
    assert list(map(untimed, together)) == list(map(untimed, alone))
    return together


@pytest.mark.parametrize("change", [None, "SHARED_BYTES", "_HELD_BYTES"])
def test_each_search_gets_the_reply_or_problem_that_it_would_alone(client, monkeypatch, change):
    if change:  # In threads; and with room for only a few pictures' features.
        monkeypatch.setattr(f"app.search.batch.{change}", 0 if change == "SHARED_BYTES" else 20_000)
    upload_subjects(client)
    vectors = [ok(client.get(f"/v1/images/{n}/features"))["vector"] for n in range(1, 13)]
    searches = [{"vectors": [each], "limit": 3} for each in vectors] + [
        {"positives": [1, 2], "negatives": [5], "offset": 2},
        {"crops": [{"id": 4, "box": [0, 0, 0.5, 0.5]}], "filter": {"ids": [5, 9]}},
        {"vectors": [[1.0]]},
        {"positives": [99]},
        {"positives": [1], "limt": 3},
        {},
    ]
    replies = assert_as_alone(client, searches)
    assert [each.get("status") for each in replies[12:]] == [None, None, 422, 404, 422, 422]
    assert batch(client, [7])[0]["status"] == 422
    assert batch(client, []) == []


def test_a_batch_sees_what_changed_since_the_last(local):
    def put(subject):
        upload(local, {"a.jpg": picture(subject, 7)}, items='[{"external_id": "a"}]')

    ids = upload_subjects(local)
    searches = [{"positives": ids["rocket"][:1], "limit": 3}]
    put("coffee")
    assert 13 not in ids_of(assert_as_alone(local, searches)[0])
    put("rocket")
    assert 13 in ids_of(assert_as_alone(local, searches)[0])


def test_a_search_only_key_is_narrowed_in_each_search(local):
    files = {f"secret-{n}.jpg": picture("rocket", n) for n in range(3)}
    upload(local, files, metadata='{"price": 5, "cost": 2}', tags="secret")
    key = bearer(local, can_write=False, only_searches=True, fields=["price"])
    asked = [
        {"filter": {"metadata": {"price": 5}}},
        {"filter": {"not": {"metadata": {"cost": 2}}}},
        {"group_by": "cost"},
    ]
    searches = [{"positives": [1]} | each for each in asked] + [{"text": "secret"}]
    first, *others = assert_as_alone(local, searches, headers=key)
    assert [each["metadata"] for each in first["results"]] == [{"price": 5}] * 2
    assert "secret" not in json.dumps(first)
    assert [each["status"] for each in others] == [403, 403, 422]


def test_the_limits_let_256_vectors_in(local):
    upload_subjects(local, 1)
    width = len(ok(local.get("/v1/images/1/features"))["vector"])
    vectors = np.random.default_rng(0).standard_normal((256, width)).tolist()
    searches = [{"vectors": [each], "limit": 100} for each in vectors]
    assert [len(each["results"]) for each in batch(local, searches)] == [4] * 256

    def send(searches):
        return local.post("/v1/search/batch", json={"searches": searches})

    refused(send([{}] * 257), 422, "256")
    refused(send([{"positives": [1], "limit": 1000}] * 26), 413, "25,600")
    refused(send([{"crops": [{"id": 1, "box": [0, 0, 1, 1]}] * 64}] * 5), 413, "crops")
    refused(send([[[]] * limits.JSON_BYTES]), 413, "too many lists")
    refused(send(["x" * limits.BATCH_BYTES]), 413)
