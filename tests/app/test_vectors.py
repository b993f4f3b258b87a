"""Collections of imported vectors, and vectors as examples."""

import io
import json
from dataclasses import replace
from itertools import islice
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from app.errors import ConflictError
from app.ingestion.sources.manifests.manifest import Manifest
from app.ingestion.sources.vectors.arrays import CodeFile, VectorFile
from app.ingestion.sources.vectors.imports import Import
from app.runtime import open_collection
from core.errors import InputError
from tests.app.api import (
    Within,
    ids_of,
    listed,
    new_collection,
    ok,
    problems,
    reencode,
    refused,
    running,
    search,
    upload,
    upload_subjects,
)
from tests.app.pictures import picture
from tests.app.test_commands import likethese  # noqa: F401

CLASSES = 5


def clustered(count, width=24, seed=0):
    """Row i is of class i % CLASSES."""
    centres = np.random.default_rng(0).standard_normal((CLASSES, width))
    noise = np.random.default_rng([1, seed]).standard_normal((count, width))
    return centres[np.arange(count) % CLASSES] + 0.3 * noise


def classes_of(reply):
    return {(each - 1) % CLASSES for each in ids_of(reply)}


@pytest.fixture
def bare(settings):
    return replace(settings, features=None)


@pytest.fixture
def load(bare, tmp_path):
    def load(array, manifest=None, *, batches=None, **options):
        np.save(tmp_path / "rows.npy", array)
        (tmp_path / "rows.csv").write_text(manifest or "", encoding="utf-8")
        file = (CodeFile if array.dtype == np.uint8 else VectorFile)(tmp_path / "rows.npy")
        file.rows_at_once = 64
        job = Import(file, manifest and Manifest(tmp_path / "rows.csv"), **options)
        with open_collection(bare, create=True) as collection:
            list(islice(collection.run_import(job), batches))
        return job.tally

    return load


def counts(tally):
    return tally.added, tally.replaced, tally.already_imported, tally.failed


@pytest.mark.parametrize(
    "changed",
    [
        lambda rows: rows[:, :12].astype(np.float16),
        lambda rows: np.asfortranarray(np.tile(rows, 90)).astype(">f4"),
        lambda rows: (rows + 5000) * np.geomspace(1e-20, 1e20, len(rows))[:, None],
        lambda rows: (30 * rows).astype(np.int8),
    ],
    ids=["narrow", "wide", "off-centre and unnormalised", "quantised"],
)
def test_vectors_of_any_shape_find_their_kind(bare, load, changed):
    vectors = changed(clustered(150))
    load(vectors)
    with running(bare) as client:
        assert classes_of(search(client, positives=[2], limit=20, rerank=False)) == {1}
        found = search(client, vectors=[vectors[7].tolist()], limit=20)
        assert (ids_of(found)[0], classes_of(found)) == (8, {2})
        everything = search(client, vectors=[vectors[7].tolist()], limit=150)["results"]
        assert classes_of({"results": [each for each in everything if each["match"]]}) == {2}
        stored = ok(client.get("/v1/images/8/features"))["vector"]
        assert stored == vectors[7].astype(np.float32).tolist()


def test_a_collection_that_began_with_one_row_is_centred_anew_and_keeps_its_concepts(bare, load):
    vectors = clustered(200) + 50
    load(vectors[:1])
    with running(bare) as client:
        session = ok(client.post("/v1/sessions", json={"vectors": vectors[[5, 10]].tolist()}))
        concept = ok(client.post("/v1/concepts", json={"name": "a", "session_id": session["id"]}))
        load(vectors[1:150])
        epoch = client.collection.store.state().epoch
        load(vectors[150:])
        assert client.collection.store.state().epoch == epoch
        codes = b"".join(client.get(f"/v1/images/{i}/code").content for i in range(1, 21))
        bits = np.unpackbits(np.frombuffer(codes, np.uint8)).reshape(20, -1)
        assert (bits.min(axis=0) != bits.max(axis=0)).mean() > 0.95
        assert classes_of(ok(client.get(f"/v1/sessions/{session['id']}?limit=40"))) == {0}
        tagged = listed(client, filter=json.dumps({"concepts": [concept["name"]]}))
        assert [each["id"] for each in tagged] == list(range(1, 201, CLASSES))
        themes = ok(client.get("/v1/themes"))["items"]
        assert [each["count"] for each in themes] == [40] * CLASSES
    assert problems(bare) == []


def test_a_vector_from_outside_the_cone_ranks_as_its_cosine_does(bare, load):
    """As a text's does among CLIP's pictures, of which some are less typical than others."""
    vectors = clustered(300, 64)
    vectors[:, :2] = 16, 0
    vectors[::CLASSES, 0] = 9
    load(vectors)
    words = np.r_[0, 1, 0.015 * vectors[3::CLASSES, 2:].mean(axis=0)]
    with running(bare) as client:
        assert classes_of(search(client, vectors=[words.tolist()], limit=40)) == {3}


