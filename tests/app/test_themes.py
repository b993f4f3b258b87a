"""Themes: what they hold, what they are called, and that they stay put."""

import json
from dataclasses import replace

import numpy as np
import pytest

from app.filter import ThemeKey
from app.ingestion.sources.vectors.arrays import CodeFile
from app.storage import themes as stored_themes
from core.descriptors.encoder import Encoder
from core.features.names import RECORDED, listed_words, recorded_names
from core.query.themes import SAMPLE, labels_of
from core.query.vectors import unit
from index.local import LocalIndex
from lab.evaluation.labelled import Labelled
from tests.app.api import (
    bearer,
    ids_of,
    ok,
    reencode,
    refused,
    running,
    search,
    upload,
    upload_subjects,
)
from tests.app.codes import clustered_codes, collection_of
from tests.app.pictures import picture
from tests.app.processes import run


def themes(client, **query):
    return ok(client.get("/v1/themes", params=query))


def opened(client, theme, **query):
    """Every id, page by page."""
    query = {"filter": json.dumps(theme["filter"]), "limit": 700, **query}
    page = ok(client.get("/v1/images", params=query))
    later = opened(client, theme, cursor=page["next_cursor"]) if page["next_cursor"] else []
    return ids_of(page, "items") + later


def test_themes_are_the_classes_with_their_sizes_and_make_good_searches(embedded, tmp_path):
    codes, labels = clustered_codes(8000, classes=4)
    kept = np.arange(8000) < 2000 * (labels + 1)
    codes, labels = codes[kept], labels[kept]
    settings = collection_of(codes, embedded, tmp_path)
    with running(settings) as client:
        found = themes(client)
        assert (found["total"], found["sampled"]) == (5000, SAMPLE)
        for label, theme in zip((3, 2, 1, 0), found["items"], strict=True):
            assert theme["label"] is None
            assert theme["count"] == 500 * (label + 1)
            assert opened(client, theme) == (np.flatnonzero(labels == label) + 1).tolist()
            results = ids_of(search(client, positives=theme["ids"], limit=100))
            assert set(labels[np.array(theme["ids"] + results) - 1]) == {label}
        assert themes(client, limit=2)["items"] == found["items"][:2]

        chosen = (np.flatnonzero(labels[:200] < 2) + 1).tolist()
        ok(client.post("/v1/tags", json={"ids": chosen, "add": ["some"]}))
        within = themes(client, filter=json.dumps({"tags": ["some"]}))["items"]
        assert [theme["count"] for theme in within] == [50, 50]
        assert {each for theme in within for each in theme["ids"]} <= set(chosen)
        assert sorted(opened(client, within[0]) + opened(client, within[1])) == chosen
        assert themes(client, filter=json.dumps({"tags": ["none"]}))["items"] == []
    with running(settings) as client:
        assert themes(client) == found


def test_a_theme_holds_still_while_it_is_used_and_on_another_server(settings, tmp_path):
    codes, labels = clustered_codes(300, classes=3)
    settings = collection_of(codes[:240], settings, tmp_path)
    with running(settings) as one, running(settings) as other:
        theme, neighbour, _ = themes(one, filter=json.dumps({"not": {"tags": ["done"]}}))["items"]
        own = opened(other, theme)
        assert own == opened(one, theme) and len(own) == theme["count"] == 80
        ok(other.post("/v1/tags", json={"ids": own[:10], "add": ["done"]}))
        ok(other.post("/v1/images/delete", json={"ids": own[10:70] + opened(one, neighbour)}))
        assert opened(one, theme) == opened(other, theme) == own[70:]
        assert sorted(ids_of(search(one, positives=own[:1], filter=theme["filter"]))) == own[70:]
    np.save(tmp_path / "more.npy", codes[240:])
    with running(settings) as client:
        assert opened(client, theme) == own[70:]
        list(client.collection.import_codes(CodeFile(tmp_path / "more.npy")))
        new = (np.flatnonzero(labels[240:] == labels[own[0] - 1]) + 241).tolist()
        assert opened(client, theme) == own[70:] + new
        again = ok(client.get(f"/v1/themes/{theme['id']}"))
        assert again["count"] == 40 and set(again["ids"]) <= {*own[:10], *own[70:]}
        parts = themes(client, filter=json.dumps(theme["filter"]))["items"]
        assert sorted(each for part in parts for each in opened(client, part)) == own[70:] + new


def test_the_order_of_upload_does_not_change_the_themes(embedded, tmp_path):
    codes, _ = clustered_codes(60, classes=1)  # Nothing but chance divides these.
    found = []
    for name, order in (("forwards", np.arange(60)), ("backwards", np.arange(60)[::-1])):
        settings = collection_of(codes[order], replace(embedded, data=tmp_path / name), tmp_path)
        with running(settings) as client:
            members = (np.array(opened(client, each)) - 1 for each in themes(client)["items"])
            found.append([sorted(order[rows]) for rows in members])
    assert found[0] == found[1] and len(found[0]) > 1


