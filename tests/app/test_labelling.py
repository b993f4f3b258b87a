"""Classify, features, predictions, mistakes, labels and samples."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from app.cli.main import likethese
from app.ingestion.sources.vectors.arrays import VectorFile
from app.ingestion.sources.vectors.imports import Import
from app.runtime import open_collection
from app.settings import Settings
from tests.app.api import bearer, listed, ok, refused, running, search, upload, upload_subjects
from tests.app.pictures import SUBJECTS, noise, picture, write_pictures

EACH = 20


def label(client, ids, value, **fields):
    fields = fields if "concept" in fields else {"by": "kind"} | fields
    ok(client.post("/v1/labels", json={"ids": list(ids), "label": value, **fields}))


def classify(client, files=(), **fields):
    parts = [("files", ("photo.jpg", each)) for each in files]
    return [x["labels"] for x in ok(client.post("/v1/classify", files=parts, data=fields))["items"]]


def first_names(client, files=(), **fields):
    return [labels[0]["name"] for labels in classify(client, files, **fields)]


def mistakes(client, **query):
    items = ok(client.get("/v1/mistakes", params=query))["items"]
    return sorted((each["id"], each["label"], each["suggested"]) for each in items)


def members(kind):
    return range(1 + kind * EACH, 1 + (kind + 1) * EACH)


@pytest.fixture
def of_vectors(settings, tmp_path):
    """Four kinds, by `members`. The last three vectors are the first again."""
    random = np.random.default_rng(0)
    vectors = random.standard_normal((4, 64)).repeat(EACH, axis=0)
    vectors += 0.6 * random.standard_normal(vectors.shape)
    np.save(tmp_path / "vectors.npy", np.r_[vectors, vectors[[0, 0, 0]]])
    settings = Settings(settings.data, database=settings.database)
    with open_collection(settings, create=True) as collection:
        list(collection.run_import(Import(VectorFile(tmp_path / "vectors.npy"))))
    return settings


@pytest.fixture
def kinds(of_vectors):
    """The first three kinds are labelled, but for their last five."""
    with running(of_vectors) as client:
        for kind, name in enumerate(["mug", 7, "7"]):
            label(client, members(kind)[:-5], name)
        yield client


def test_a_photo_is_classified_from_one_picture_a_class_and_is_not_stored(local):
    for name, ids in upload_subjects(local, 1).items():
        label(local, ids, name)
    revision = ok(local.get("/v1/stats"))["revision"]
    found = classify(local, [*(picture(name, 9) for name in SUBJECTS), noise(0)], by="kind", ids=2)
    assert [labels[0]["name"] for labels in found[:4] + found[5:]] == [*SUBJECTS, SUBJECTS[1]]
    assert found[4][0]["probability"] < 0.5 < found[5][0]["probability"]
    assert all(len(labels) == 4 for labels in found)
    assert ok(local.get("/v1/stats"))["revision"] == revision


def test_classes_keep_their_json_values_and_other_kinds_are_unlikely(kinds):
    found = classify(kinds, ids="20,40,60,80", by="kind", limit=1)
    assert [labels[0]["name"] for labels in found[:3]] == ["mug", 7, "7"]
    assert [labels[0]["probability"] > 0.5 for labels in found] == [True, True, True, False]


def test_the_model_follows_another_servers_edits_as_a_new_one_would(kinds, of_vectors):
    everything = ",".join(map(str, range(3, 81)))
    assert first_names(kinds, ids=80, by="kind") != ["jug"]
    with running(of_vectors) as other:
        label(other, members(3)[:5], "jug")
        label(other, members(1), "cup")
        label(other, members(2), " ")
        ok(other.post("/v1/images/delete", json={"ids": [1, 2]}))
        fresh = classify(other, ids=everything, by="kind")
    assert first_names(kinds, ids="80,40", by="kind") == ["jug", "cup"]
    assert classify(kinds, ids=everything, by="kind") == fresh
    assert {each["name"] for each in fresh[0]} == {"mug", "cup", "jug"}


def test_a_record_whose_bytes_are_replaced_teaches_anew(local):
    def put(sku, subject):
        item = {"external_id": sku, "metadata": {"kind": sku}}
        upload(local, {"a.jpg": picture(subject)}, items=json.dumps([item]))

    put("a", "rocket")
    put("b", "coffee")
    assert first_names(local, [picture("rocket", 1)], by="kind") == ["a"]
    put("a", "coffee")
    put("b", "rocket")
    assert first_names(local, [picture("rocket", 1)], by="kind", external_ids="a") == ["b", "a"]
    put("c", "rocket")
    [[first, second, _]] = classify(local, [picture("rocket", 1)], by="kind")
    assert {first["name"], second["name"]} == {"b", "c"}
    assert first["probability"] == pytest.approx(second["probability"], abs=1e-4)


def test_concepts_give_a_file_what_they_give_it_stored_and_a_mark_overrules(local):
    ids = upload_subjects(local, 4)
    refused(local.post("/v1/classify", data={"ids": 1}), 422, "no saved concept")
    for name in ("coffee", "rocket"):
        asked = {"positives": ids[name][:2], "negatives": ids["chelsea"][:1]}
        session = ok(local.post("/v1/sessions", json=asked))
        ok(local.post("/v1/concepts", json={"name": name, "session_id": session["id"]}))
    [result] = [each for each in session["results"] if each["id"] == ids["rocket"][3]]
    stored = f"{ids['rocket'][3]},{ids['rocket'][0]},{ids['chelsea'][0]}"
    sent, same, right, wrong = classify(local, [picture("rocket", 3)], ids=stored)
    assert [each["name"] for each in sent] == ["rocket", "coffee"]
    for labels in (sent, same):
        assert labels[0]["probability"] == pytest.approx(result["probability"], abs=1e-3)
    assert right[0] == {"name": "rocket", "probability": 1}
    assert [each["probability"] for each in wrong] == [0, 0]


def test_features_are_those_that_would_be_stored(local):
    files = [("files", ("a.jpg", picture("rocket", n))) for n in range(10)]
    vectors = [each["vector"] for each in ok(local.post("/v1/features", files=files))["items"]]
    assert len(vectors) == 10 and not listed(local)
    ids = upload_subjects(local, 10, ["rocket"])["rocket"]
    assert ok(local.get(f"/v1/images/{ids[9]}/features"))["vector"] == vectors[9]
    assert search(local, vectors=[vectors[4]])["results"][0]["id"] == ids[4]


def test_predictions_are_of_the_unlabelled_and_accepting_spares_a_later_label(kinds, monkeypatch):
    def predicted(**query):
        page = ok(kinds.get("/v1/predictions", params={"by": "kind", **query}))
        return page, {x["label"]: sorted(each["id"] for each in x["images"]) for x in page["items"]}

    page, found = predicted()
    assert found == {
        "mug": [*range(16, 21), 81, 82, 83],
        7: [*range(36, 41)],
        "7": [*range(56, 61)],
    }
    assert (page["unlabelled"], page["next_cursor"]) == (38, None)
    assert predicted(filter='{"ids": [1, 16]}')[1] == {"mug": [16]}
    label(kinds, [36], "mine")
    label(kinds, found[7], 7, overwrite=False)
    assert [each["metadata"]["kind"] for each in listed(kinds)[35:40]] == ["mine", 7, 7, 7, 7]
    monkeypatch.setattr("app.labelling.recognition._PREDICTED_AT_ONCE", 5)
    assert predicted(cursor=predicted()[0]["next_cursor"])[1] == {"7": [*range(56, 61)]}


def test_a_checked_label_stays_off_the_list_until_it_changes(kinds, of_vectors):
    assert mistakes(kinds, by="kind") == []
    label(kinds, [2, 3], 7)
    label(kinds, [41], "mug")
    assert mistakes(kinds, by="kind") == [(2, 7, "mug"), (3, 7, "mug"), (41, "mug", "7")]
    assert mistakes(kinds, by="kind", filter='{"ids": [3, 4]}') == [(3, 7, "mug")]
    assert len(mistakes(kinds, by="kind", limit=1)) == 1
    label(kinds, [2], 7, checked=True)
    label(kinds, [41], "7", checked=True)
    with running(of_vectors) as restarted:
        assert mistakes(restarted, by="kind") == [(3, 7, "mug")]
    ok(kinds.patch("/v1/images/2", json={"merge_metadata": {"kind": "7"}}))
    assert mistakes(kinds, by="kind") == [(2, "7", "mug"), (3, 7, "mug")]


def test_identical_pictures_are_judged_as_one_alone_is(kinds):
    def doubts():
        items = ok(kinds.get("/v1/mistakes?by=kind"))["items"]
        return {each["id"]: each["probability"] for each in items}

    label(kinds, [1], 7)
    alone = doubts()[1]
    label(kinds, [81, 82, 83], 7)
    assert doubts() == pytest.approx(dict.fromkeys([1, 81, 82, 83], alone), abs=1e-4)


def test_copies_do_not_vouch_for_each_other(local):
    for name, ids in upload_subjects(local, 6, ["coffee", "rocket"]).items():
        label(local, ids, name)
    copies = {f"{side}.jpg": picture("rocket", 50, side=side) for side in range(130, 250, 10)}
    ids = [each["id"] for each in upload(local, copies, metadata='{"kind": "coffee"}')]
    list(local.collection.jobs.finish("copies"))
    assert {(each, "coffee", "rocket") for each in ids} <= set(mistakes(local, by="kind"))


def test_a_concepts_marks_are_doubted_kept_and_corrected(kinds):
    right, wrong = [*members(1)[1:], 5, 6], [*members(2), *members(3), 21]
    session = ok(kinds.post("/v1/sessions", json={"positives": right, "negatives": wrong}))
    concept = ok(kinds.post("/v1/concepts", json={"name": "Cups", "session_id": session["id"]}))
    label(kinds, members(0)[6:], False, concept="cups")
    assert mistakes(kinds, concept="cups") == [
        (5, True, False),
        (6, True, False),
        (21, False, True),
    ]
    label(kinds, [5], True, concept="cups", checked=True)
    label(kinds, [21], True, concept="cups", checked=True)
    ok(kinds.patch(f"/v1/concepts/{concept['id']}", json={"name": "tea"}))
    assert mistakes(kinds, concept=concept["id"]) == [(6, True, False)]
    assert ok(kinds.get("/v1/images/21"))["concepts"] == ["tea"]


def test_a_label_that_was_given_by_a_box_can_be_taken_off(local):
    upload_subjects(local)
    crops = [{"id": 2, "box": [0.1, 0.1, 0.9, 0.9]}]
    ok(local.post("/v1/sessions", json={"positives": [1], "crops": crops}))
    ok(local.post("/v1/concepts", json={"name": "some", "session_id": 1}))
    label(local, [2], None, concept="some")
    assert [each["image_id"] for each in ok(local.get("/v1/sessions/1"))["marks"]] == [1]


@pytest.mark.parametrize(
    "asked",
    [{"positives": [30]}, {"positives": [30, 31, 32]}, {"positives": [30, 31], "negatives": [5]}],
)
def test_a_concept_with_next_to_no_marks_can_be_checked(kinds, asked):
    session = ok(kinds.post("/v1/sessions", json=asked))
    ok(kinds.post("/v1/concepts", json={"name": "cups", "session_id": session["id"]}))
    assert mistakes(kinds, concept="cups") == []


def test_a_label_goes_where_a_filter_reads_it_and_spares_the_other_keys(kinds):
    ok(kinds.patch("/v1/images/1", json={"metadata": {"a": {"b": "x", "c": 1}, "d": 2}}))
    label(kinds, [1, 2], "y", by="a.b")
    label(kinds, [2], None)
    assert [x["metadata"] for x in listed(kinds)[:2]] == [
        {"a": {"b": "y", "c": 1}, "d": 2},
        {"a.b": "y"},
    ]


@pytest.mark.parametrize("method", ["random", "diverse"])
def test_a_sample_is_seeded_and_within_its_filter(kinds, method):
    def sample(size, **fields):
        return ok(kinds.post("/v1/sample", json={"size": size, "method": method, **fields}))["ids"]

    assert sample(8) == sample(8) != sample(8, seed=1)
    mugs = {"metadata": {"kind": "mug"}}
    assert len(set(sample(5, filter=mugs)) & set(members(0))) == 5
    ok(kinds.delete("/v1/images/2"))
    assert sorted(sample(99, filter=mugs)) == [1, *range(3, 16)]
    assert sample(3, filter={"ids": []}) == []
    if method == "diverse":
        assert sorted((each - 1) % 80 // EACH for each in sample(4)) == [0, 1, 2, 3]


def test_bad_requests_are_refused_with_their_cause(local):
    label(local, upload_subjects(local, 1)["coffee"], "coffee")
    post, broken = local.post, [("files", ("notes.jpg", b"text"))]
    refused(post("/v1/classify", data={"by": "kind"}), 422, "nothing to classify")
    refused(post("/v1/classify", data={"by": "knid", "ids": 1}), 422, "'knid'")
    refused(post("/v1/classify", data={"by": "kind", "ids": 99}), 404, "99")
    refused(post("/v1/classify", data={"by": "kind"}, files=broken), 422, "notes.jpg")
    refused(post("/v1/features", data={"texts": "a cup"}), 422, "do not understand text")
    refused(post("/v1/features"), 422, "files")
    refused(local.get("/v1/mistakes"), 422, "either")
    refused(local.get("/v1/mistakes?by=kind&concept=x"), 422, "either")
    refused(local.get("/v1/mistakes?concept=x"), 404, "'x'")
    refused(post("/v1/labels", json={"ids": [1, 99], "by": "kind", "label": "x"}), 404, "99")
    refused(post("/v1/labels", json={"ids": [1], "by": "kind"}), 422, "label")
    refused(post("/v1/labels", json={"ids": [1], "concept": "x", "label": 1}), 422, "true")
    refused(post("/v1/sample", json={"size": 0}), 422, "size")
    assert listed(local)[0]["metadata"] == {}


def test_read_only_keys_may_ask_and_search_only_keys_may_not(kinds):
    calls = {
        "POST /v1/classify": {"data": {"ids": 1, "by": "kind"}},
        "GET /v1/mistakes?by=kind": {},
        "GET /v1/predictions?by=kind": {},
        "POST /v1/sample": {"json": {"size": 1}},
    }
    reader, public = (
        bearer(kinds, can_write=False),
        bearer(kinds, can_write=False, only_searches=True),
    )
    for call, content in calls.items():
        ok(kinds.request(*call.split(), headers=reader, **content))
        refused(kinds.request(*call.split(), headers=public, **content), 403)
    refused(kinds.post("/v1/features", headers=public), 403)
    change = {"ids": [1], "by": "kind", "label": "x"}
    refused(kinds.post("/v1/labels", json=change, headers=reader), 403)


def test_the_commands(tmp_path):
    def run(*arguments):
        settings = {"LIKETHESE_DATA": str(tmp_path / "data"), "LIKETHESE_FEATURES": "hog"}
        done = CliRunner().invoke(likethese, list(map(str, arguments)), env=settings)
        assert done.exit_code == 0, (done.output, done.exception)
        return done.stdout

    paths = write_pictures(tmp_path / "photos", ("coffee", "rocket"), 8)
    run("add", tmp_path / "photos")
    ids = {line.split()[1]: line.split()[0] for line in run("sample", 99).splitlines()}
    coffee, rocket = np.split(np.array([ids[str(path)] for path in paths]), 2)
    run("label", "--by", "sku", "007", *coffee[:5])
    run("label", "--by", "sku", "12", *rocket[:5])
    assert run("classify", paths[-1], "--id", coffee[7], "--by", "sku").split()[1::3] == [
        "12",
        "007",
    ]
    assert "6 of 6 unlabelled images were" in run("predictions", "--by", "sku", "--accept")
    assert "0 of 0" in run("predictions", "--by", "sku")
    assert "0 listed, of 6 labels" in run("mistakes", "--by", "sku")
    run("sample", 2, "--method", "diverse", "--export", tmp_path / "two.csv")
    assert all(name in (tmp_path / "two.csv").read_text() for name in ("coffee", "rocket"))
    searches = [
        f'{{"vectors": [{x}], "limit": 1}}' for x in run("features", *paths[:2]).splitlines()
    ]
    (tmp_path / "searches").write_text("\r\n\r\n".join(searches), "utf-16")
    replies = map(json.loads, run("search-batch", tmp_path / "searches").splitlines())
    assert [str(each["results"][0]["id"]) for each in replies] == list(coffee[:2])