def test_an_import_resumes_and_a_mended_manifest_fills_only_the_gap(bare, load):
    vectors = clustered(100)
    vectors[70], vectors[71, 3] = 0, np.nan
    manifest = "name,price\n" + "".join(f"n{i},{i}.5\n" for i in range(100))
    broken = manifest.replace("n2,2.5", "n2,2,5")
    first = load(vectors, broken, batches=1)
    assert counts(first) == (63, 0, 0, 1)
    assert [each[:2] for each in first.latest_failures] == [(2, 4)]
    rest = load(vectors, broken)
    assert counts(rest) == (34, 0, 63, 3)
    assert [each.reason for each in rest.latest_failures] == [
        "the vector is all zeros, or missing",
        "the vector holds NaN or infinity",
    ]
    assert counts(load(vectors, broken)) == (0, 0, 97, 3)
    assert counts(load(vectors, manifest)) == (1, 97, 0, 2)
    with running(bare) as client:
        for row in (2, 3, 72):
            [found] = search(client, vectors=[vectors[row].tolist()], limit=1)["results"]
            assert (found["name"], found["metadata"]) == (f"n{row}", {"price": row + 0.5})
        assert len(listed(client, filter=json.dumps({"metadata": {"price": {"$lt": 10}}}))) == 10


def test_an_external_id_that_comes_again_replaces_its_record(bare, load):
    vectors = clustered(20)
    load(vectors)
    first = "external_id,tags,shop\n" + "".join(f"{i:03},old,a\n" for i in range(20))
    assert counts(load(vectors, first)) == (0, 20, 0, 0)
    with running(bare) as client:
        assert classes_of(search(client, positive_external_ids=["007"], limit=3)) == {2}
        later = "external_id,tags\n007,lost\nnew,\n007,new\n"
        assert counts(load(vectors[[0, 1, 3]], later)) == (1, 2, 0, 0)
        ok(client.post("/v1/tags", json={"ids": [8], "add": ["mine"]}))
        assert counts(load(vectors, first)) == (0, 0, 20, 0)
        record = ok(client.get("/v1/images/8"))
        assert (record["tags"], record["metadata"]) == (["mine", "new"], {"shop": "a"})
        assert classes_of(search(client, positive_external_ids=["007"], limit=3)) == {3}
        assert ids_of(search(client, positives=[4], filter={"tags": ["new"]})) == [8]
        assert counts(load(vectors, first, again=True)) == (0, 20, 0, 0)
        assert ok(client.get("/v1/images/8"))["tags"] == ["old"]
        assert counts(load(vectors, first.replace("\n0", "\nb"))) == (20, 0, 0, 0)

        session = ok(client.post("/v1/sessions", json={"positive_external_ids": ["001"]}))
        path = f"/v1/sessions/{session['id']}/feedback"
        marks = ok(client.post(path, json={"negative_external_ids": ["002"]}))["marks"]
        assert [(mark["image_id"], mark["positive"]) for mark in marks] == [(2, True), (3, False)]
        refused(
            client.post(path, json={"positive_external_ids": ["7", "001", "x"]}), 404, "'7', 'x'"
        )


def test_what_does_not_fit_is_refused_and_changes_nothing(bare, load):
    with pytest.raises(InputError, match="no row"):
        load(np.zeros((3, 8)))
    load(clustered(10))
    for array, manifest, cause in [
        (clustered(3), "name\na\nb\n", "3 rows, but .* has 2"),
        (clustered(3, 25), None, "25 numbers, but this collection's have 24"),
        (np.ones((3, 128), np.uint8), None, "holds vectors"),
        (np.ones(24), None, "one row for each"),
    ]:
        with pytest.raises(InputError, match=cause):
            load(array, manifest)
    with pytest.raises(ConflictError, match="imported vectors"):
        reencode(bare, features="hog")
    with running(bare) as client:
        stats = ok(client.get("/v1/stats"))
        assert (stats["images"], stats["features"], stats["words"]) == (10, "imported", False)
        refused(client.post("/v1/images", files={"files": picture("rocket")}), 409, "no model")
        refused(client.post("/v1/search/upload", files={"positives": picture("rocket")}), 409)
        one = clustered(1).tolist()
        for query, cause in [
            ({"text": "a cat"}, "do not understand text"),
            ({"vectors": [*one, [1.0]]}, "vectors.1: it has 1 numbers"),
            ({"vectors": [[0] * 24]}, "zeros"),
            ({"vectors": [[1e300] * 24]}, "too large"),
            ({"vectors": one, "negative_vectors": one}, "both"),
            ({"negative_vectors": one}, "empty"),
        ]:
            refused(client.post("/v1/search", json=query), 422, cause)
        other = new_collection(client, "other")
        refused(other.post("/v1/search", json={"vectors": one}), 409, "no features yet")
        assert ok(new_collection(client, "hog", features="hog").get("/v1/stats"))["bits"]


