"""Datasets, each opened by a reader that trainers use."""

import csv
import io
import json
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest
import supervision
from click.testing import CliRunner
from PIL import Image, ImageCms
from pycocotools.coco import COCO

from app.cli.main import likethese
from app.storage import concepts, copies
from core.exports.pictures import stripped
from tests.app.api import bearer, names, ok, refused, upload
from tests.app.pictures import noise, picture, write_pictures
from tests.core.exiftool import exiftool
from tests.core.video_files import clip

RED = [0.5, 0.25, 1.0, 0.75]
NAMES = ['red: "é" 🟥/..', "CON"]


def with_red(seed, format="JPEG", orientation=1):
    """Upright it is 80 x 40, and red within RED. It says where it was taken."""
    pixels = np.random.default_rng(seed).integers(90, size=(40, 80, 3), dtype=np.uint8)
    pixels[10:30, 40:] = 255, 0, 0
    image, exif, file = Image.fromarray(pixels), Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    exif.get_ifd(0x8825).update({1: "N", 2: (46.0, 30.0, 0.0), 3: "E", 4: (7.0, 30.0, 0.0)})
    stored = image.transpose(Image.Transpose.ROTATE_90) if orientation == 6 else image
    stored.save(file, format, exif=exif.tobytes(), quality=95)
    return file.getvalue()


def concept(client, name, tagged, **judged):
    """It tags just these, whatever its classifier would make of so few pictures."""
    session = ok(client.post("/v1/sessions", json=judged))["id"]
    saved = ok(client.post("/v1/concepts", json={"name": name, "session_id": session}))["id"]
    retag(client, saved, tagged)


def retag(client, concept_id, tagged):
    with client.collection.store.database.write() as connection:
        concepts.remove_members(connection, concept_id, concepts.member_ids(connection, concept_id))
        concepts.add_members(connection, concept_id, tagged)


def dataset(client, folder=None, **query):
    """Returns the manifest's rows."""
    reply = ok(client.get("/v1/export/dataset", params={"concepts": "1", **query}))
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        assert len(set(archive.namelist())) == len(archive.namelist())
        if folder:
            archive.extractall(folder)
        return list(csv.DictReader(io.StringIO(archive.read("manifest.csv").decode("utf-8-sig"))))


@pytest.fixture
def taught(client):
    """1 to 3 have a drawn box, 4 is marked right, 5 is guessed for both concepts, 6 is wrong."""
    files = {
        "plain.jpg": with_red(1),
        "turned.v2.jpg": with_red(2, orientation=6),
        "phone.heic": with_red(3, "HEIF"),
        "../right.png": with_red(4, "PNG"),
        "guess.jpg": picture("rocket"),
        "wrong.jpg": picture("coffee"),
        "unjudged.jpg": picture("chelsea"),
    }
    for name, content in files.items():
        upload(client, {name: content})
    crops = [{"id": each, "box": RED} for each in (1, 2, 3)]
    concept(client, NAMES[0], [1, 2, 3, 4, 5], positives=[4], negatives=[6], crops=crops)
    concept(client, NAMES[1], [4, 5], positives=[4], negatives=[1])
    return client


def assert_red_just_within(pixels, box):
    left, top, right, bottom = map(round, box)
    inside = np.zeros(pixels.shape[:2], bool)
    inside[top:bottom, left:right] = True
    assert ((pixels[..., 0] > 150) == inside).mean() > 0.97


def test_coco(taught, tmp_path):
    out, found = tmp_path / "out", {}
    rows = dataset(taught, out, concepts="1,2", format="coco", validation=0.5)
    for split in ("train", "val"):
        coco = COCO(out / f"annotations/instances_{split}.json")
        assert [each["name"] for each in coco.loadCats([1, 2])] == NAMES and coco.imgs
        for image in coco.imgs.values():
            with Image.open(out / "images" / split / image["file_name"]) as opened:
                assert opened.size == (image["width"], image["height"])
                pixels = np.asarray(opened)
            boxes = coco.imgToAnns[image["id"]]
            found[image["file_name"]] = [
                (each["category_id"], each["confirmed"], each["box_confirmed"]) for each in boxes
            ]
            for x, y, width, height in (each["bbox"] for each in boxes if each["box_confirmed"]):
                assert_red_just_within(pixels, (x, y, x + width, y + height))
    assert found == {
        "1-plain.jpg": [(1, True, True)],
        "2-turned.v2.jpg": [(1, True, True)],
        "3-phone.jpg": [(1, True, True)],
        "4-right.png": [(1, True, False), (2, True, False)],
        "5-guess.jpg": [(1, False, False), (2, False, False)],
        "6-wrong.jpg": [],
    }
    assert [(row["id"], row["concept"]) for row in rows if row["positive"] == "false"] == [
        ("1", NAMES[1]),
        ("6", NAMES[0]),
    ]
    assert all((out / row["file"]).is_file() for row in rows) and "place" not in rows[0]
    (tmp_path / "original.jpg").write_bytes(with_red(1))
    assert exiftool("-r", "-gps*", "-orientation", out / "images") == ""
    assert "GPS" in exiftool("-gps*", tmp_path / "original.jpg")


