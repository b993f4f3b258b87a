"""The audit, saved concepts that agree with their sessions, and words to avoid."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest

from app.ingestion.sources.vectors.arrays import CodeFile
from app.runtime import open_collection
from tests.app.api import bearer, ids_of, ok, refused, running, search, upload
from tests.app.clutter import CATS, CUPS, files
from tests.app.processes import run
from tests.core.generated import lifelike

PICTURES = lifelike(12, 150, noise=1.3)[0]
TRUE = set(PICTURES.members(0).tolist())
START = {"positives": sorted(TRUE)[:5]}


def imported(settings, codes, folder):
    np.save(folder / "codes.npy", codes)
    with open_collection(settings, create=True) as collection:
        list(collection.import_codes(CodeFile(folder / "codes.npy")))


@pytest.fixture
def stored(settings, tmp_path):
    settings = replace(settings, features=None)
    imported(settings, PICTURES.codes, tmp_path)
    return settings


def draw(client, size):
    return ids_of(ok(client.post("/v1/sessions/1/audit", json={"size": size})), "items")


def judge(client, ids):
    marks = {"positives": [i for i in ids if i in TRUE], "negatives": list(set(ids) - TRUE)}
    return ok(client.post("/v1/sessions/1/feedback", json=marks))


def test_an_audit_says_how_many_there_are_and_survives_a_restart(stored):
    with running(stored) as client:
        first = ok(client.post("/v1/sessions", json=START))
        assert (first["estimate"], first["advice"]) == (None, "teach")
        assert first["unjudged_matches"] == first["matches"] - 5
        drawn = draw(client, 60)
        assert len(set(drawn) - set(START["positives"])) == 60
        assert draw(client, 60) == drawn == draw(client, 70)[:60]
        drawn = draw(client, 70)

        only_right = judge(client, [each for each in drawn if each in TRUE])
        assert only_right["estimate"] is None
        assert only_right["audit_pending"] == len(set(drawn) - TRUE)
        wide = judge(client, drawn)["estimate"]
        assert wide["judged"] == 70
        found = judge(client, draw(client, 400))
        # Draws are by chance, and a 90% interval must sometimes miss; but never by this much.
        low, high = found["estimate"]["total"]
        assert 0.8 * low <= len(TRUE) <= 1.25 * high
        assert high / low < min(1.6, wide["total"][1] / wide["total"][0])
        assert found["audit_pending"] == 0
    with running(stored) as client:
        assert ok(client.get("/v1/sessions/1"))["estimate"] == found["estimate"]
        undone = ok(client.post("/v1/sessions/1/undo"))
        assert (undone["estimate"]["judged"], undone["audit_pending"]) == (70, 400)


def test_an_audit_of_everything_is_exact_and_keeps_to_the_filter(stored):
    with running(stored) as client:
        ok(client.post("/v1/tags", json={"ids": list(range(1, 201)), "add": ["early"]}))
        ok(client.post("/v1/sessions", json=START | {"filter": {"tags": ["early"]}}))
        drawn = draw(client, 500)
        assert set(drawn) == set(range(1, 201)) - set(START["positives"])
        found, there = judge(client, drawn), len(TRUE & set(range(1, 201)))
        exact = {"total": [there, there], "precision": [1, 1], "recall": [1, 1]}
        assert (found["estimate"], found["advice"]) == (exact | {"judged": len(drawn)}, "done")
        assert draw(client, 10) == []
        assert (found["audit_needs"], found["estimate_lapsed"]) == (0, None)
        widened = ok(client.patch("/v1/sessions/1", json={"filter": None}))
        assert (widened["estimate"], widened["estimate_lapsed"]) == (None, "question")


def test_an_estimate_lasts_only_while_the_collection_is_much_the_same(stored, tmp_path):
    with running(stored) as client:
        ok(client.post("/v1/sessions", json=START))
        drawn = draw(client, 50)
        ok(client.delete(f"/v1/images/{next(each for each in drawn if each not in TRUE)}"))
        assert judge(client, draw(client, 49))["estimate"]["judged"] == 49
        imported(stored, PICTURES.codes[PICTURES.labels == 5][:10], tmp_path)
        assert ok(client.get("/v1/sessions/1"))["estimate"]
        ok(client.post("/v1/images/delete", json={"ids": sorted(set(range(900, 1200)) - TRUE)}))
        lapsed = ok(client.get("/v1/sessions/1"))
        assert (lapsed["estimate"], lapsed["estimate_lapsed"]) == (None, "departures")
        assert judge(client, draw(client, 20))["estimate"]["judged"] == 20


def test_only_the_pictures_that_are_new_need_auditing(stored, tmp_path):
    with running(stored) as client:
        assert ok(client.post("/v1/sessions", json=START))["audit_needs"] is None
        assert judge(client, draw(client, 10))["audit_needs"] >= 10
        before = judge(client, draw(client, 190))["estimate"]
        imported(stored, PICTURES.codes[PICTURES.labels == 0][:100] ^ 1, tmp_path)
        lapsed = ok(client.get("/v1/sessions/1"))
        assert (lapsed["estimate"], lapsed["estimate_lapsed"]) == (None, "arrivals")
        assert lapsed["advice"] == "audit" and 20 <= lapsed["audit_needs"] <= 100
        drawn = draw(client, 40)
        assert min(drawn) > len(PICTURES.codes)
        after = ok(client.post("/v1/sessions/1/feedback", json={"positives": drawn}))
        assert (after["estimate"]["judged"], after["estimate_lapsed"]) == (240, None)
        assert np.allclose(np.subtract(after["estimate"]["total"], before["total"]), 100, atol=35)


def test_min_probability_moves_the_matches_of_a_search_a_session_and_a_concept(stored, tmp_path):
    def over(least):
        return sum(each["probability"] >= least for each in results)

    with running(stored) as client:
        results = search(client, **START, limit=1000, min_probability=0.8)["results"]
        assert [each["match"] for each in results] == [e["probability"] >= 0.8 for e in results]
        assert 0 < over(0.8) < over(0.4) < over(0.1) < 1000
        session = ok(client.post("/v1/sessions", json=START))
        assert (session["min_probability"], session["unjudged_matches"]) == (0.4, over(0.4))
        session = ok(client.patch("/v1/sessions/1", json={"min_probability": 0.1}))
        assert (session["round"], session["unjudged_matches"]) == (0, over(0.1))
        concept = ok(client.post("/v1/concepts", json={"name": "thing", "session_id": 1}))
        assert (concept["min_probability"], concept["images"]) == (0.1, 5 + over(0.1))
        concept = ok(client.patch("/v1/concepts/1", json={"min_probability": 0.8}))
        assert (concept["images"], concept["up_to_date"]) == (5 + over(0.8), True)
        for bad in (-0.1, 1.1, "much"):
            refused(client.post("/v1/search", json=START | {"min_probability": bad}), 422)
            refused(client.patch("/v1/sessions/1", json={"min_probability": bad}), 422)
    with running(stored) as client:
        moved = ok(client.patch("/v1/sessions/1", json={"min_probability": 0.1}))
        assert [(c["min_probability"], c["up_to_date"]) for c in moved["concepts"]] == [
            (0.8, False)
        ]
        # Later pictures are tagged as it was saved.
        imported(stored, PICTURES.codes[np.array([each["id"] for each in results]) - 1], tmp_path)
        assert ok(client.get("/v1/concepts/1"))["images"] == 5 + 2 * over(0.8)


def test_an_audit_is_refused_as_other_changes_are(stored):
    with running(stored) as client:
        ok(client.post("/v1/sessions", json=START))
        for bad in ({"size": 0}, {"size": 501}, {"size": "5"}, {"count": 5}):
            refused(client.post("/v1/sessions/1/audit", json=bad), 422)
        refused(client.post("/v1/sessions/9/audit", json={}), 404)
        refused(client.post("/v1/search", json=START | {"without": "cars"}), 422, "text")
        assert len(ok(client.post("/v1/sessions/1/audit"))["items"]) == 25
        reader = bearer(client, can_write=False)
        refused(client.post("/v1/sessions/1/audit", json={}, headers=reader), 403)
        ok(client.delete("/v1/sessions/1", headers=bearer(client, can_write=True)))


def test_a_session_shows_what_its_concept_tags_until_it_is_taught_more(stored, tmp_path):
    def agree():
        rows = csv.DictReader(io.StringIO(client.get("/v1/concepts/1/export").text[1:]))
        tagged = {int(row["id"]) for row in rows}
        return tagged == set(ok(client.get("/v1/sessions/1/matches"))["ids"]) and tagged

    def save():
        return ok(client.post("/v1/concepts", json={"name": "thing", "session_id": 1}))

    with running(stored) as client:
        judge(client, ids_of(ok(client.post("/v1/sessions", json=START)), "suggestions"))
        assert save()["up_to_date"]
        before = agree()
        imported(stored, PICTURES.codes[PICTURES.labels < 2] ^ 1, tmp_path)
        after = agree()
        assert before < after and save()["images"] == len(after)

        doubts = ok(client.get("/v1/concepts/1/doubts"))["items"]
        ids = [each["id"] for each in doubts]
        assert len(ids) == 12 and ids == sorted(ids, reverse=True) and not after & set(ids)
        assert not any(each["match"] for each in doubts)
        taught = ok(client.post("/v1/sessions/1/feedback", json={"positives": ids[:1]}))
        assert not taught["concepts"][0]["up_to_date"] and not agree()
        assert ok(client.post("/v1/sessions/1/undo"))["concepts"][0]["up_to_date"]
        assert agree() == after


@pytest.mark.trial
def test_the_shell_teaches_audits_saves_and_exports(embedded, tmp_path):
    def session(*arguments, **options):
        return run("session", *arguments, "--data", embedded.data, **options)

    def listed(ids):
        return ",".join(map(str, ids))

    imported(replace(embedded, features=None), PICTURES.codes, tmp_path)
    assert (
        "Session 1: 5 marked right"
        in session("start", "--right", listed(START["positives"])).stdout
    )
    drawn = ids_of(json.loads(session("audit", 1, "--size", 60, "--json").stdout), "items")
    said = session("mark", 1, "--right", listed(TRUE & set(drawn)), "--rest-wrong").stdout
    assert " in all, and you have " in said and "Next: " in said
    tagged = json.loads(session("save", 1, "thing", "--json").stdout)["images"]
    session("export", 1, "--out", tmp_path / "found.csv")
    assert len((tmp_path / "found.csv").read_text().splitlines()) == tagged + 1
    again = session("export", 1, "--out", tmp_path / "found.csv", check=False)
    assert again.returncode and "was not overwritten" in again.stderr


@pytest.mark.siglip2
def test_words_to_avoid_can_be_given_changed_undone_and_saved(embedded):
    with running(replace(embedded, features="siglip2")) as client:
        upload(client, files())
        asked = {"text": "a small picture on a textured background"}
        assert sorted(ids_of(search(client, **asked, without="cat"))[-4:]) == CATS
        assert ok(client.post("/v1/sessions", json=asked | {"without": "cat"}))["without"] == "cat"
        changed = ok(client.post("/v1/sessions/1/feedback", json={"without": "a cup of coffee"}))
        assert (sorted(ids_of(changed)[-4:]), changed["undoes"]) == (CUPS, "words")
        undone = ok(client.post("/v1/sessions/1/undo"))
        assert (undone["text"], undone["without"]) == (asked["text"], "cat")
        assert ok(client.patch("/v1/sessions/1", json={"without": None}))["without"] is None
        refused(client.post("/v1/search", json={"without": "cat"}), 422, "empty")
