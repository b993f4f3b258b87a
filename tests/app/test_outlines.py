"""Outlines through the service: of one picture, of a concept's pictures, and in datasets."""

import io
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from app.maintenance.archive import backup, restore
from app.runtime import open_collection
from app.settings import Settings
from core.features import weights
from core.features.sam import Sam
from core.outlines.geometry import overlaps
from tests.app.api import ok, problems, refused, running, search, upload
from tests.app.processes import wait_until
from tests.app.test_video_search import MOMENTS, STORY
from tests.core.objects import SIZE, boxes_of, mask_of, photo

CATS = {1: ["cat"], 2: ["cat", "cup"], 3: ["cat", "cat"], 4: ["cup", "cat"]}
THINGS = CATS | {5: ["cup"], 6: ["cup"], 7: [], 8: []}


def truth(image_id, thing="cat"):
    return boxes_of(image_id, THINGS[image_id], thing)


def fits(boxes, true):
    """Whether they are the true boxes, one for each."""
    if len(boxes) != len(true):
        return False
    return bool((overlaps(np.array(true), np.array(boxes)).max(axis=1) > 0.7).all())


def objects(client, image_id, **sought):
    return ok(client.post(f"/v1/images/{image_id}/objects", json=sought))


def boxes(items):
    return [each["box"] for each in items]


def drawn(polygons, scale=SIZE):
    mask = Image.new("1", SIZE)
    for polygon in polygons:
        ImageDraw.Draw(mask).polygon((np.reshape(polygon, (-1, 2)) * scale).ravel().tolist(), 1)
    return np.asarray(mask)


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def feedback(client, **round):
    return ok(client.post("/v1/sessions/1/feedback", json=round))


def dataset(client, **options):
    asked = {"concepts": 1, "format": "coco", "validation": 0} | options
    reply = client.get("/v1/export/dataset", params=asked)
    assert reply.status_code == 200, reply.text
    return zipfile.ZipFile(io.BytesIO(reply.content))


def annotated(client, **options):
    """For each picture's id: its entry, with its annotations."""
    coco = json.loads(dataset(client, **options).read("annotations/instances_train.json"))
    return {
        int(image["file_name"].split("-")[0]): image
        | {"objects": [each for each in coco["annotations"] if each["image_id"] == image["id"]]}
        for image in coco["images"]
    }


def fractions(annotation):
    x, y, width, height = annotation["bbox"]
    return (np.array([x, y, x + width, y + height]) / (SIZE * 2)).tolist()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    settings = Settings(tmp_path_factory.mktemp("outlines"), features="dinov2", regions=24)
    with running(settings) as client:
        upload(client, {f"{n}.jpg": photo(n, things) for n, things in THINGS.items()})
        crops = [{"id": 1, "box": truth(1)[0]}]
        asked = {"crops": crops, "positives": [2, 3, 4], "negatives": [5, 7]}
        ok(client.post("/v1/sessions", json=asked))
        ok(client.post("/v1/concepts", json={"name": "cats", "session_id": 1}))
    return settings.data


@pytest.fixture
def stored(built, tmp_path):
    return Settings(shutil.copytree(built, tmp_path / "copy"))


@pytest.fixture
def cats(stored):
    with running(stored) as client:
        yield client


@pytest.fixture
def encoded(monkeypatch):
    """Counts the pictures that SAM encodes."""
    calls, embed = [], Sam.embed
    monkeypatch.setattr(Sam, "embed", lambda sam, image: calls.append(1) or embed(sam, image))
    return calls


def test_a_results_box_goes_round_the_thing(cats):
    found = search(cats, crops=[{"id": 1, "box": truth(1)[0]}])["results"]
    where = {each["id"]: each["box"] for each in found}
    for each in (2, 4):
        assert overlaps(np.array([where[each]]), np.array(truth(each))).max() > 0.5


def test_each_object_is_outlined_and_a_picture_without_any_has_none(cats):
    for way in ("session_id", "concept_id"):
        for each in (2, 3):
            found = objects(cats, each, **{way: 1})
            assert fits(boxes(found["items"]), truth(each))
            assert (found["finished"], found["rough"]) == (False, False)
        assert [objects(cats, each, **{way: 1})["items"] for each in (5, 8)] == [[], []]
    [cat] = objects(cats, 4, concept_id=1)["items"]
    assert overlap(drawn(cat["polygons"]), mask_of(4, THINGS[4], "cat")) > 0.85
    [own] = objects(cats, 1, concept_id=1)["items"]
    assert (own["box"], own["probability"], bool(own["mark_id"])) == (truth(1)[0], 1, True)


