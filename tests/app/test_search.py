import json
import tracemalloc

import numpy as np
import pytest

from index.partitions.planning import MIN_CODES
from index.scanner import Scanner
from tests.app.api import (
    bearer,
    ids_of,
    listed,
    ok,
    refused,
    running,
    search,
    upload,
    upload_subjects,
)
from tests.app.codes import clustered_codes, collection_of
from tests.app.pictures import SUBJECTS, picture, side_by_side


def test_examples_find_their_subject(dinov2):
    ids = upload_subjects(dinov2)
    for subject, (example, *rest) in ids.items():
        reply = search(dinov2, positives=[example])
        assert set(ids_of(reply)[:2]) == set(rest), subject
        assert len(reply["results"]) == 11
        assert reply["exact"]
    assert set(reply["timings_ms"]) == {"encode", "train", "scan", "total"}

    files = [("positives", ("cat.jpg", picture("chelsea", 9)))]
    reply = ok(dinov2.post("/v1/search/upload", files=files, data={"limit": 3}))
    assert set(ids_of(reply)) == set(ids["chelsea"])
    assert len(listed(dinov2)) == 12
    for option in ({"augment": True}, {"rerank": False}):
        other = ok(dinov2.post("/v1/search/upload", files=files, data={"limit": 3, **option}))
        assert set(ids_of(other)) == set(ids["chelsea"])
        assert other["results"] != reply["results"]


def test_a_crop_finds_what_it_shows(dinov2):
    ids = upload_subjects(dinov2, 2)
    both = side_by_side("chelsea", "rocket")
    [item] = upload(dinov2, {"both.jpg": both})
    for subject, box in (("chelsea", [0, 0, 0.5, 1]), ("rocket", [0.5, 0, 1, 1])):
        reply = search(dinov2, crops=[{"id": item["id"], "box": box}], limit=2)
        assert set(ids_of(reply)) == set(ids[subject])
        form = {"boxes": json.dumps([box]), "negative_ids": item["id"], "limit": 2}
        reply = ok(dinov2.post("/v1/search/upload", files={"positives": both}, data=form))
        assert set(ids_of(reply)) == set(ids[subject])


@pytest.mark.trial
def test_a_stored_picture_is_the_first_result_for_its_own_file(embedded):
    files = {f"{name}{n}.jpg": picture(name, n) for name in SUBJECTS for n in range(12)}
    with running(embedded) as client:
        upload(client, files)
        for name, content in files.items():
            reply = ok(client.post("/v1/search/upload", files={"positives": content}))
            assert reply["results"][0]["name"] == name


def test_collections_of_none_one_and_two(client):
    example = {"positives": ("a.jpg", picture("coffee"))}
    assert ok(client.post("/v1/search/upload", files=example))["results"] == []
    upload(client, {"a.jpg": picture("rocket")})
    assert search(client, positives=[1])["results"] == []
    upload(client, {"b.jpg": picture("chelsea")})
    assert ids_of(search(client, positives=[1])) == [2]
    assert search(client, positives=[1], negatives=[2])["results"] == []


def test_bad_queries_say_what_is_wrong(client):
    upload_subjects(client, 1)
    for query, status, phrase in [
        ({}, 422, "empty"),
        ({"negatives": [1], "text": "  "}, 422, "empty"),
        ({"positives": [1, 77]}, 404, "77"),
        ({"positives": [1], "negatives": [78]}, 404, "78"),
        ({"positives": [1, 2], "negatives": [2]}, 422, "Image 2 is given as both"),
        ({"text": "a cat"}, 422, "do not understand text"),
        ({"positives": [1], "filter": {"tag": "x"}}, 422, "filter.tag"),
        ({"positives": [1], "filter": {"concepts": ["x"]}}, 404, "no concept named 'x'"),
        ({"crops": [{"id": 1, "box": [0.5, 0, 0.5, 1]}]}, 422, "left < right"),
        ({"positives": [2**70]}, 422, "positives.0"),
    ]:
        refused(client.post("/v1/search", json=query), status, phrase)
        refused(client.post("/v1/sessions", json=query), status, phrase)
    assert ok(client.get("/v1/sessions"))["items"] == []
    cat = ("cat.jpg", picture("chelsea"))
    refused(client.post("/v1/search/upload", files={"positives": ("x.jpg", b"?")}), 422, "x.jpg")
    refused(
        client.post("/v1/search/upload", files={"positives": cat, "negatives": cat}), 422, "both"
    )


def test_a_third_of_the_collection_may_match(settings, tmp_path):
    codes, labels = clustered_codes(900, classes=3)
    with running(collection_of(codes, settings, tmp_path)) as client:
        reply = search(client, positives=[1], limit=299)
    assert np.mean([labels[int(hit["name"])] == labels[0] for hit in reply["results"]]) > 0.98


