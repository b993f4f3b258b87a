import io
import json
import os
import threading
import tracemalloc
import zipfile
from dataclasses import replace

import pytest
from PIL import Image

from app.errors import NotFoundError
from app.ingestion import analysis
from app.ingestion.incoming import Incoming
from app.maintenance.archive import backup, restore
from app.pictures import originals
from app.storage.blobs import original_key, thumbnail_key
from tests.app.api import in_step, listed, names, ok, problems, refused, running, upload
from tests.app.pictures import picture
from tests.app.processes import run, wait_until
from tests.core.video_files import clip, distance, scene, video

STORY = clip(("black", 1), ("astronaut", 2), ("coffee", 2), ("rocket", 1))


def shown(response):
    image = Image.open(io.BytesIO(ok(response).content))
    [name] = [
        n for n in ("astronaut", "coffee", "rocket", "black") if distance(image, scene(n)) < 12
    ]
    return name


def test_an_uploaded_video_is_one_image_with_a_frame_for_any_time(client):
    files = {"story.mp4": STORY, "still.jpg": picture("chelsea"), "song.mp4": video([], sound=1)}
    story, still, song = upload(client, files)
    assert (story["status"], story["id"], still["id"]) == ("added", 2, 1)
    assert "no video track" in song["error"]
    image = ok(client.get("/v1/images/2"))
    assert (image["media_type"], image["width"], image["size"]) == ("video/mp4", 160, len(STORY))
    assert upload(client, {"again.jpg": STORY})[0]["status"] == "duplicate"
    for kind in ("thumbnail", "preview"):
        url = f"/v1/images/2/{kind}"
        assert shown(client.get(url)) == "astronaut"
        seen = [shown(client.get(url, params={"time": time})) for time in (0.5, 3, 4.9, 5, 60)]
        assert seen == ["black", "coffee", "coffee", "rocket", "rocket"]
        cached = client.get(url, params={"time": 3, "v": image["sha256"][:16]})
        assert "max-age" in cached.headers["cache-control"]
        for time in ("-1", "nan", "1e9"):
            refused(client.get(url, params={"time": time}), 422, "time")
        refused(client.get(f"/v1/images/1/{kind}?time=1"), 422, "not a video")
    exported = ok(client.post("/v1/export", json={"ids": [2], "format": "zip"}))
    assert zipfile.ZipFile(io.BytesIO(exported.content)).read("2-story.mp4") == STORY


def test_the_original_is_served_in_ranges(client):
    upload(client, {"story.mp4": STORY})
    url, size = "/v1/images/1/file", len(STORY)
    head = ok(client.head(url))
    assert (head.content, head.headers["content-length"]) == (b"", str(size))
    assert (head.headers["accept-ranges"], head.headers["content-type"]) == ("bytes", "video/mp4")
    for asked, (start, stop) in {
        "0-0": (0, 1),
        "10-19": (10, 20),
        "100-": (100, size),
        "-7": (size - 7, size),
        "-99999999": (0, size),
        "5-99999999": (5, size),
    }.items():
        reply = client.get(
            url, headers={"Range": f"bytes={asked}", "If-Range": head.headers["etag"]}
        )
        assert (reply.status_code, reply.content) == (206, STORY[start:stop])
        assert reply.headers["content-range"] == f"bytes {start}-{stop - 1}/{size}"
    for asked in (f"{size}-", "-0"):
        reply = client.get(url, headers={"Range": f"bytes={asked}"})
        refused(reply, 416)
        assert reply.headers["content-range"] == f"bytes */{size}"
    ignored = [{"Range": each} for each in ("bytes=9-5", "bytes=-", "bytes=0-1,4-5", "lines=1-2")]
    for headers in [*ignored, {"Range": "bytes=0-1", "If-Range": '"another"'}]:
        reply = client.get(url, headers=headers)
        assert (reply.status_code, reply.content) == (200, STORY)
    assert client.get(url, headers={"If-None-Match": head.headers["etag"]}).status_code == 304


def test_a_file_is_hashed_only_when_it_changes_and_never_passed_off(
    embedded, tmp_path, monkeypatch
):
    path = tmp_path / "story.mp4"
    path.write_bytes(STORY)
    hashed, file_hash = [], originals.file_hash
    with running(embedded) as client:
        client.collection.add([path], lambda *_: None)
        monkeypatch.setattr(
            originals, "file_hash", lambda file: hashed.append(1) or file_hash(file)
        )

        def start():
            return client.get("/v1/images/1/file", headers={"Range": "bytes=0-99"})

        assert (start().content, hashed) == (STORY[:100], [])
        os.utime(path, (0, 0))
        assert (start().content, start().content, hashed) == (STORY[:100], STORY[:100], [1])

        stored = client.collection.originals
        begun = stored.original(stored.row(1))
        path.write_bytes(STORY[::-1])
        os.utime(path, (0, 0))
        refused(start(), 404, "has changed")
        with pytest.raises(NotFoundError, match="changed while"):
            next(begun.chunks())

        assert shown(client.get("/v1/images/1/thumbnail?time=5")) == "rocket"
        standing_in = client.get("/v1/images/1/preview?time=4")
        assert (shown(standing_in), "etag" in standing_in.headers) == ("coffee", False)


def test_a_damaged_filmstrip_is_found_and_made_again(embedded):
    with running(embedded) as client:
        upload(client, {"story.mp4": STORY})
        blobs, key = client.collection.store.blobs, thumbnail_key(listed(client)[0]["sha256"])
        sound = b"".join(blobs.stream(key))
        blobs.put(key, sound[:-900] + b"rot" + sound[-897:])
        assert shown(client.get("/v1/images/1/thumbnail?time=5")) == "rocket"
        [problem] = problems(embedded, repair=True)
        assert "thumbnail" in problem.what
        assert b"".join(blobs.stream(key)) == sound