def test_a_click_gives_choices_and_a_second_click_encodes_nothing(cats, encoded):
    [(left, top, right, bottom)] = truth(2)
    choices = objects(cats, 2, point=[(left + right) / 2, (top + bottom) / 2])["items"]
    assert 2 <= len(choices) <= 3
    assert any(fits([box], truth(2)) for box in boxes(choices))
    [cat] = objects(cats, 2, box=truth(2)[0])["items"]
    assert overlap(drawn(cat["polygons"]), mask_of(2, THINGS[2], "cat")) > 0.85
    assert len(encoded) == 1
    for corner in ([0, 0], [1, 1]):
        objects(cats, 2, point=corner)
    [speck] = objects(cats, 2, box=[0.5, 0.5, 0.5001, 0.5001])["items"]
    assert np.allclose(speck["box"], 0.5, atol=0.001)


def test_what_cannot_be_outlined_names_the_cause(cats, tmp_path):
    def refusal(image_id, status, cause, client=cats, **sought):
        refused(client.post(f"/v1/images/{image_id}/objects", json=sought), status, cause)

    refusal(1, 422, "exactly one")
    refusal(1, 422, "exactly one", point=[0.5, 0.5], concept_id=1)
    refusal(1, 422, "point", point=[1.5, 0.5])
    refusal(1, 422, "not a video", point=[0.5, 0.5], time=1)
    refusal(1, 422, "do not understand text", text="cat")
    refusal(99, 404, "99", point=[0.5, 0.5])
    refusal(1, 404, "no concept", concept_id=9)
    refusal(1, 404, "no session", session_id=9)
    refused(cats.post("/v1/sessions/1/feedback", json={"finished": [2]}), 422, "has no box")
    with running(Settings(tmp_path / "hog", features="hog")) as plain:
        upload(plain, {"1.jpg": photo(1, THINGS[1])})
        ok(plain.post("/v1/sessions", json={"positives": [1]}))
        refusal(1, 409, "siglip2 or dinov2", plain, session_id=1)
        assert [ok(each.get("/v1/stats"))["outlines"] for each in (cats, plain)] == [True, False]
        assert fits(boxes(objects(plain, 1, box=truth(1)[0])["items"]), truth(1))


def test_without_sam_the_heat_map_answers_and_nothing_rough_is_kept(stored, tmp_path):

    (models := tmp_path / "models" / weights.SAM.name).mkdir(parents=True)
    (models / weights.TENSORS).write_bytes(b"not a model")
    shared = weights.models_folder(None)
    (tmp_path / "models/graphs").mkdir()
    for graph in (shared / "graphs").glob("dinov2*.onnx"):
        (tmp_path / "models/graphs" / graph.name).symlink_to(graph)
    with running(replace(stored, models=tmp_path / "models")) as client:
        found = objects(client, 2, concept_id=1)
        assert found["rough"]
        assert overlaps(np.array(boxes(found["items"][:1])), np.array(truth(2))).max() > 0.5
        [(left, top, right, bottom)] = truth(2)
        choices = objects(client, 2, point=[(left + right) / 2, (top + bottom) / 2])["items"]
        assert overlaps(np.array(boxes(choices)), np.array(truth(2))).max() > 0.4
        assert all(each["objects"] for n, each in annotated(client).items() if n in CATS)
        review = ok(client.get("/v1/concepts/1/outlines"))
        assert (review["total"], review["rough"]) == (0, True)


def test_a_dataset_holds_every_object_and_says_which_pictures_are_finished(cats):
    first, _ = truth(3)
    feedback(cats, crops=[{"id": 3, "box": first}], finished=[1])
    feedback(cats, positives=[1])
    pictures = annotated(cats)
    assert {n: each["finished"] for n, each in pictures.items()} == {
        1: True,
        2: False,
        3: False,
        4: False,
        5: True,
        7: True,
    }
    assert pictures[2]["not_exhaustive_category_ids"] == [1]
    for n in CATS:
        found = pictures[n]["objects"]
        assert fits(list(map(fractions, found)), truth(n))
        mask = drawn([part for each in found for part in each["segmentation"]], 1)
        assert overlap(mask, mask_of(n, THINGS[n], "cat")) > 0.85
        assert sum(each["area"] for each in found) == pytest.approx(mask.sum(), rel=0.05)
    assert [each["box_confirmed"] for each in pictures[3]["objects"]] == [True, False]
    assert np.allclose(fractions(pictures[3]["objects"][0]), first, atol=0.003)
    assert sorted(annotated(cats, finished_only=True)) == [1, 5, 7]

    # Neither a guess that was marked wrong comes back, nor one in a finished picture.
    feedback(cats, crops=[{"id": 3, "box": truth(3)[1], "positive": False}])
    assert len(annotated(cats)[3]["objects"]) == 1
    ok(cats.post("/v1/sessions/1/undo"))
    assert len(annotated(cats)[3]["objects"]) == 2
    feedback(cats, finished=[3])
    assert len(annotated(cats)[3]["objects"]) == 1
    assert objects(cats, 3, concept_id=1)["finished"]
    ok(cats.post("/v1/sessions/1/undo"))
    assert not annotated(cats)[3]["finished"]