def test_pages_make_up_one_repeatable_ranking(settings, tmp_path):
    codes, _ = clustered_codes(700, classes=10)
    settings = collection_of(np.vstack([codes, codes[:50]]), settings, tmp_path)
    with running(settings) as client:
        whole = search(client, positives=[3, 13], negatives=[4], limit=1000)
        assert whole["next_offset"] is None
    scores = [result["score"] for result in whole["results"]]
    assert len(scores) == 747
    assert scores == sorted(scores, reverse=True)
    with running(settings) as client:
        # Backwards, so that no page can lean on the one before.
        pages = [
            search(client, positives=[13, 3], negatives=[4], limit=130, offset=offset)["results"]
            for offset in range(650, -1, -130)
        ]
    assert [result for page in reversed(pages) for result in page] == whole["results"]


def test_pages_do_not_overlap_while_the_collection_changes(client):
    upload_subjects(client, 5)
    results = []
    for page in range(4):
        results += search(client, positives=[1], limit=4, offset=4 * page)["results"]
        upload(client, {"new.jpg": picture("astronaut", 100 + page)})
        ok(client.delete(f"/v1/images/{results[-1]['id']}"))
    assert len({result["id"] for result in results}) == 16
    scores = [result["score"] for result in results]
    assert scores == sorted(scores, reverse=True)


def test_one_callers_first_page_does_not_restart_anothers_pages(local):
    def page(offset, limit, headers):
        query = {"positives": [1], "offset": offset, "limit": limit}
        return ids_of(ok(local.post("/v1/search", json=query, headers=headers)))

    upload_subjects(local, 5)
    # Another key asking alike, and someone with the same key who asks for longer pages.
    others = (4, bearer(local, can_write=False)), (7, {})
    seen = []
    for turn in range(4):
        seen += page(4 * turn, 4, {})
        upload(local, {f"{n}.jpg": picture("astronaut", 100 + 3 * turn + n) for n in range(3)})
        for limit, headers in others:
            page(0, limit, headers)
    assert len(set(seen)) == 16


def test_pictures_that_arrive_during_a_search_push_none_off_its_end(local, monkeypatch):
    upload_subjects(local, 1)
    view = local.collection.current.view()
    upload_subjects(local, 3)
    local.collection.current.view()
    monkeypatch.setattr(local.collection.current, "view", lambda: view)
    assert len(search(local, positives=[1])["results"]) == 11


def test_a_click_scans_once(local, monkeypatch):
    upload_subjects(local, 5)
    ok(local.post("/v1/sessions", json={"positives": [1], "fold_duplicates": True}))
    scans, scan = [], Scanner.alone
    monkeypatch.setattr(Scanner, "alone", lambda *given: scans.append(1) or scan(*given))
    reply = ok(local.post("/v1/sessions/1/feedback", json={"positives": [2], "negatives": [7]}))
    assert reply["results"] and reply["suggestions"] and reply["matches"]
    assert len(scans) == 1


@pytest.mark.trial
def test_an_approximate_search_finds_nearly_the_same_and_follows_changes(embedded, tmp_path):
    codes, _ = clustered_codes(MIN_CODES + 1000, 60)
    with running(collection_of(codes, embedded, tmp_path)) as client:
        query = {"positives": [1, 61, 121], "limit": 100}
        exact = search(client, **query)
        assert exact["exact"]
        client.collection.current.view().index.wait_for_partitions()
        quick = search(client, **query, exact=False)
        assert not quick["exact"]
        assert len(set(ids_of(quick)) & set(ids_of(exact))) >= 95

        best = ids_of(quick)[0]
        ok(client.delete(f"/v1/images/{best}"))
        session = ok(client.post("/v1/sessions", json=query | {"exact": False}))
        assert not session["exact"] and best not in ids_of(session)
        counted = ok(client.patch(f"/v1/sessions/{session['id']}", json={"exact": True}))
        assert counted["exact"]
        assert 0.9 * counted["matches"] <= session["matches"] <= counted["matches"]

        # For one call, and for the pages of its ranking; the session stays as it was.
        path, once = f"/v1/sessions/{session['id']}", {"exact": False}
        marked = ok(client.post(f"{path}/feedback", params=once, json={"negatives": [2]}))
        assert not marked["exact"]
        same = once | {"ranking_id": marked["ranking_id"]}
        assert ok(client.get(f"{path}/matches", params=same))["count"] == marked["matches"]
        assert ok(client.get(path))["exact"]


