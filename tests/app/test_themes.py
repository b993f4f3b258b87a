"""Themes: what they hold, what they are called, and that they stay put."""

import json
from dataclasses import replace

import numpy as np
import pytest

from app.search.themes import SAMPLE
from core.features.names import RECORDED, listed_words
from tests.app.api import ids_of, ok, refused, running, search, upload, upload_subjects
from tests.app.codes import clustered_codes, collection_of
from tests.app.pictures import picture


def themes(client, **query):
    return ok(client.get("/v1/themes", params=query))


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
            assert theme["count"] == pytest.approx(500 * (label + 1), rel=0.1)
            results = ids_of(search(client, positives=theme["ids"], limit=100))
            assert set(labels[np.array(theme["ids"] + results) - 1]) == {label}
        assert themes(client, limit=2)["items"] == found["items"][:2]

        chosen = (np.flatnonzero(labels[:200] < 2) + 1).tolist()
        ok(client.post("/v1/tags", json={"ids": chosen, "add": ["some"]}))
        within = themes(client, filter=json.dumps({"tags": ["some"]}))["items"]
        assert [theme["count"] for theme in within] == [50, 50]
        assert {each for theme in within for each in theme["ids"]} <= set(chosen)
        assert themes(client, filter=json.dumps({"tags": ["none"]}))["items"] == []
    with running(settings) as client:
        assert themes(client) == found


def test_the_smallest_collections_and_bad_requests(local):
    assert themes(local) == {"items": [], "total": 0, "sampled": 0}
    for count, subject in enumerate(("coffee", "rocket", "chelsea"), 1):
        upload(local, {"a.jpg": picture(subject)})
        assert sum(theme["count"] for theme in themes(local)["items"]) == count
    for bad in ("limit=0", "cursor=1", "filter=[]"):
        refused(local.get(f"/v1/themes?{bad}"), 422)


def test_the_recorded_vectors_are_of_the_listed_words():
    with np.load(RECORDED) as recorded:
        assert recorded["words"].tolist() == listed_words()
    assert len(set(listed_words())) == len(listed_words())


@pytest.mark.siglip2
def test_themes_are_named(embedded):
    with running(replace(embedded, features="siglip2")) as client:
        ids = upload_subjects(client, 3, ("chelsea", "coffee"))
        named = {theme["label"]: theme["ids"] for theme in themes(client)["items"]}
    assert named.keys() == {"cat", "coffee"}
    assert set(named["cat"]) <= set(ids["chelsea"])