def test_outlines_are_a_job_and_are_kept_until_the_concept_changes(stored, tmp_path, encoded):
    def job(client):
        found = ok(client.get("/v1/jobs"))["items"]
        return next((each["waiting"], each["done"]) for each in found if each["kind"] == "outlines")

    def review(client):
        return ok(client.get("/v1/concepts/1/outlines"))

    with running(stored) as client:
        assert (job(client), review(client)["waiting"]) == ((0, 0), 4)
        assert client.post("/v1/concepts/1/outlines").status_code == 204
        assert sum(job(client)) == 4
        list(client.collection.jobs.finish("outlines"))
        wait_until(lambda: job(client) == (0, 4))
        items = review(client)["items"]
        assert all(fits(boxes(each["objects"]), truth(each["image"]["id"])) for each in items)
        least = [min(o["probability"] for o in each["objects"]) for each in items]
        guessed = [each for each in least if each < 1]
        assert len(guessed) == 3 and guessed == sorted(guessed)
        backup(client.collection.store, tmp_path / "backup.zip")
    restored = Settings(tmp_path / "restored")
    restore(tmp_path / "backup.zip", restored)
    encoded.clear()
    with running(restored) as client:
        ok(client.patch("/v1/concepts/1", json={"name": "felines"}))
        ok(client.post("/v1/concepts", json={"name": "felines", "session_id": 1}))
        assert len(annotated(client)[3]["objects"]) == 2
        assert (job(client), encoded) == ((0, 4), [])

        feedback(client, crops=[{"id": 2, "box": truth(2)[0]}], finished=[2])
        assert (review(client)["total"], review(client)["finished"]) == (3, 1)
        ok(client.post("/v1/concepts", json={"name": "felines", "session_id": 1}))
        now = review(client)
        assert (now["total"], now["waiting"], now["outlining"]) == (0, 3, False)
        assert client.delete("/v1/concepts/1").status_code == 204
    assert problems(restored) == []


def test_the_job_notices_a_concept_that_is_saved_and_asked_for_again_at_once(stored):
    with open_collection(stored) as collection:
        collection.outlines.start(1)
        list(collection.jobs.finish("outlines"))
        collection.concepts.save("cats", 1, min_probability=0.41)
        collection.outlines.start(1)
        assert collection.jobs.count_waiting("outlines") == 4


def test_a_picture_that_is_no_longer_finished_is_outlined(cats):
    def counts():
        review = ok(cats.get("/v1/concepts/1/outlines"))
        return [review[name] for name in ("total", "waiting", "finished")]

    marks = feedback(cats, crops=[{"id": n, "box": truth(n)[0]} for n in (2, 3, 4)])["marks"]
    feedback(cats, finished=[2, 3, 4])
    feedback(cats, finished=[1])
    ok(cats.post("/v1/concepts/1/outlines"))
    assert cats.collection.jobs.count_waiting("outlines") == 0
    ok(cats.post("/v1/sessions/1/undo"))
    feedback(cats, forget_marks=[m["id"] for m in marks if m["box"] and m["image_id"] == 2])
    wait_until(lambda: counts() == [2, 0, 2])


