"""The client's calls, against the real server."""

import io
import json
import zipfile
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from typing import get_type_hints

import numpy as np
import pytest

import likethese
from likethese import Client, Crop, Place, Upload, arguments, replies
from tests.app.pictures import SUBJECTS, picture


@pytest.fixture
def stocked(shop):
    """Three records of each subject, with ids from 1."""
    shop.upload(
        Upload(picture(name, n), external_id=f"{name}/{n}", metadata={"kind": name, "price": n})
        for name in SUBJECTS
        for n in range(3)
    )
    return shop


def skus(found):
    return [each.external_id for each in found]


def test_the_types_have_only_fields_that_the_server_has(server):
    schemas = server.client.get("/openapi.json").json()["components"]["schemas"]
    called = {
        "Round": "SessionRound",
        "Copies": "Group",
        "CollectionSummary": "Summary",
        "SearchOptions": "SingleSearch",
        "SessionOptions": "SessionChange",
    }
    taken = (
        arguments.Filter,
        arguments.SearchOptions,
        arguments.SessionOptions,
        arguments.ImageChange,
    )
    own = {kind.__name__: set(get_type_hints(kind)) for kind in taken}
    for kind in filter(is_dataclass, vars(replies).values()):
        own[kind.__name__] = {field.name for field in fields(kind)}
    for name, names in own.items():
        known = called.get(name, name)
        served = set((schemas.get(known) or schemas[f"{known}-Input"])["properties"])
        assert names <= served, name
        if name in ("Concept", "Filter", "Image", "ImageChange", "Outcome", "Result"):
            assert names == served, name


def test_records_are_found_changed_and_deleted_by_external_id(stocked, tmp_path):
    cup = stocked.get("coffee/1")
    assert cup == stocked.get(np.int64(cup.id)) and cup.added_at.tzinfo
    [again] = stocked.upload(Upload(picture("coffee", 7), external_id="coffee/1"))
    assert (again.status, again.id) == ("replaced", cup.id)
    assert stocked.download("coffee/1", tmp_path / "a").read_bytes() == picture("coffee", 7)
    assert stocked.thumbnail(again).startswith(b"\xff\xd8")

    taken, place = datetime(2024, 6, 1, 12), Place(48.5, 2.25)
    changed = stocked.update("rocket/0", merge_metadata={"price": 9}, taken_at=taken, place=place)
    assert changed.metadata == {"kind": "rocket", "price": 9}
    assert (changed.taken_at, changed.place) == (taken, place)
    assert skus(stocked.images({"taken_from": date(2024, 6, 1)})) == ["rocket/0"]

    stocked.tag(["rocket/1", 1], add="red, white")
    assert skus(stocked.images({"tags": ["red, white"]})) == ["astronaut/0", "rocket/1"]
    for _ in range(2):
        stocked.delete(ids=[1], external_ids="rocket/1")
    assert stocked.count() == stocked.stats().images == 10
    assert ("facts", 0, 10) in [(job.kind, job.waiting, job.done) for job in stocked.jobs()]
    with pytest.raises(likethese.NotFoundError, match="rocket/1"):
        stocked.tag(["rocket/1"], add=["gone"])


def test_a_search_takes_every_kind_of_example(stocked, tmp_path):
    (tmp_path / "cup.jpg").write_bytes(cup := picture("coffee", 9))
    stored, part = stocked.get("coffee/0"), (0.02, 0.02, 0.98, 0.98)
    files = tmp_path / "cup.jpg", cup, io.BytesIO(cup), Crop(cup, part)
    for like in (*files, "coffee/0", stored, stored.id, Crop(stored.id, part), [cup, "coffee/0"]):
        best = stocked.search(like=like, unlike=["rocket/0", 1], limit=1)[0]
        assert best.metadata["kind"] == "coffee", like
    vectors = np.array([stocked.features("coffee/0")], np.float32)
    assert stocked.search(vectors=vectors)[0].external_id == "coffee/0"

    for like in (cup, "coffee/0"):
        dear = {"metadata": {"price": {"$gte": np.int64(1)}}, "not": {"ids": [2, 3]}}
        found = stocked.search(like=like, filter=dear, group_by="kind")
        assert sorted(each.metadata["kind"] for each in found) == ["chelsea", "coffee", "rocket"]
        assert all(each.metadata["price"] for each in found)


def test_iterators_cross_pages_and_leave_out_later_arrivals(stocked):
    for like in (1, picture("rocket", 9)):
        assert skus(stocked.search_all(like=like, limit=5)) == skus(stocked.search(like=like))
    listing = stocked.images(page_size=5)
    first = next(listing)
    stocked.upload(picture("astronaut", 0, format="PNG"))
    assert [each.id for each in (first, *listing)] == list(range(1, 13))
    assert [each.id for each in stocked.images(newest_first=True, page_size=5)][::12] == [13, 1]
    assert any({1, 13} <= set(copies.ids) for copies in stocked.duplicates())
    assert sum(theme.count for theme in stocked.themes()) == 13
    theme = stocked.themes({"not": {"ids": [1]}})[0]
    own = {each.id for each in stocked.images(theme.filter, page_size=2)}
    assert len(own) == theme.count and own >= set(theme.ids) and 1 not in own
    assert stocked.theme(theme.id, theme.filter) == theme


