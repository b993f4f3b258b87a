import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app.storage.files import under, was_deleted
from app.storage.schema import files
from tests.app.api import ids_of, in_step, listed, names, ok, refused, running, search, upload
from tests.app.pictures import noise, picture
from tests.app.processes import Server, wait_until


def test_files_stay_where_they_are_and_every_one_is_counted(settings, photos):
    (photos / "notes.txt").write_text("not a picture")
    (photos / ".hidden.jpg").write_bytes(picture("chelsea"))
    (photos / "broken.jpg").write_text("<html>")
    shutil.copy(photos / "rocket/0.jpg", photos / "rocket/copy.jpg")
    (photos / os.fsdecode(b"caf\xe9.jpg")).write_bytes(picture("astronaut"))
    before = {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    with running(settings, [photos]) as client:
        done = in_step(client)
        assert [done[key] for key in ("added", "duplicate", "skipped", "failed")] == [5, 1, 2, 1]
        assert done["failures"][0]["name"] == "broken.jpg"
        odd = names(client)["caf\\xe9.jpg"]
        assert ok(client.get(f"/v1/images/{odd}/file")).content == picture("astronaut")
        assert not any("originals" in key for key in client.collection.store.blobs.keys())  # noqa: SIM118
        for folder in ("rocket", str(photos / "rocket")):
            assert len(search(client, positives=[odd], filter={"folder": folder})["results"]) == 2
    assert before == {path: path.stat().st_mtime_ns for path in photos.rglob("*")}


def test_added_moved_changed_and_deleted_files_are_followed(settings, photos):
    with running(settings, [photos]) as client:
        in_step(client)
        old = names(client)
        ok(client.post("/v1/tags", json={"ids": list(old.values()), "add": ["kept"]}))
        session = ok(client.post("/v1/sessions", json={"positives": [old["coffee/0.jpg"]]}))

        (photos / "rocket").rename(photos / "launch")
        (photos / "coffee/0.jpg").write_bytes(picture("coffee", 7))
        (photos / "coffee/1.jpg").unlink()
        (photos / "new").mkdir()
        (photos / "new/cat.jpg").write_bytes(picture("chelsea"))
        expected = {"launch/0.jpg", "launch/1.jpg", "coffee/0.jpg", "new/cat.jpg"}
        wait_until(lambda: len(listed(client)) == 4 and set(names(client)) == expected)

        new = names(client)
        assert new["launch/0.jpg"] == old["rocket/0.jpg"]
        edited = ok(client.get(f"/v1/images/{new['coffee/0.jpg']}"))
        assert (edited["id"], edited["tags"]) == (old["coffee/0.jpg"], ["kept"])
        assert ok(client.get(f"/v1/images/{edited['id']}/file")).content == picture("coffee", 7)
        [mark] = ok(client.get(f"/v1/sessions/{session['id']}"))["marks"]
        assert mark["image_id"] == edited["id"]


def test_files_that_swap_names_keep_their_own_ids(embedded, photos):
    with running(embedded, [photos]) as client:
        in_step(client)
        old = names(client)
    first, second = photos / "rocket/0.jpg", photos / "coffee/0.jpg"
    first.rename(photos / "spare")
    second.rename(first)
    (photos / "spare").rename(second)
    with running(embedded, [photos]) as client:
        in_step(client)
        swapped = {"rocket/0.jpg": old["coffee/0.jpg"], "coffee/0.jpg": old["rocket/0.jpg"]}
        assert names(client) == old | swapped


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_drive_loses_nothing(embedded, photos, leaves_mount_point):
    away = photos.with_name("away")
    with running(embedded, [photos]) as client:
        in_step(client)
        before = listed(client)
    photos.rename(away)
    if leaves_mount_point:
        photos.mkdir()
    with running(embedded, [photos]) as client:
        in_step(client)
        assert listed(client) == before
        assert len(ids_of(search(client, positives=[1]))) == 3
        assert "etag" not in ok(client.get("/v1/images/1/preview")).headers
        refused(client.get("/v1/images/1/file"), 404, "plugged in")

        (away / "new.jpg").write_bytes(picture("chelsea"))
        away.replace(photos)
        wait_until(lambda: "new.jpg" in names(client))
        assert listed(client)[:4] == before


def test_a_drive_mounted_inside_a_folder_is_not_taken_for_deleted(embedded, photos):
    with running(embedded, [photos]) as client:
        in_step(client)
        store = client.collection.store
    with store.database.write() as connection:
        inner = files.update().where(files.c.name.like("rocket/%"))
        connection.execute(inner.values(device="another drive"))
    for path in photos.glob("*/0.jpg"):
        path.unlink()
    with store.database.read() as connection:
        assert [row.name for row in under(connection, photos) if was_deleted(row)] == [
            "coffee/0.jpg"
        ]


def test_files_indexed_in_format_0001_are_not_read_again(settings, photos):
    with running(settings, [photos]) as client:
        in_step(client)
        with client.collection.store.database.write() as connection:
            rows = under(connection, photos)
            for row in rows:
                short = files.update().values(signature=row.signature.rpartition(":")[0])
                connection.execute(short.where(files.c.path == row.path))
        revision = ok(client.get("/v1/stats"))["revision"]
    with running(settings, [photos]) as client:
        assert in_step(client)["unchanged"] == 4
        assert ok(client.get("/v1/stats"))["revision"] == revision
        with client.collection.store.database.read() as connection:
            assert set(under(connection, photos)) == set(rows)


def test_a_deleted_picture_stays_deleted_and_an_upload_outlives_its_file(embedded, photos):
    with running(embedded, [photos]) as client:
        in_step(client)
        ok(client.delete(f"/v1/images/{names(client)['rocket/0.jpg']}"))
        [kept] = upload(client, {"mine.jpg": picture("coffee", 0)})
    (photos / "rocket/0.jpg").rename(photos / "moved.jpg")
    (photos / "coffee/0.jpg").unlink()
    with running(embedded, [photos]) as client:
        assert in_step(client)["skipped_because"] == {"deleted from the collection": 1}
        assert set(names(client)) == {"rocket/1.jpg", "coffee/0.jpg", "coffee/1.jpg"}
        assert ok(client.get(f"/v1/images/{kept['id']}/file")).content == picture("coffee", 0)


def test_a_collection_inside_the_folder_does_not_index_itself(embedded, photos):
    for _ in range(2):
        with running(embedded, [photos.parent]) as client:
            in_step(client)
            assert len(listed(client)) == 4


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="reads Linux's table of locks")
def test_walking_past_the_database_leaves_its_locks_alone(embedded, photos):
    with running(embedded, [photos.parent]) as client:
        in_step(client)
        for name in ("collection.sqlite", "collection.sqlite-shm"):
            assert f":{(embedded.data / name).stat().st_ino} " in Path("/proc/locks").read_text()