@pytest.fixture(
    params=["folder", *(pytest.param(k, marks=pytest.mark.trial) for k in ("postgres", "s3"))]
)
def anywhere(request, embedded, monkeypatch):
    if request.param == "postgres":
        return replace(embedded, database=request.getfixturevalue("postgres").new_database())
    if request.param == "s3":
        for name, value in request.getfixturevalue("s3").items():
            monkeypatch.setenv(name, value)
        return replace(embedded, storage="s3://pictures/video")
    return embedded


@pytest.mark.trial
def test_a_large_video_is_never_whole_in_memory(anywhere, embedded, tmp_path):
    size, path = 160 * 2**20, tmp_path / "large.mp4"
    with path.open("wb") as file:
        file.write(STORY + (size - len(STORY)).to_bytes(4) + b"free")
        for megabyte in range(1, 160):
            file.seek(megabyte * 2**20 - 2)
            file.write(megabyte.to_bytes(4))
        file.truncate(size)
    with running(anywhere) as client:
        collection = client.collection
        upload(client, {"warm-up.mp4": clip(("coffee", 1))})
        collection.check(repair=False)
        tracemalloc.start()
        try:
            [outcome] = collection.upload([Incoming("large.mp4", lambda: path.open("rb"), size)])
            assert sum(map(len, collection.exports.stream({outcome.id: None}, "zip"))) > size
            backup(collection.store, tmp_path / "backup.zip")
            restored = replace(embedded, data=tmp_path / "restored")
            restore(tmp_path / "backup.zip", restored)
            assert collection.check(repair=False).problems == []
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert peak < size / 2
        assert problems(restored) == []
        at = 64 * 2**20 - 2
        part = client.get("/v1/images/2/file", headers={"Range": f"bytes={at}-{at + 3}"})
        assert part.content == (64).to_bytes(4)
        played = client.get(
            "/v1/images/2/file", headers={"Range": "bytes=0-", "Sec-Fetch-Dest": "video"}
        )
        assert played.headers["content-range"] == f"bytes 0-{2**21 - 1}/{size}"
        assert shown(client.get("/v1/images/2/preview?time=4")) == "coffee"
        key = original_key(listed(client)[1]["sha256"])
        ok(client.delete("/v1/images/2"))
        assert collection.store.blobs.open(key) is None
        assert len(list(collection.store.blobs.keys())) == 2


@pytest.mark.trial
def test_folders_give_their_stills_first_and_follow_their_videos(settings, photos):
    (photos / "a.mp4").write_bytes(STORY)
    (photos / "a video.jpg").write_bytes(clip(("coffee", 1), container="avi", codec="mpeg4"))
    (photos / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with running(settings, [photos]) as client:
        done = in_step(client)
        assert (done["found"], done["added"], done["failed"]) == (7, 6, 1)
        assert [each["media_type"][:5] for each in listed(client)] == ["image"] * 4 + ["video"] * 2
        story = names(client)["a.mp4"]
        ok(client.post("/v1/tags", json={"ids": [story], "add": ["kept"]}))

        (photos / "a.mp4").rename(photos / "b.mp4")
        wait_until(lambda: names(client).get("b.mp4") == story)
        assert in_step(client)["removed"] == 0
        (photos / "b.mp4").write_bytes(clip(("rocket", 1)))
        wait_until(lambda: shown(client.get(f"/v1/images/{story}/thumbnail")) == "rocket")
        (photos / "b.mp4").rename(photos.parent / "away.mp4")
        wait_until(lambda: "b.mp4" not in names(client))
        (photos.parent / "away.mp4").rename(photos / "c.mp4")
        wait_until(lambda: names(client).get("c.mp4") == story)
        assert ok(client.get(f"/v1/images/{story}"))["tags"] == ["kept"]
    assert problems(settings) == []


def test_a_cluster_gives_a_video_the_same_code(embedded, tmp_path, cluster):
    (tmp_path / "story.mp4").write_bytes(STORY)
    options = "--data", embedded.data, "--features", "hog", "--ray", cluster, "--json"
    assert json.loads(run("add", tmp_path / "story.mp4", *options).stdout)["added"] == 1
    with running(embedded) as spread, running(replace(embedded, data=tmp_path / "local")) as local:
        upload(local, {"story.mp4": STORY})
        assert ok(spread.get("/v1/images/1/code")).content == local.get("/v1/images/1/code").content


@pytest.fixture
def endless(monkeypatch):
    """A video in Matroska is read until it is told to stop. The event says that one has begun."""
    begun, read_video = threading.Event(), analysis.read_video

    def read_without_end(file, *, checkpoint, **options):
        found = read_video(file, checkpoint=checkpoint, **options)
        while found.media_type == "video/x-matroska":
            begun.set()
            threading.Event().wait(0.01)
            checkpoint()
        return found

    monkeypatch.setattr(analysis, "read_video", read_without_end)
    return begun


def test_a_long_video_holds_up_neither_stills_nor_uploads_nor_the_end(embedded, photos, endless):
    for name in ("astronaut", "coffee"):
        (photos / f"{name}.mkv").write_bytes(clip((name, 1), container="matroska"))
    with running(embedded, [photos]) as client:
        assert endless.wait(60)
        (photos / "new.jpg").write_bytes(picture("chelsea"))
        wait_until(lambda: "new.jpg" in names(client))
        sent = upload(client, {"sent.mp4": STORY, "sent.png": picture("astronaut")})
        assert [each["status"] for each in sent] == ["added", "added"]
        indexing = ok(client.get("/v1/stats"))["indexing"]
        assert (indexing["active"], indexing["found"], indexing["added"]) == (True, 7, 5)
    assert problems(embedded) == []