def test_a_session_is_taught_audited_saved_and_exported(stocked, tmp_path):
    session = stocked.start_session(like="coffee/0", limit=3)
    assert len(session.round) == 3
    assert len(session.mark(picture("coffee", 9), wrong="rocket/0").marks) == 3
    assert session.undo().round == 0
    assert len(session.change(filter={"metadata": {"price": 0}})) == 3
    assert len(session.change(filter=None)) == len(list(session.results(page_size=4))) == 11
    drawn = session.audit()
    right = [each for each in drawn if each.metadata["kind"] == "coffee"]
    session.mark(right, [each for each in drawn if each not in right])
    assert session.round.estimate.total == (3, 3)
    assert sorted(stocked.session(session.id).matches()) == [7, 8, 9]

    concept = session.save("Cups")
    assert stocked.concept("cups") == concept and concept.images == 3
    assert [each.concepts for each in stocked.sessions()] == [["Cups"]]
    for path in (
        session.export(tmp_path / "a", "jsonl"),
        stocked.export_concept("cups", tmp_path / "b", "jsonl"),
        stocked.export(["coffee/0", 8, 9], tmp_path / "c", "jsonl"),
    ):
        assert sorted(json.loads(row)["id"] for row in path.read_text().splitlines()) == [7, 8, 9]
    stocked.teach("rockets", like=picture("rocket", 9), unlike=[picture("coffee", 9)])
    made = stocked.export_dataset([concept, "rockets"], tmp_path / "d", format="yolo", validation=0)
    assert b"rockets" in zipfile.ZipFile(made).read("data.yaml")

    stocked.delete_concept(stocked.rename_concept("cups", "mugs"))
    session.delete()
    assert [each.name for each in stocked.concepts()] == ["rockets"]
    with pytest.raises(likethese.NotFoundError):
        session.export(tmp_path / "a")
    assert sorted(each.name for each in tmp_path.iterdir()) == list("abcd")


def test_results_have_probabilities_and_are_cut_by_similarity(stocked):
    for like in ("coffee/0", picture("coffee", 9)):
        found = stocked.search(like=like)
        assert (found.min_probability, found.looks_like) == (0.4, [])
        least = found[3].probability
        stricter = stocked.search(like=like, min_probability=least)
        assert [each.match for each in stricter] == [each.probability >= least for each in found]
        assert stricter[3].match and not stricter[-1].match
        between = (found[1].similarity + found[2].similarity) / 2
        assert skus(stocked.search_all(like=like, min_similarity=between)) == skus(found)[:2]


def test_sessions_and_concepts_keep_where_their_matches_begin(stocked):
    session = stocked.start_session(like=["coffee/0", "coffee/1"], min_probability=0)
    assert session.round.matches == 12
    assert session.change(min_probability=np.float32(1)).matches == 2
    concept = session.save("cups")
    assert (concept.min_probability, concept.images, concept.from_earlier_release) == (1, 2, False)
    assert session.save("cups", min_probability=0).images == 12
    assert stocked.change_concept("cups", min_probability=1).images == 2
    assert stocked.teach("rockets", like=picture("rocket", 9), min_probability=0).images == 12

    assert (session.refresh().min_probability, session.round.audit_needs) == (1, None)
    session.mark(wrong=session.audit(3))
    assert session.round.audit_needs == 7
    assert session.change(filter={"metadata": {"price": 0}}).estimate_lapsed == "question"


def test_collections_keys_and_errors(server, client, shop, monkeypatch):
    assert shop.name in [each.name for each in client.collections()]
    assert shop.request("GET", "facets", match="a") == {"tags": [], "folders": []}
    with pytest.raises(likethese.ConflictError):
        client.create_collection(shop.name)
    with pytest.raises(likethese.InvalidError, match=r"filter\.tag: there is no such field"):
        shop.search(like=1, filter={"tag": "a"})
    with pytest.raises(ValueError, match="cannot be the name"):
        client.delete_collection(f"{shop.name}/missing")
    client.delete_collection(shop.name)
    with pytest.raises(likethese.NotFoundError, match="no collection"):
        shop.count()

    monkeypatch.setenv("LIKETHESE_KEY", f"{server.key}\n")
    with Client(server.url, "wrong") as stranger, pytest.raises(likethese.AccessError):
        stranger.stats()
    with Client(server.url) as owner:
        assert owner.stats().access == "write"
