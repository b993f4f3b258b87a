import errno
import gc
import hashlib
import os
import signal
import sqlite3
import sys
import threading
import weakref
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import count, takewhile
from types import SimpleNamespace

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.errors import ConflictError
from app.maintenance import archive
from app.maintenance.archive import backup, move, restore
from app.maintenance.reencode import Reencoder
from app.runtime import open_collection
from app.settings import Settings
from app.storage import schema
from app.storage.blobs import original_key, thumbnail_key
from app.storage.database import FORMAT, migrations_folder
from app.storage.store import Store
from core.descriptors.descriptor import default_descriptor
from core.errors import InputError
from core.features.catalog import feature_mean, load_extractor
from index.local import LocalIndex
from tests.app.api import (
    ids_of,
    in_step,
    listed,
    names,
    ok,
    problems,
    reencode,
    running,
    search,
    upload,
    upload_subjects,
)
from tests.app.forked import call
from tests.app.pictures import picture
from tests.app.processes import Server, wait_until
from tests.core.test_models import save_model


def furnish(client):
    upload_subjects(client)
    ok(client.patch("/v1/images/1", json={"tags": ["one"], "metadata": {"n": [1]}}))
    ok(client.delete("/v1/images/12"))
    query = {"positives": [1], "crops": [{"id": 2, "box": [0, 0, 0.9, 0.9]}]}
    ok(client.post("/v1/sessions", json=query))
    ok(client.post("/v1/sessions/1/feedback", json={"negatives": [5]}))
    ok(client.post("/v1/concepts", json={"name": "first", "session_id": 1}))
    ok(client.post("/v1/sessions", json=query))
    ok(client.delete("/v1/sessions/2"))


def everything(client):
    session = ok(client.get("/v1/sessions/1"))
    images = listed(client)
    return {
        "images": images,
        "files": [ok(client.get(f"/v1/images/{image['id']}/file")).content for image in images],
        "ranking": search(client, positives=[4], filter={"concepts": []})["results"],
        "tagged": ids_of(search(client, positives=[4], filter={"metadata": {"n": [1]}})),
        "session": [session[key] for key in ("results", "marks", "concepts", "round")],
    }


def assert_same_collection(settings, expected):
    with running(settings) as client:
        assert everything(client) == expected
        assert problems(settings) == []
        assert upload(client, {"new.jpg": picture("rocket", 40)})[0]["id"] == 13
        assert ok(client.post("/v1/sessions", json={"positives": [1]}))["id"] == 3


def test_the_migrations_make_the_schema(settings):
    assert ScriptDirectory(migrations_folder()).get_current_head() == FORMAT
    with closing(Store(settings)) as store, store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.schema) == []


