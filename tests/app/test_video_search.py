"""A video is one result, at the moment that matches."""

import json
from dataclasses import replace

import pytest

from app.maintenance.archive import backup, restore
from app.settings import Settings
from tests.app.api import in_step, names, ok, problems, reencode, refused, running, search, upload
from tests.app.pictures import picture
from tests.core.video_files import shots, video

SIZE = 224, 224
PARTS = ("black", 1), ("astronaut", 2), ("coffee", 0.5), ("rocket", 2.5), ("chelsea", 1)
STORY = video(shots(*PARTS, size=SIZE))
MOMENTS = {"astronaut": 1, "coffee": 3, "rocket": 3.5, "chelsea": 6}
OTHER = video(shots(("camera", 1), ("chelsea", 1), size=SIZE))


def moments(client, story):
    """When a picture of each subject is found in the video, and in no second place."""
    found = {}
    for subject in MOMENTS:
        example = {"positives": ("example.jpg", picture(subject, side=224))}
        results = ok(client.post("/v1/search/upload", files=example))["results"]
        [found[subject]] = [each["time"] for each in results if each["id"] == story]
    return found


@pytest.mark.parametrize("regions", [24, pytest.param(0, marks=pytest.mark.trial)])
def test_examples_and_crops_find_the_second(settings, regions):
    with running(replace(settings, features="dinov2", regions=regions)) as client:
        upload(client, {"story.mp4": STORY, "other.mp4": OTHER, "cup.jpg": picture("coffee")})
        cup, story, other = (names(client)[name] for name in ("cup.jpg", "story.mp4", "other.mp4"))
        assert ok(client.get(f"/v1/images/{story}"))["duration"] == 7
        assert ok(client.get(f"/v1/images/{cup}"))["duration"] is None
        assert moments(client, story) == MOMENTS

        best = search(client, positives=[cup])["results"][0]
        assert (best["id"], best["time"], best["duration"]) == (story, 3, 7)
        cat = {"id": other, "time": 1.5, "box": [0.1, 0.1, 0.9, 0.9]}
        best = search(client, crops=[cat])["results"][0]
        assert (best["id"], best["time"]) == (story, 6)
        refused(client.post("/v1/search", json={"crops": [cat | {"id": cup}]}), 422, "not a video")

        given = {"positives": ("cup.mp4", video(shots(("black", 1), ("coffee", 1), size=SIZE)))}
        results = ok(client.post("/v1/search/upload", files=given))["results"]
        assert {each["id"]: each["time"] for each in results[:2]} == {cup: None, story: 3}

        session = ok(client.post("/v1/sessions", json={"positives": [cup]}))["id"]
        ok(client.post(f"/v1/sessions/{session}/feedback", json={"positives": [story]}))
        lines = ok(client.get(f"/v1/sessions/{session}/export?format=jsonl")).text.splitlines()
        assert {row["id"]: row["time"] for row in map(json.loads, lines)}[story] == 3


@pytest.mark.trial
def test_moments_outlast_a_restart_a_backup_and_a_new_model(embedded, tmp_path):
    folder = tmp_path / "films"
    folder.mkdir()
    (folder / "story.mp4").write_bytes(STORY)
    with running(embedded, [folder]) as client:
        in_step(client)
        upload(client, {"other.mp4": OTHER})
    assert reencode(embedded, features="dinov2", regions=24).from_thumbnails == []
    stored = Settings(embedded.data)
    with running(stored) as client:
        assert moments(client, 1) == MOMENTS
        backup(client.collection.store, tmp_path / "backup.zip")
    assert problems(stored) == []

    folder.rename(tmp_path / "unplugged")
    restored = Settings(tmp_path / "restored")
    restore(tmp_path / "backup.zip", restored)
    with running(restored) as client:
        assert moments(client, 1) == MOMENTS
    reencode(restored, features="hog")
    assert reencode(restored, features="dinov2", regions=24).from_thumbnails == ["story.mp4"]
    with running(restored) as client:
        assert moments(client, 1) == MOMENTS


@pytest.mark.siglip2
def test_words_find_the_second(tmp_path):
    with running(Settings(tmp_path)) as client:
        upload(client, {"story.mp4": STORY})
        # Not "a rocket": the astronaut sits beside a model of one.
        for words, subject in (
            ("a cat", "chelsea"),
            ("a cup", "coffee"),
            ("towers at dusk", "rocket"),
        ):
            [result] = search(client, text=words)["results"]
            assert result["time"] == MOMENTS[subject]