@pytest.mark.parametrize("array", [clustered(4), np.eye(4, 16, dtype=np.uint8)])
def test_paths_show_pictures_and_nothing_else(bare, load, tmp_path, array):
    (tmp_path / "cats").mkdir()
    (tmp_path / "cats/a.jpg").write_bytes(picture("chelsea"))
    turned = Image.Exif()
    turned[0x112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=turned)
    (tmp_path / "secret.jpg").write_text("P1 is the password")
    assert load(array, "path\ncats/a.jpg\nturned.jpg\nsecret.jpg\nlost.jpg\n").without_picture == 2
    with running(bare) as client:
        images = listed(client)
        assert (images[0]["name"], images[0]["paths"]) == (
            "cats/a.jpg",
            [str(tmp_path / "cats/a.jpg")],
        )
        assert [each["width"] for each in images[1:]] == [20, None, None]
        assert listed(client, filter=json.dumps({"folder": str(tmp_path / "cats")})) == images[:1]
        assert ok(client.get("/v1/images/1/file")).content == picture("chelsea")
        for kind in ("thumbnail", "preview"):
            assert Image.open(io.BytesIO(client.get(f"/v1/images/2/{kind}").content)).size == (
                20,
                40,
            )
        exported = client.post("/v1/export", json={"ids": [1, 3], "format": "zip"}).content
        assert ZipFile(io.BytesIO(exported)).namelist() == ["1-a.jpg", "missing.txt"]
        ok(client.post("/v1/sessions", json={"positives": [1]}))
        ok(client.post("/v1/concepts", json={"name": "cats", "session_id": 1}))
        exported = client.get("/v1/export/dataset", params={"format": "yolo", "validation": 0})
        assert "images/train/1-a.jpg" in ZipFile(io.BytesIO(exported.content)).namelist()
        (tmp_path / "turned.jpg").write_text("no picture now")
        for kind in ("thumbnail", "file"):
            for image_id in (2, 3, 4):
                refused(client.get(f"/v1/images/{image_id}/{kind}"), 404, "no picture")
        ok(client.delete("/v1/images/1"))
    assert (tmp_path / "cats/a.jpg").exists()
    assert problems(bare) == []


def test_a_models_features_are_examples_too(client, settings, load):
    ids = upload_subjects(client)["rocket"]
    vector = ok(client.get(f"/v1/images/{ids[0]}/features"))["vector"]
    by_file = ok(client.post("/v1/search/upload", files={"positives": picture("rocket", 0)}))
    for scale in (1, 1000):
        found = search(client, vectors=[[scale * each for each in vector]])
        assert ids_of(found)[:3] == ids_of(by_file)[:3]
    session = ok(client.post("/v1/sessions", json={"vectors": [vector]}))
    ok(client.get(session["marks"][0]["thumbnail"]))
    with pytest.raises(ConflictError, match=f"Session {session['id']} has examples"):
        reencode(settings, features="pixels")
    with pytest.raises(ConflictError, match="pictures with hog features"):
        load(np.array([vector]))


@pytest.mark.parametrize("manifest", ["rows.csv", "rows.jsonl"])
def test_exported_vectors_come_back_whole_through_a_backup(likethese, embedded, manifest):  # noqa: F811
    def records(client):
        return [
            [image[name] for name in ("name", "external_id", "tags", "metadata")]
            + [ok(client.get(f"/v1/images/{image['id']}/features"))["vector"]]
            for image in listed(client)
        ]

    with running(embedded) as client:
        items = json.dumps([{"external_id": "007", "tags": ["a, b"], "metadata": {"n": "1"}}, {}])
        upload(client, {"=a.jpg": picture("rocket"), "b.jpg": picture("coffee")}, items=items)
        before = records(client)
    assert likethese("export-vectors", "rows.npy", "--manifest", manifest)[0] == 0
    assert "exists" in likethese("export-vectors", "rows.npy")[1]
    done = likethese("import-vectors", "rows.npy", "--manifest", manifest, "--collection", "own")
    assert done == (0, f"2 vectors of {len(before[0][-1]):,} numbers added\n")
    assert likethese("backup", "saved.tar")[0] == 0
    assert likethese("restore", "saved.tar", "--data", "restored")[0] == 0
    with running(replace(embedded, data=embedded.data.with_name("restored"))) as client:
        assert records(Within(client, "own")) == before
        assert ids_of(search(Within(client, "own"), vectors=[before[1][-1]])) == [2, 1]
