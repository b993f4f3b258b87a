"""Two servers on one database, behind a balancer that sends each request to the other."""

import itertools

import numpy as np
import pytest

from tests.app.api import ids_of, ok, refused, running, search, upload, upload_subjects
from tests.app.codes import clustered_codes, collection_of
from tests.app.forked import ForkedServer
from tests.app.pictures import picture

CODES, _ = clustered_codes(9000, classes=10)


def start(client, **query):
    reply = ok(client.post("/v1/sessions", json=query))
    return f"/v1/sessions/{reply['id']}", reply


def page(client, session, seen, **paging):
    return client.get(session, params={"ranking_id": seen["ranking_id"], **paging})


def test_pages_from_two_processes_in_turn_make_up_one_ranking(settings, tmp_path):
    # More than the samples that train a query, and soon with ids of one more bit.
    settings = collection_of(CODES[:8000], settings, tmp_path)
    options = ("--database", settings.database) if settings.database else ()
    servers = [ForkedServer(settings.data, *options).launch() for _ in range(2)]
    try:
        first, second = (server.wait().client for server in servers)
        turns, query = itertools.cycle([first, second]), {"positives": [1, 11], "negatives": [2]}
        whole = search(first, **query, limit=1000)["results"]
        pages = [search(next(turns), **query, limit=250, offset=at) for at in range(0, 1000, 250)]
        assert [result for each in pages for result in each["results"]] == whole

        session, seen = start(first, **query, limit=250)
        results, matches = seen["results"], ok(first.get(f"{session}/matches"))["ids"]
        for client, offset in ((second, 250), (first, 500), (second, 750)):
            collection_of(CODES[8000 + offset : 8250 + offset], settings, tmp_path)
            reply = ok(page(client, session, seen, offset=offset, limit=250))
            for same in ("ranking_id", "revision", "newest_id", "total", "matches"):
                assert reply[same] == seen[same]
            results += reply["results"]
        assert results == whole
        assert ok(page(second, f"{session}/matches", seen))["ids"] == matches
        assert ids_of(ok(second.get(session, params={"limit": 250}))) != ids_of(seen)
    finally:
        for server in servers:
            server.stop()


@pytest.mark.parametrize(
    "query", [{}, {"filter": {"tags": ["kept"]}}, {"fold_duplicates": True}, {"rerank": False}]
)
def test_a_ranking_is_made_again_without_the_pictures_and_copies_that_came_later(embedded, query):
    with running(embedded) as first, running(embedded) as second:
        ids = np.concatenate(list(upload_subjects(first, 3).values())).tolist()
        ok(first.post("/v1/tags", json={"ids": ids[:-2], "add": ["kept"]}))
        session, seen = start(first, positives=[1], **query)
        matches = ok(first.get(f"{session}/matches"))["ids"]
        later = {"copy.jpg": picture("astronaut", 0) + b"\0", "new.jpg": picture("astronaut", 50)}
        ids = [item["id"] for item in upload(first, later)]
        ok(first.post("/v1/tags", json={"ids": ids, "add": ["kept"]}))
        assert ok(page(second, f"{session}/matches", seen))["ids"] == matches
        assert ok(page(second, session, seen))["results"] == seen["results"]


@pytest.mark.parametrize("change", ["delete", "untag", "mark"])
def test_a_ranking_that_cannot_be_made_again_is_refused(embedded, change):
    with running(embedded) as first, running(embedded) as second:
        ids = np.concatenate(list(upload_subjects(first, 3).values())).tolist()
        ok(first.post("/v1/tags", json={"ids": ids, "add": ["kept"]}))
        session, seen = start(first, positives=[1], filter={"tags": ["kept"]}, limit=4)
        best = ids_of(seen)[0]
        if change == "delete":
            ok(first.delete(f"/v1/images/{best}"))
        elif change == "untag":
            ok(first.post("/v1/tags", json={"ids": [best], "remove": ["kept"]}))
        else:
            ok(first.post(f"{session}/feedback", json={"positives": [best]}))
        refused(page(second, session, seen, offset=4), 409, "has changed")


def test_an_id_that_is_garbled_or_of_another_question_is_refused(local):
    upload_subjects(local, 2)
    (session, seen), (_, other) = (start(local, positives=[each]) for each in (1, 2))
    revision, _, rest = seen["ranking_id"].split("-", 2)
    for wrong in ("", "nonsense", f"{revision}-2-{rest}", other["ranking_id"]):
        refused(page(local, session, {"ranking_id": wrong}), 409)
