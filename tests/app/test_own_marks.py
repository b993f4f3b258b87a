"""Only a person's own act gives a mark, or takes one back."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from app.search.history import words_without_round
from tests.app.api import ids_of, ok, refused, upload_subjects
from tests.app.pictures import picture


def judged(session):
    return {mark["image_id"]: mark["positive"] for mark in session["marks"]}


def test_seeds_are_examples_and_never_marks(client):
    rockets = upload_subjects(client)["rocket"]
    session = ok(client.post("/v1/sessions", json={"seeds": rockets[:2]}))
    path = f"/v1/sessions/{session['id']}"
    assert session["marks"] == []
    assert [seed["image_id"] for seed in session["seeds"]] == rockets[:2]
    assert set(ids_of(session)[:3]) == set(rockets)
    assert ok(client.get("/v1/sessions"))["items"][0]["marks"] == 0

    def confirmed():
        saved = ok(client.post("/v1/concepts", json={"name": "up", "session_id": session["id"]}))
        found = []
        for owner in (path, f"/v1/concepts/{saved['id']}"):
            lines = ok(client.get(f"{owner}/export?format=jsonl")).text.splitlines()
            rows = list(map(json.loads, lines))
            assert set(rockets[:2]) <= {row["id"] for row in rows}
            for field in ("confirmed", "confirmed_concepts"):
                found.append([row["id"] for row in rows if row[field]])
        return [*found, sorted(client.collection.concepts.classes([saved["id"]])[0].confirmed)]

    assert confirmed() == [[]] * 5
    marked = ok(client.post(f"{path}/feedback", json={"positives": rockets[:1]}))
    assert (judged(marked), len(marked["seeds"])) == ({rockets[0]: True}, 1)
    assert confirmed() == [rockets[:1]] * 5
    assert len(ok(client.post(f"{path}/undo"))["seeds"]) == 2
    assert confirmed() == [[]] * 5

    ok(client.post("/v1/images/delete", json={"ids": rockets[:2]}))
    assert ids_of(left := ok(client.get(path)))[0] == rockets[2]
    assert left["seeds"] == []
    refused(client.post("/v1/sessions", json={"seeds": [999]}), 404)
    by_form = ok(client.post("/v1/sessions/upload", data={"seeds": "1,2", "negative_ids": "2"}))
    assert (judged(by_form), len(by_form["seeds"])) == ({2: False}, 1)


def test_a_lesson_that_is_sent_again_teaches_nothing_again(client):
    ids = upload_subjects(client)
    first = [("positives", picture("rocket")), ("positives", picture("rocket", 7))]
    second = [("negatives", picture("coffee")), ("negatives", picture("coffee", 7))]

    def teach(files, **headers):
        form = {"data": {"name": "up"}, "files": files, "headers": headers}
        session_id = ok(client.post("/v1/concepts/teach", **form))["session_id"]
        session = ok(client.get(f"/v1/sessions/{session_id}"))
        return session_id, session["round"], len(session["marks"])

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(teach, [first] * 3)) == [(1, 0, 2)] * 3
    key = {"Idempotency-Key": "a"}
    assert [teach(second, **key), teach(second), teach(first + second)] == [(1, 1, 4)] * 3
    # Under its key, a late retry does not overrule what was said meanwhile.
    ok(client.post("/v1/sessions/1/feedback", json={"positives": ids["coffee"][:1]}))
    assert teach(second, **key) == (1, 2, 4)
    assert teach(second) == (1, 3, 4)


def test_undo_takes_back_only_the_round_that_is_meant(client):
    upload_subjects(client)
    path = f"/v1/sessions/{ok(client.post('/v1/sessions', json={'positives': [12]}))['id']}"
    chance, rounds = random.Random(0), []
    for _ in range(40):
        if rounds and chance.random() < 0.45:
            mark_id, _ = rounds.pop(chance.randrange(len(rounds)))
            session = ok(client.post(f"{path}/undo", params={"mark": mark_id}))
            refused(client.post(f"{path}/undo", params={"mark": mark_id}), 409, "undone already")
        else:
            said = {each: chance.random() < 0.5 for each in chance.sample(range(1, 5), 2)}
            sides = {"positives": True, "negatives": False}
            body = {side: [i for i in said if said[i] == right] for side, right in sides.items()}
            session = ok(client.post(f"{path}/feedback", json=body))
            rounds.append((session["marks"][-1]["id"], said))
        expected = {12: True} | {i: right for _, said in rounds for i, right in said.items()}
        assert (judged(session), session["round"]) == (expected, len(rounds))
        assert len(session["marks"]) == len(expected)
    latest = ok(client.post(f"{path}/feedback", json={"negatives": [5]}))
    refused(client.post(f"{path}/undo", params={"version": session["version"]}), 409, "elsewhere")
    assert judged(ok(client.post(f"{path}/undo?version={latest['version']}"))) == expected


def test_later_words_stand_when_an_earlier_round_is_undone():
    earlier = {"1": "a", "3": "b", "3 without": None}
    row = SimpleNamespace(round=3, text="c", without="x", earlier_words=earlier)
    undone = [words_without_round(row, number) for number in (1, 2, 3)]
    assert [(each["text"], each["without"], each["earlier_words"]) for each in undone] == [
        ("c", "x", {"2": "a", "2 without": None}),
        ("c", "x", {"1": "a", "2": "b", "2 without": None}),
        ("b", None, {"1": "a"}),
    ]