def test_the_problems_listed_are_those_that_last(embedded, photos):
    def troubles():
        done = in_step(client)
        return [[each["name"] for each in done[kind]] for kind in ("failures", "warnings")]

    whole = picture("chelsea", side=400)
    for name in ("gone.jpg", "mended.jpg", "twice.jpg"):
        (photos / name).write_text(name)
    (photos / "cut.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    with running(embedded, [photos]) as client:
        assert troubles() == [["gone.jpg", "mended.jpg", "twice.jpg"], ["cut.jpg"]]
    with running(embedded, [photos]) as client:
        assert troubles()[1] == ["cut.jpg"]
        (photos / "gone.jpg").unlink()
        (photos / "twice.jpg").write_text("still no picture")
        (photos / "cut.jpg").write_bytes(whole)
        (photos / "mended.jpg").write_bytes(picture("astronaut"))
        wait_until(lambda: "mended.jpg" in names(client) and troubles() == [["twice.jpg"], []])
        assert in_step(client)["failed"] == 1

        photos.rename(photos.with_name("away"))
        wait_until(lambda: in_step(client)["missing_folders"] == [str(photos)])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_followed_without_a_rescan(embedded, photos):
    odd = photos / os.fsdecode(b"caf\xe9") / os.fsdecode(b"th\xe9.jpg")
    odd.parent.mkdir()
    odd.write_bytes(picture("astronaut"))
    with running(embedded, [photos]) as client:
        assert in_step(client)["added"] == 5
        odd.read_bytes()
        odd.with_name("new.jpg").write_bytes(picture("chelsea"))
        wait_until(lambda: "caf\\xe9/new.jpg" in names(client))
        # A full scan would have begun the counts again.
        assert [in_step(client)[count] for count in ("added", "unchanged")] == [6, 0]


WITHOUT_ROOTS_RIGHTS = ("setpriv", "--bounding-set=-dac_override,-dac_read_search")
WITH_FIVE_WATCHES = (
    *("unshare", "--map-root-user", "sh", "-c"),
    'echo 5 > /proc/sys/user/max_inotify_watches && exec "$0" "$@"',
)


@pytest.mark.trial
@pytest.mark.parametrize("prefix", [WITHOUT_ROOTS_RIGHTS, WITH_FIVE_WATCHES], ids=["shut", "few"])
def test_every_album_is_followed_though_some_folders_cannot_be_watched(embedded, photos, prefix):
    if sys.platform != "linux" or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip(f"needs Linux, and the right to run {prefix[0]}")
    albums = [photos / f"album {n}" for n in range(20)]
    for folder in albums:
        folder.mkdir()
    for name in ("lost+found", "album 10 shut"):
        (photos / name).mkdir(mode=0)
    with Server(embedded.data, photos, "--features", "hog", prefix=prefix) as server:
        failures = [each["name"] for each in in_step(server.client)["failures"]]
        for seed, folder in enumerate(albums):
            (folder / "new.png").write_bytes(noise(seed))
        wait_until(lambda: len(listed(server.client)) == 24)
        if prefix == WITH_FIVE_WATCHES:
            assert "max_user_watches" in server.output()
        else:
            assert failures == ["album 10 shut"]
            assert "only by scanning" not in server.output()