def test_a_newer_collection_is_refused_untouched(embedded):
    with running(embedded) as client:
        upload_subjects(client, 1)
    with closing(sqlite3.connect(embedded.data / "collection.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in embedded.data.rglob("*")}

    before = contents()
    with pytest.raises(ConflictError, match="newer release"):
        Store(embedded)
    assert contents() == before


def test_a_collection_never_mixes_two_encodings(settings):
    with running(settings) as client:
        upload_subjects(client, 1)
    with (
        pytest.raises(ConflictError, match="made with hog"),
        open_collection(replace(settings, features="dinov2")) as other,
    ):
        other.current.choose_encoding()
    with running(replace(settings, features=None)) as client:
        assert ok(client.get("/v1/stats"))["features"] == "hog"


def test_backup_and_restore(settings, tmp_path):
    file = tmp_path / "saved.zip"
    with running(settings) as client:
        furnish(client)
        expected = everything(client)
        assert backup(client.collection.store, file).images == 11
    with pytest.raises(ConflictError, match="already holds"):
        restore(file, settings)
    restored = Settings(tmp_path / "restored")
    damaged = bytearray(file.read_bytes())
    damaged[2000] ^= 1
    for content in (damaged, damaged[:-100]):
        (tmp_path / "damaged.zip").write_bytes(content)
        with pytest.raises(InputError, match="damaged|cut short"):  # noqa: RUF043
            restore(tmp_path / "damaged.zip", restored)
    restore(file, restored)
    assert_same_collection(restored, expected)


def test_a_backup_is_restored_where_its_model_lies_elsewhere(tmp_path):
    model, file = tmp_path / "model.onnx", tmp_path / "saved.zip"
    save_model(model)
    here = Settings(tmp_path / "here", features=str(model), models=tmp_path / "models here")
    with running(here) as client:
        furnish(client)
        expected = everything(client)
        backup(client.collection.store, file)
    there = Settings(tmp_path / "there", models=tmp_path / "models there")
    there.models.mkdir()
    model.rename(there.models / "renamed.onnx")
    restore(file, there)
    assert_same_collection(there, expected)


def test_a_second_start_needs_no_call_that_windows_lacks(embedded, monkeypatch):
    monkeypatch.setattr("core.durable.os", SimpleNamespace(name="nt", fsync=os.fsync))
    for name in ("pread", "preadv", "pwrite"):
        monkeypatch.delattr(os, name, raising=False)
    with running(embedded) as client:
        furnish(client)
        expected = everything(client)
    with running(embedded) as client:
        assert client.collection.current.view().cache.saved_revision is not None
        assert everything(client) == expected


@pytest.mark.trial
def test_a_backup_taken_under_writes_is_whole(settings, tmp_path):
    stop = threading.Event()
    with running(settings) as client, ThreadPoolExecutor(1) as pool:
        upload_subjects(client, 8)

        def churn():
            for n in takewhile(lambda _: not stop.is_set(), count(1)):
                upload(client, {"a.jpg": picture("rocket", 100 + n)})
                ok(client.delete(f"/v1/images/{n}"))

        churning = pool.submit(churn)
        saved = [backup(client.collection.store, tmp_path / f"{n}.zip") for n in range(2)]
        stop.set()
        churning.result()
    for n, copied in enumerate(saved):
        restored = Settings(tmp_path / f"restored-{n}")
        assert restore(tmp_path / f"{n}.zip", restored) == copied
        assert not copied.missing_originals
        assert problems(restored) == []


def test_moving_to_postgresql_and_object_storage(embedded, postgres, s3, tmp_path, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    with running(embedded) as client:
        furnish(client)
        expected = everything(client)
    moved = Settings(tmp_path / "elsewhere", postgres.new_database(), "s3://pictures/team")
    with closing(Store(embedded)) as source, closing(Store(moved)) as target:
        assert move(source, target).images == 11
    # The collection remembers its storage.
    assert_same_collection(replace(moved, storage=None), expected)
    with running(moved) as client:
        ok(client.delete("/v1/images/13"))
        ok(client.get("/v1/images/1/thumbnail"))
        assert len(list(client.collection.store.blobs.keys())) == 22
    assert not list(moved.data.glob("*/*"))
    with pytest.raises(ConflictError, match="files are not in"):
        Store(replace(moved, storage="s3://pictures/mistyped"))


def test_check_finds_and_repairs_each_kind_of_drift(settings):
    with running(settings) as client:
        upload_subjects(client)
        hashes = {image["id"]: image["sha256"] for image in listed(client)}
        code = ok(client.get("/v1/images/3/code")).content
    assert problems(settings) == []

    stray = hashlib.sha256(b"stray").hexdigest()
    with closing(Store(settings)) as store, store.database.write() as connection:
        store.blobs.delete(thumbnail_key(hashes[1]))
        store.blobs.put(original_key(hashes[2]), b"rotten")
        store.blobs.put(original_key(stray), b"stray")
        connection.execute(
            schema.images.update().where(schema.images.c.id == 3).values(code=bytes(128))
        )
        connection.execute(schema.images.delete().where(schema.images.c.id == 4))
    found = " ".join(problem.what for problem in problems(settings))
    for phrase in (
        "thumbnail of image 1",
        "original of image 2",
        "code of image 3",
        stray,
        "snapshot",
    ):
        assert phrase in found

    [lasting] = [problem for problem in problems(settings, repair=True) if not problem.repaired]
    assert "Upload the picture again" in lasting.advice
    assert (settings.data / "unlisted" / hashes[4]).read_bytes() == picture("chelsea", 0)
    with running(settings) as client:
        upload(client, {"again.jpg": picture("astronaut", 1)})
        assert ok(client.get("/v1/images/3/code")).content == code
        assert ok(client.get("/v1/stats"))["images"] == 11
    assert problems(settings) == []


@pytest.mark.parametrize("fault", ["behind", "damaged", "foreign"])
@pytest.mark.trial
def test_a_bad_snapshot_changes_no_ranking(embedded, tmp_path, fault):
    snapshot = embedded.data / "index.snapshot"
    other = replace(embedded, data=tmp_path / "other")
    for settings, subjects in ((other, ("chelsea",)), (embedded, ("rocket",))):
        with running(settings) as client:
            upload_subjects(client, 1, subjects)
    early = bytearray(snapshot.read_bytes())
    with running(embedded) as client:
        furnish(client)
        expected = everything(client)
    if fault == "damaged":
        early[len(early) // 2] ^= 1
    snapshot.write_bytes((other.data / snapshot.name).read_bytes() if fault == "foreign" else early)
    with running(embedded) as client:
        assert everything(client) == expected


@pytest.fixture
def shorter(tmp_path):
    path = tmp_path / "short.descriptor"
    default_descriptor(load_extractor("hog"), None, bits=100, seed=1).save(path)
    return path


def test_reencoding_under_a_running_server_needs_only_the_stored_features(
    client, settings, shorter
):
    furnish(client)
    marks = ok(client.get("/v1/sessions/1"))["marks"]
    for image in listed(client):
        client.collection.store.blobs.delete(original_key(image["sha256"]))
    reencode(settings, descriptor=shorter)

    assert ok(client.get("/v1/stats"))["bits"] == 100
    assert len(ok(client.get("/v1/images/1/code")).content) == 13
    session = ok(client.get("/v1/sessions/1"))
    assert session["marks"] == marks
    assert session["concepts"][0]["images"] == session["matches"]
    upload(client, {"new.jpg": picture("astronaut", 30)})
    assert len(search(client, positives=[13])["results"]) == 11
    assert all("original" in problem.what for problem in problems(settings))


@pytest.mark.trial
def test_an_interrupted_reencoding_leaves_the_old_collection_whole(embedded):
    with running(embedded) as client:
        furnish(client)
        upload_subjects(client, 26, ("rocket",))
        expected = everything(client)
        blobs = client.collection.store.blobs
        last = original_key(expected["images"][-1]["sha256"])
        blobs.delete(last)
        blobs.delete(thumbnail_key(expected["images"][-1]["sha256"]))
        with pytest.raises(InputError, match=r"rocket/25\.jpg"):
            reencode(embedded, features="dinov2")
        blobs.put(last, expected["files"][-1])
        assert everything(client) == expected

        reencode(embedded, features="dinov2")
        assert ok(client.get("/v1/stats"))["features"] == "dinov2"
        assert ids_of(ok(client.get("/v1/sessions/1")))[0] == 3
    [problem] = problems(embedded)
    assert "thumbnail of image 36" in problem.what


@pytest.fixture
def pixels(tmp_path):
    """Other features, so that a re-encoding needs the pictures."""
    path = tmp_path / "pixels.descriptor"
    default_descriptor(load_extractor("pixels"), None, bits=64).save(path)
    return path


def test_reencoding_gets_by_without_some_files(settings, photos, pixels):
    away = photos.with_name("away.jpg")
    with running(settings, [photos]) as client:
        in_step(client)
        ids = names(client)
        ok(client.post("/v1/sessions", json={"positives": list(ids.values())}))
        (photos / "coffee/0.jpg").rename(away)
        wait_until(lambda: len(listed(client)) == 3)
    (photos / "rocket/0.jpg").unlink()
    assert reencode(settings, descriptor=pixels).from_thumbnails == ["rocket/0.jpg"]
    settings = replace(settings, features=None)
    assert problems(settings) == []
    away.rename(photos / "back.jpg")
    with running(settings, [photos]) as client:
        in_step(client)
        assert names(client)["back.jpg"] == ids["coffee/0.jpg"]
        assert len(ok(client.get(f"/v1/images/{ids['coffee/0.jpg']}/code")).content) == 8
        assert len(ok(client.get("/v1/sessions/1"))["marks"]) == 3
    assert problems(settings) == []


def test_a_reencoding_stopped_after_its_switch_is_whole(settings, pixels, tmp_path, monkeypatch):
    with running(settings) as client:
        furnish(client)
        with monkeypatch.context() as stopped:
            stopped.setattr(Reencoder, "_apply_staged", lambda self: None)
            reencode(settings, descriptor=pixels)
        assert client.collection.current.view().cache.saved_revision, "it was not rebuilt"
        expected = everything(client)
        assert len(ok(client.get("/v1/images/1/code")).content) == 8
        backup(client.collection.store, tmp_path / "saved.zip")
    restore(tmp_path / "saved.zip", Settings(tmp_path / "restored"))
    assert_same_collection(Settings(tmp_path / "restored"), expected)
    reencode(settings, descriptor=pixels)
    assert_same_collection(replace(settings, features=None), expected)


def test_a_concept_outlives_its_examples_and_a_reencoding(dinov2, tmp_path):
    cats = upload_subjects(dinov2, 4)["chelsea"]
    ok(dinov2.post("/v1/sessions", json={"positives": cats[:1]}))
    saving = {"name": "cats", "session_id": 1}
    assert ok(dinov2.post("/v1/concepts", json=saving))["images"] == 4
    ok(dinov2.delete(f"/v1/images/{cats[0]}"))
    default_descriptor(load_extractor("dinov2"), feature_mean("dinov2"), 512).save(tmp_path / "new")
    reencode(dinov2.collection.store.settings, descriptor=tmp_path / "new")
    assert ok(dinov2.post("/v1/concepts", json=saving))["images"] == 3
    upload(dinov2, {"late.jpg": picture("chelsea", 20)})
    assert listed(dinov2)[-1]["concepts"] == ["cats"]


def test_the_epoch_does_not_depend_on_compression(embedded, shorter, tmp_path):
    with zipfile.ZipFile(shorter) as old, zipfile.ZipFile(tmp_path / "plain", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    with running(replace(embedded, descriptor=shorter)) as client:
        upload_subjects(client, 1)
        with client.collection.store.database.write() as connection:
            for table in (schema.collection, schema.encodings):
                connection.execute(table.update().values(epoch="from another zlib"))
    with running(replace(embedded, descriptor=tmp_path / "plain")) as client:
        reencode(embedded, descriptor=shorter)
        assert client.collection.store.state().epoch == "from another zlib"


def killed_midway(job, settings, file):
    archive.copy_database = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    backup(Store(settings), file) if job == "backup" else restore(file, settings)


@pytest.mark.trial
def test_what_a_killed_backup_or_restore_left_is_cleared(local, embedded, tmp_path):
    upload_subjects(local, 1)
    folder, restored = tmp_path / "backups", Settings(tmp_path / "restored")
    assert call(killed_midway, "backup", embedded, folder / "monday.zip") == -signal.SIGKILL
    assert list(folder.iterdir())
    backup(local.collection.store, folder / "tuesday.zip")
    assert [path.name for path in folder.iterdir()] == ["tuesday.zip"]
    assert call(killed_midway, "restore", restored, folder / "tuesday.zip") == -signal.SIGKILL
    assert list(restored.data.glob(".*.partial"))
    assert restore(folder / "tuesday.zip", restored).images == 4
    assert not list(restored.data.rglob("*.partial"))


def test_a_snapshot_that_fails_leaves_the_old_one_and_nothing_else(embedded, monkeypatch):
    def fail(index, path, label):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with running(embedded) as client:
        upload_subjects(client, 1)
    before = embedded.snapshot.read_bytes()
    monkeypatch.setattr(LocalIndex, "save", fail)
    with running(embedded) as client:
        upload_subjects(client, 2)
    assert embedded.snapshot.read_bytes() == before
    assert not list(embedded.data.glob("*.partial"))


def test_an_old_sqlite_is_named_at_the_start(embedded, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"SQLite 3\.35 or later"):
        Store(embedded)
    assert not embedded.data.exists()


@pytest.mark.parametrize("features", ["dinov2", pytest.param("siglip2", marks=pytest.mark.siglip2)])
def test_a_server_lets_the_old_model_go(embedded, features):
    settings = replace(embedded, features=features, regions=0)
    gc.disable()  # A server freezes what it has loaded, so no cycle in that is ever collected.
    try:
        with running(settings) as client:
            upload_subjects(client, 1)
            words = {"text": "a rocket"} if features == "siglip2" else {}
            ok(client.post("/v1/sessions", json={"positives": [1], **words}))
            ok(client.get("/v1/themes"))
            encoder = client.collection.current.encoding().encoder
            towers = [each._tower for each in (encoder.extractor, encoder.text_encoder) if each]
            graphs = [weakref.ref(tower._network.graph) for tower in towers]
            del encoder, towers
            reencode(replace(embedded, features=None), features="hog")
            assert search(client, positives=[1])["results"]
            wait_until(lambda: not any(graph() for graph in graphs), 20)
    finally:
        gc.enable()


@pytest.mark.siglip2
@pytest.mark.skipif(sys.platform != "linux", reason="other systems choose when to take it back")
def test_the_old_models_memory_goes_back_to_the_system(tmp_path):
    with Server(tmp_path / "data") as server:
        upload(server.client, {"a.jpg": picture("rocket")})
        search(server.client, text="a rocket")
        memory = psutil.Process(server.process.pid).memory_info
        before = memory().rss
        reencode(Settings(tmp_path / "data"), features="hog")
        wait_until(lambda: memory().rss < before - 400 * 2**20, 60)