def test_yolo(taught, tmp_path):
    out = tmp_path / "out"
    dataset(taught, out, concepts="1,2", format="yolo", validation=0, max_side=60)
    loaded = supervision.DetectionDataset.from_yolo(
        *(str(out / part) for part in ("images/train", "labels/train", "data.yaml"))
    )
    assert loaded.classes == NAMES
    samples = list(loaded)
    assert [boxes.class_id.tolist() for *_, boxes in samples] == [[0], [0], [0], [0, 1], [0, 1], []]
    for _, pixels, boxes in samples[:3]:
        assert pixels.shape == (30, 60, 3)
        assert boxes.xyxy[0].tolist() == pytest.approx([30, 7.5, 60, 22.5], abs=0.6)
        assert pixels[10:20, 33:, 2].min() > 200 > pixels[:, :27, 2].max()


def test_class_folders(taught, tmp_path):
    def classes(name, **query):
        dataset(taught, tmp_path / name, **query)
        found = {}
        for split in ("train", "val"):
            loaded = supervision.ClassificationDataset.from_folder_structure(
                tmp_path / name / split
            )
            assert not found or list(found) == loaded.classes
            found = found or {each: set() for each in loaded.classes}
            for path, _, label in loaded:
                found[loaded.classes[label.class_id[0]]].add(int(Path(path).name[0]))
        return found

    red = "red_ _é_ 🟥_"
    assert classes("both", concepts="1,2") == {"_CON": {4, 5}, red: {1, 2, 3, 4, 5}}
    assert (tmp_path / "both/unsplit/none/6-wrong.jpg").is_file()
    assert "none is in unsplit/: it has only one" in (tmp_path / "both/warnings.txt").read_text()
    # Not saved again, but a person's word counts.
    ok(taught.post("/v1/sessions/1/feedback", json={"positives": [7], "negatives": [2]}))
    assert classes("sure", confirmed_only=True) == {f"not {red}": {2, 6}, red: {1, 3, 4, 7}}
    [counted] = json.loads((tmp_path / "sure/dataset.json").read_text())["classes"]
    assert counted["train"]["confirmed"] + counted["val"]["confirmed"] == 4


def sides_of_classes(folder):
    return {
        f"{path.parent.name}/{path.name}": len(list(path.iterdir())) for path in folder.glob("*/*")
    }


@pytest.mark.parametrize("validation", [0.01, 0.99])
def test_every_class_is_on_both_sides(local, tmp_path, validation):
    (tmp_path / "in").mkdir()
    for n in range(9):
        (tmp_path / f"in/{n}.png").write_bytes(noise(n))
    local.collection.add([tmp_path / "in"], lambda *_: None)
    ids = [each for _, each in sorted(names(local).items())]
    (tmp_path / "in/8.png").unlink()
    # The third can be split only if the others put the pictures that it shares on different sides.
    for name, members in {"a": [0, 1], "b": [2, 3], "c": [0, 2], "d": [4, 5, 8]}.items():
        tagged = [ids[n] for n in members]
        concept(local, name, tagged, positives=tagged[:1], negatives=ids[6:8])
    for seed in range(8):
        out = tmp_path / f"out {seed}"
        dataset(local, out, concepts="1,2,3,4", validation=validation, seed=seed)
        expected = {f"{side}/{name}": 1 for side in ("train", "val") for name in (*"abcd", "none")}
        assert sides_of_classes(out) == expected and not (out / "warnings.txt").exists()


def test_a_class_that_cannot_be_split_is_named(local, tmp_path):
    def warnings(name, **query):
        dataset(local, tmp_path / name, **query)
        return json.loads((tmp_path / name / "dataset.json").read_text())["warnings"]

    upload(local, {f"{n}.png": noise(n) for n in range(3)})
    for name, tagged in {"a": [1, 2], "b": [2, 3], "c": [1, 3], "one": [1]}.items():
        concept(local, name, tagged, positives=tagged[:1])
    [circle] = warnings("circle", concepts="1,2,3", format="yolo")
    assert re.fullmatch("c is not in (train|val): other classes need all its pictures.*", circle)
    [alone] = warnings("alone", concepts="4", validation=0.99)
    assert alone.startswith("one is not in val: it has only one picture")
    assert sides_of_classes(tmp_path / "alone") == {"train/one": 1}
    assert warnings("whole", concepts="4", validation=0) == []


def test_the_split_keeps_copies_together_and_stays_as_the_set_grows(local, tmp_path):
    def splits(**query):
        return {int(row["id"]): row["split"] for row in dataset(local, validation=0.5, **query)}

    upload(local, {f"{n}.png": noise(n) for n in range(30)})
    concept(local, "all", range(1, 31), positives=[1])
    before = splits()
    assert 8 < list(before.values()).count("val") < 22 and splits(seed=1) != before

    (tmp_path / "more").mkdir()
    for side in range(200, 260, 10):
        (tmp_path / f"more/{side}.jpg").write_bytes(picture("astronaut", side=side))
    local.collection.add([tmp_path / "more"], lambda *_: None)
    with local.collection.store.database.write() as connection:
        for each in range(31, 37):
            copies.unsign(connection, each)  # As when the export comes before the comparing.
    retag(local, 1, range(1, 37))
    assert splits().items() >= before.items()
    for seed in range(3):
        assert len({split for each, split in splits(seed=seed).items() if each > 30}) == 1