def test_a_search_within_a_theme_outlasts_later_lists_and_new_codes(embedded, monkeypatch):
    monkeypatch.setattr(stored_themes, "KEPT", 1)
    with running(embedded) as client:
        ids = upload_subjects(client, 4, ("chelsea", "rocket"))
        [theme] = (each for each in themes(client)["items"] if each["ids"][0] in ids["rocket"])
        body = {"positives": ids["chelsea"][:1], "filter": theme["filter"]}
        session = ok(client.post("/v1/sessions", json=body))
        old, latest = (themes(client, filter=json.dumps({"ids": [n]}))["items"][0] for n in (1, 2))
    reencode(replace(embedded, features=None), features="dinov2")
    with running(replace(embedded, features=None)) as client:
        assert sorted(ids_of(ok(client.get(f"/v1/sessions/{session['id']}")))) == ids["rocket"]
        assert opened(client, latest) == [2]
        gone = {"positives": [1], "filter": old["filter"]}
        refused(client.post("/v1/search", json=gone), 404, "List the themes again")
        refused(client.post("/v1/sessions", json=gone), 404, "List the themes again")
        refused(client.patch(f"/v1/sessions/{session['id']}", json={"filter": old["filter"]}), 404)
        assert ok(client.get(f"/v1/sessions/{session['id']}"))["filter"] == theme["filter"]


def test_the_command_opens_and_exports_a_theme(embedded, tmp_path):
    settings = collection_of(clustered_codes(2500, classes=2)[0], embedded, tmp_path)

    def command(*arguments):
        return run("themes", "--data", settings.data, *arguments).stdout

    first = json.loads(command("--json"))["items"][0]
    own = [int(line.split()[0]) for line in command("--open", "1").splitlines()]
    assert len(own) == first["count"] == 1250 and set(first["ids"]) <= set(own)
    command("--open", first["id"], "--export", tmp_path / "own.jsonl")
    rows = (tmp_path / "own.jsonl").read_text().splitlines()
    assert [json.loads(row)["id"] for row in rows] == own


def test_the_smallest_collections_and_bad_requests(local):
    assert themes(local) == {"items": [], "total": 0, "sampled": 0}
    for count, subject in enumerate(("coffee", "rocket", "chelsea"), 1):
        upload(local, {"a.jpg": picture(subject)})
        assert sum(theme["count"] for theme in themes(local)["items"]) == count
    for bad in ("limit=0", "cursor=1", "filter=[]"):
        refused(local.get(f"/v1/themes?{bad}"), 422)
    theme = themes(local)["items"][0]
    refused(local.get("/v1/themes/cat"), 422, "a theme's `id`")
    refused(local.get(f"/v1/themes/{theme['id']}9"), 404)
    refused(local.get("/v1/images", params={"filter": '{"themes": ["cat"]}'}), 422, "themes")
    reader = bearer(local, can_write=False)
    assert ok(local.get(f"/v1/themes/{theme['id']}", headers=reader)) == theme
    full = {"themes": [theme["id"]] * 1000}
    refused(local.post("/v1/images/ids", json={"filter": {"any": [full, full]}}), 422, "at most")
    crowded = {"any": [{"ids": [1]}], "themes": [ThemeKey(f"{n:016}", 0).id("") for n in range(9)]}
    refused(local.post("/v1/images/ids", json={"filter": crowded}), 422, "8 lists")


def test_the_recorded_vectors_are_of_the_listed_words():
    with np.load(RECORDED) as recorded:
        assert recorded["words"].tolist() == listed_words()
    assert len(set(listed_words())) == len(listed_words())
    key = ThemeKey("0" * 16, 99)
    assert {ThemeKey.of(key.id(f"{word}, {word}")) for word in listed_words()} == {key}


@pytest.mark.siglip2
def test_themes_are_named(embedded):
    with running(replace(embedded, features="siglip2")) as client:
        ids = upload_subjects(client, 3, ("chelsea", "coffee"))
        named = {theme["label"]: theme["ids"] for theme in themes(client)["items"]}
    assert named.keys() == {"cat", "coffee"}
    assert set(named["cat"]) <= set(ids["chelsea"])


@pytest.mark.siglip2
def test_a_collection_of_one_subject_is_named_after_it(embedded):
    with running(replace(embedded, features="siglip2")) as client:
        upload_subjects(client, 6, ("chelsea",))
        labels = [theme["label"] for theme in themes(client)["items"]]
    assert len(set(labels)) == len(labels) > 1
    assert all(label.startswith(("cat", "kitten")) for label in labels)


@pytest.mark.siglip2
def test_people_are_not_named_after_a_guess_at_their_occasion():
    descriptor = Encoder.default("siglip2").descriptor
    names = recorded_names(descriptor.fingerprint)

    def label(word, strength):
        direction = unit(descriptor.direction(names.vectors[names.words.index(word)]))
        noise = np.random.default_rng(0).normal(size=(40, 1024)) / 32
        codes = np.packbits(strength * direction + noise > 0, axis=1, bitorder="little")
        pictures = Labelled(np.zeros(40), codes, 1024, LocalIndex, descriptor=descriptor)
        return labels_of([np.arange(1, 41)], pictures.corpus, names)[0]

    assert label("wedding", 0.4) == "wedding"
    assert label("wedding", 0.15) == "people"
    assert label("dog", 0.15) == "dog"