def test_pictures_on_an_absent_drive_are_not_waited_for(stored, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    (drive / "9.jpg").write_bytes(photo(9, ["cat"]))
    with running(stored) as client:
        client.collection.add([drive], lambda *_: None)
        crops = [{"id": n, "box": truth(n)[0]} for n in (2, 3, 4)]
        feedback(client, positives=[9], crops=crops, finished=[1, 2, 3, 4])
        ok(client.post("/v1/concepts", json={"name": "cats", "session_id": 1}))
        drive.rename(tmp_path / "unplugged")
        ok(client.post("/v1/concepts/1/outlines"))
        review = ok(client.get("/v1/concepts/1/outlines"))
        assert (review["waiting"], review["unreadable"], review["rough"]) == (0, 1, False)


def test_a_box_teaches_again_once_its_drive_is_back(stored, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    (drive / "9.jpg").write_bytes(photo(9, ["cat"]))
    with running(stored) as client:
        client.collection.add([drive], lambda *_: None)
        feedback(client, crops=[{"id": 9, "box": boxes_of(9, ["cat"], "cat")[0]}])
        drive.rename(tmp_path / "unplugged")
        without = objects(client, 2, session_id=1)
        assert objects(client, 2, session_id=1) == without
        (tmp_path / "unplugged").rename(drive)
        assert objects(client, 2, session_id=1) != without


def test_marking_a_moment_of_a_video_confirms_no_box(local):
    def exported():
        reply = local.get("/v1/concepts/1/export", params={"format": "jsonl"})
        [video] = (row for row in map(json.loads, reply.text.splitlines()) if row["id"] == 1)
        boxed = annotated(local, outline=False)[1]["objects"]
        assert [each["box_confirmed"] for each in boxed] == [video["box_confirmed"]]
        return video["confirmed"], video["box_confirmed"], video["box"], video["time"]

    upload(local, {"story.mp4": STORY})
    moment = {"id": 1, "time": 3, "box": [0, 0, 1, 1]}
    ok(local.post("/v1/sessions", json={"crops": [moment]}))
    ok(local.post("/v1/concepts", json={"name": "cups", "session_id": 1}))
    assert exported() == (True, False, [0, 0, 1, 1], 3)
    labels = "file,split,concept,positive,confirmed,box,box_confirmed,sha256,time\n"
    labels += 'story.mp4,train,cups,true,true,"[0.25, 0.25, 0.75, 0.75]",true,,3\n'
    report = ok(local.post("/v1/labels/import", files={"file": ("manifest.csv", labels)}))
    assert report["classes"][0]["boxes"] == 1
    feedback(local, crops=[moment | {"time": 1}])
    assert exported() == (True, True, [0.25, 0.25, 0.75, 0.75], 3)


@pytest.mark.parametrize("file_format", ["coco", "yolo-seg"])
def test_other_tools_draw_the_outlines_on_the_objects_in_turned_photos_too(
    cats, tmp_path, file_format
):
    import supervision
    from pycocotools.coco import COCO

    on_its_side, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    turned = Image.open(io.BytesIO(photo(9, ["cup", "cat"]))).transpose(Image.Transpose.ROTATE_90)
    turned.save(on_its_side, "JPEG", quality=95, exif=exif)
    upload(cats, {"9.jpg": on_its_side.getvalue()})
    feedback(cats, positives=[9])
    dataset(cats, format=file_format).extractall(tmp_path)
    images, read = str(tmp_path / "images/train"), supervision.DetectionDataset
    if file_format == "coco":
        labels = str(tmp_path / "annotations/instances_train.json")
        found, coco = read.from_coco(images, labels, force_masks=True), COCO(labels)
        [image] = (each for each in coco.imgs.values() if each["file_name"].startswith("9-"))
        [cat] = coco.imgToAnns[image["id"]]
        assert overlap(coco.annToMask(cat) > 0, mask_of(9, ["cup", "cat"], "cat")) > 0.85
    else:
        found = read.from_yolo(images, str(tmp_path / "labels/train"), str(tmp_path / "data.yaml"))
    masks = {int(path.split("/")[-1][0]): each.mask for path, _, each in found if len(each)}
    assert sorted(masks) == [*CATS, 9]
    for n, mask in masks.items():
        assert overlap(mask.any(axis=0), mask_of(n, THINGS.get(n, ["cup", "cat"]), "cat")) > 0.85


@pytest.mark.siglip2
def test_words_outline_a_thing_in_a_photo_and_at_a_moment_of_a_video(tmp_path):
    with running(Settings(tmp_path)) as client:
        upload(client, {"2.jpg": photo(2, THINGS[2]), "7.jpg": photo(7, []), "story.mp4": STORY})
        assert fits(boxes(objects(client, 1, text="cat")["items"]), truth(2))
        [cup] = objects(client, 1, text="a cup of coffee")["items"]
        assert overlaps(np.array([cup["box"]]), np.array(truth(2, "cup"))).item() > 0.4
        assert objects(client, 2, text="cat")["items"] == []
        assert objects(client, 1, text="submarine")["items"] == []

        [cat, *_] = objects(client, 3, text="cat", time=MOMENTS["chelsea"])["items"]
        assert cat["time"] == MOMENTS["chelsea"]
        assert objects(client, 3, text="cat", time=MOMENTS["rocket"])["items"] == []