def test_a_video_gives_the_moments_that_were_marked(local, photos, tmp_path):
    upload(local, {"story.mp4": clip(("coffee", 2), ("rocket", 2))})
    local.collection.add([photos], lambda *_: None)
    (photos / "coffee/0.jpg").unlink()
    crops = [{"id": 1, "box": RED, "time": time} for time in (0.5, 3.0)]
    concept(local, "thing", range(1, 6), crops=crops)
    rows = [row for row in dataset(local, tmp_path / "out", format="coco") if row["id"] == "1"]
    assert [row["time"] for row in rows] == ["0.5", "3.0"] and rows[0]["split"] == rows[1]["split"]
    coffee, rocket = (np.asarray(Image.open(tmp_path / "out" / row["file"])) for row in rows)
    assert (
        coffee[..., 0].mean() > coffee[..., 2].mean()
        and rocket[..., 0].mean() < rocket[..., 2].mean()
    )
    assert "coffee/0.jpg" in (tmp_path / "out/missing.txt").read_text()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_an_upright_jpeg_loses_its_metadata_and_nothing_else(options):
    file, srgb = io.BytesIO(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image = Image.open(io.BytesIO(with_red(1)))
    image.save(file, "JPEG", comment="Thun", xmp=b"Thun\xff\xd9", icc_profile=srgb, **options)
    plain = stripped(file.getvalue() + b"a clip from Thun")
    assert b"Thun" not in plain.content
    assert Image.open(io.BytesIO(plain.content)).tobytes() == Image.open(file).tobytes()
    assert stripped(file.getvalue()[:-2]) is None


def test_what_is_refused(taught):
    reader = bearer(taught, can_write=False)
    ok(taught.get("/v1/concepts/1/export?format=yolo", headers=reader))
    refused(taught.post("/v1/concepts/teach", data={"name": "a"}, headers=reader), 403)
    refused(taught.post("/v1/concepts/teach", data={"name": "a"}), 422, "empty")
    refused(taught.get("/v1/export/dataset?concepts=1,9"), 404, "9")
    for query in ("validation=1", "validation=nan", "format=csv", "max_side=0", "sead=1"):
        refused(taught.get(f"/v1/export/dataset?concepts=1&{query}"), 422)


def test_teaching_by_files_marks_those_that_the_collection_holds(local):
    upload(local, {"a": picture("rocket"), "b": picture("coffee")})

    def teach(name, **files):
        return ok(local.post("/v1/concepts/teach", data={"name": name}, files=files))

    first = teach("launch", positives=picture("rocket"), negatives=picture("chelsea"))
    assert teach("LAUNCH", negatives=picture("coffee"))["id"] == first["id"]
    marks = ok(local.get("/v1/sessions/1"))["marks"]
    assert [(each["image_id"], each["positive"]) for each in marks] == [
        (1, True),
        (None, False),
        (2, False),
    ]


def test_the_concept_commands(tmp_path, monkeypatch):
    def run(line, status=0):
        settings = {"LIKETHESE_DATA": str(tmp_path / "data"), "LIKETHESE_FEATURES": "hog"}
        done = CliRunner().invoke(likethese, shlex.split(line)[1:], env=settings)
        assert done.exit_code == status, (done.output, done.exception)
        return done.output

    monkeypatch.chdir(tmp_path)
    write_pictures(tmp_path / "photos", ("chelsea", "coffee"))
    Path("photos/chelsea").rename("photos/some-cats")
    Path("photos/coffee").rename("photos/no-cats")
    run("likethese add photos")
    run("likethese concept teach cats --like photos/some-cats --unlike photos/no-cats")
    said = run("likethese concept export cats --format folders --out cats-dataset")
    assert "cats, train: " in said
    for name in ("cats", "not cats"):
        assert len(list(Path("cats-dataset").glob(f"*/{name}/*.jpg"))) == 3
    assert {each.name for each in Path().iterdir()} == {"photos", "data", "cats-dataset"}

    assert "cats tags 3 images" in run("likethese concept list")
    assert len(run("likethese concept export Cats").splitlines()) == 4
    assert "whole picture" in run("likethese concept export cats --format coco --out a.zip")
    assert "manifest.csv" in zipfile.ZipFile("a.zip").namelist()
    assert "not overwritten" in run("likethese concept export cats --format coco --out a.zip", 1)
    assert "--seed needs" in run("likethese concept export cats --seed 1", 2)
    assert "no concept named" in run("likethese concept export dogs", 1)
    run("likethese concept delete cats")
    assert "no concepts" in run("likethese concept list")