def test_filters(client):
    def add(name, variant, taken=None, **fields):
        return upload(client, {name: picture("rocket", variant, taken=taken)}, **fields)[0]["id"]

    example = upload_subjects(client, 2)["coffee"][0]
    june = add("trips/oslo/a.jpg", 11, "2024:06:30 23:59:59", tags="sea,boat", metadata='{"n": 1}')
    july = add("trips/b.jpg", 12, "2024:07:01 00:00:00", tags="sea", metadata='{"n": "1"}')
    cafe = add("trips2/c.jpg", 13, tags="cafe\u0301")
    for wanted, expected in [
        ({"tags": ["sea"]}, {june, july}),
        ({"tags": ["sea", "boat"]}, {june}),
        ({"tags": ["caf\u00e9"]}, {cafe}),
        ({"tags": ["none"]}, set()),
        ({"tags": ["sea"] * 256}, {june, july}),
        ({"tags": ["sea", *map(str, range(255))]}, set()),
        ({"folder": "trips"}, {june, july}),
        ({"folder": "trips/oslo/"}, {june}),
        ({"folder": "Trips"}, set()),
        ({"taken_to": "2024-06-30"}, {june}),
        ({"taken_from": "2024-07-01"}, {july}),
        ({"metadata": {"n": 1.0}}, {june}),
        ({"metadata": {"n": "1"}, "tags": ["sea"]}, {july}),
    ]:
        reply = search(client, positives=[example], filter=wanted, limit=2)
        assert set(ids_of(reply)) == expected, wanted
        assert reply["ranked"] == len(expected)
        assert {image["id"] for image in listed(client, filter=json.dumps(wanted))} == expected
    ok(client.patch(f"/v1/images/{july}", json={"tags": []}))
    assert ids_of(search(client, positives=[example], filter={"tags": ["sea"]})) == [june]


@pytest.mark.siglip2
def test_the_default_model_understands_words(embedded):
    with running(type(embedded)(embedded.data)) as client:
        stats = ok(client.get("/v1/stats"))
        assert (stats["features"], stats["bits"], stats["words"]) == ("siglip2", 1024, True)
        ids = upload_subjects(client)
        for words, subject in (("A Cat", "chelsea"), ("a cup of coffee", "coffee")):
            assert set(ids_of(search(client, text=words, limit=3))) == set(ids[subject])
        session = ok(client.post("/v1/sessions", json={"text": "space travel"}))
        feedback = {"positives": ids["rocket"][:1], "negatives": ids["astronaut"][:1], "limit": 2}
        reply = ok(client.post(f"/v1/sessions/{session['id']}/feedback", json=feedback))
        assert set(ids_of(reply)) == set(ids["rocket"][1:])

        # A caption leads, but only what a picture shows makes it a match.
        captioned = ids["coffee"][0]
        ok(client.patch(f"/v1/images/{captioned}", json={"caption": "A cat"}))
        session = ok(client.post("/v1/sessions", json={"text": "a cat", "limit": 2}))
        first = session["results"][0]
        assert (first["id"], first["named"], first["match"]) == (captioned, True, False)
        rest = ok(client.get(f"/v1/sessions/{session['id']}", params={"offset": 2}))
        ranking = ids_of(session) + ids_of(rest)
        assert set(ranking[1:4]) == set(ids["chelsea"])
        assert sorted(ranking) == list(range(1, 13))
        ok(client.post("/v1/concepts", json={"name": "cats", "session_id": session["id"]}))
        assert ok(client.get(f"/v1/images/{captioned}"))["concepts"] == []


def test_remembered_rankings_stay_within_their_memory(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr("app.search.rankings._BYTES", 4 * 2**20)
    codes, _ = clustered_codes(400, classes=10)
    with running(collection_of(codes, embedded, tmp_path)) as client:
        search(client, positives=[1])
        tracemalloc.start()
        for example in range(2, 30):
            search(client, positives=[example], limit=1)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 6 * 2**20


@pytest.mark.siglip2
def test_named_pictures_lead_a_session_however_its_ranking_was_begun(embedded):
    with running(type(embedded)(embedded.data, regions=0)) as client:
        captioned = upload_subjects(client, each=1)["rocket"][0]
        ok(client.patch(f"/v1/images/{captioned}", json={"caption": "a cat"}))

        def read(**asked):
            return ok(client.get("/v1/sessions/1", params=asked))

        def named(reply):
            return [each["id"] for each in reply["results"] if each["named"]]

        assert named(ok(client.post("/v1/sessions", json={"text": "a cat"}))) == [captioned]
        assert named(read(ranking_id=read(show="matches")["ranking_id"])) == [captioned]
        shown = read()["ranking_id"]
        upload(client, {"later": picture("coffee", 5)})
        forgotten = f"{shown[:-12]}{'0' * 12}"  # As another server would see it.
        assert read(ranking_id=forgotten, show="matches")["ranked"] == 4
        ok(client.post("/v1/concepts", json={"name": "cats", "session_id": 1}))
        assert named(read()) == [captioned]
