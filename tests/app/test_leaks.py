"""Copies and near copies between two sets."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from app.errors import ConflictError
from app.filter import Filter
from app.pictures import near_copies
from app.runtime import open_collection
from app.storage import copies
from lab.evaluation.edits import crops
from tests.app.api import ok, refused, running, upload
from tests.app.pictures import SUBJECTS, noise
from tests.app.test_commands import likethese  # noqa: F401
from tests.app.test_copies import HALF, photo
from tests.core.video_files import clip

TRAIN, VAL = '{"folder": "train"}', '{"folder": "val"}'
SIDES = {"filter": TRAIN, "against": VAL}


def cropped(subject, name="70% of each side, anywhere", seed=0):
    file = io.BytesIO()
    crop = crops(np.random.default_rng(seed))[name]
    crop(Image.open(io.BytesIO(photo(subject)))).save(file, "JPEG", quality=90)
    return file.getvalue()


def pages(client, **query):
    found = [ok(client.get("/v1/duplicates", params=query))]
    while cursor := found[-1]["next_cursor"]:
        found.append(ok(client.get("/v1/duplicates", params=query | {"cursor": cursor})))
    return found


def leaks(client, **query):
    return [(g["ids"], g["against"]) for page in pages(client, **query) for g in page["items"]]


def test_only_what_is_on_both_sides_is_listed_and_left_out_of_the_export(client):
    files = {
        "train/1.png": photo("coffee"),
        "val/same.png": photo("coffee"),
        "train/2.jpg": photo("rocket", HALF),
        "val/3.png": photo("rocket"),
        "train/4.png": photo("chelsea"),
        "train/5.jpg": photo("chelsea", HALF),
        "val/6.png": photo("astronaut"),
    }
    upload(client, files)
    found = [([1], [1]), ([3, 2], [3])]
    assert leaks(client, **SIDES, limit=1) == leaks(client, against=VAL) == found
    assert pages(client, **SIDES)[0]["sides"] == [4, 3]
    for sides in (SIDES, {"against": VAL}):
        kept = ok(client.get("/v1/duplicates/export", params=sides | {"format": "jsonl"}))
        assert [json.loads(line)["id"] for line in kept.text.splitlines()] == [4]
    refused(client.get("/v1/duplicates", params={"against": '{"foldr": 1}'}), 422, "against")


def test_records_that_share_bytes_leak(client):
    for side in ("train", "val"):
        files = {f"{side}/a.png": noise(1), f"{side}/b.mp4": clip(("rocket", 1))}
        upload(client, files, items=json.dumps([{"external_id": name} for name in files]))
    assert leaks(client, **SIDES) == [([1, 3], [3]), ([2, 4], [4])]


def test_uncompared_pictures_are_never_taken_for_clean(embedded):
    with running(embedded) as client:
        upload(client, {"train/1.png": photo("rocket"), "val/2.jpg": photo("rocket", HALF)})
    with open_collection(embedded) as collection:
        with collection.store.database.write() as writing:
            copies.unsign(writing, 2)
        page = collection.duplicates.page(None, Filter(folder="val"), after=None, limit=1)
        assert (page.items, page.waiting) == ([], 1)
        with pytest.raises(ConflictError, match="yet to be compared"):
            collection.duplicates.one_of_each(None, Filter(folder="val"))


def test_crops_are_offered_apart_from_copies_whichever_side_has_them(client, monkeypatch):
    monkeypatch.setattr(near_copies, "EXAMINED_AT_ONCE", 3)
    wholes = ("train", "val", "train", "train")
    upload(
        client, {f"{s}/{name}.png": photo(name) for s, name in zip(wholes, SUBJECTS, strict=True)}
    )
    parts = {
        "val/5.jpg": cropped("astronaut"),
        "train/6.jpg": cropped("chelsea", "70% of each side, mirrored, half the size"),
        "train/7.jpg": cropped("coffee"),
        "val/8.jpg": photo("rocket", HALF),
    }
    upload(client, parts)
    assert leaks(client, **SIDES, near=True) == [([1, 5], [5]), ([2, 6], [2])]
    assert [page["waiting"] for page in pages(client, **SIDES, near=True)] == [5, 2, 0]
    assert leaks(client, near=True) == [([1, 5], []), ([2, 6], []), ([3, 7], [])]
    assert leaks(client) == [([4, 8], [])]


def test_the_command_names_both_files_and_refuses_an_empty_side(likethese):  # noqa: F811
    files = {"train/a.png": photo("coffee"), "val/b.png": photo("coffee")}
    for name, content in (files | {"train/c.jpg": cropped("coffee")}).items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_bytes(content)
    likethese("add", "set", "--features", "hog")
    between = ("duplicates", "--filter", TRAIN, "--against", VAL)
    said = likethese(*between)[1]
    assert all(name in said for name in files) and "1 groups between 2 and 1 pictures" in said
    assert "train/c.jpg" in likethese(*between, "--near")[1]
    assert "1 images written" in likethese(*between, "--export", "clean.csv")[1]
    assert "--against has no picture" in likethese(*between[:-1], '{"folder": "vla"}')[1]
