"""The change log: what it tells the page, that it stays short, and that writers take turns."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import func, select

from app.runtime import open_collection
from app.storage import attachments, codes, copies, labels, pictures, schema
from app.storage.changes import changed_since, merged, read_state
from app.storage.database import Database
from app.storage.store import Store
from core.descriptors.descriptor import default_descriptor
from core.features.catalog import load_extractor
from tests.app.api import (
    ids_of,
    in_step,
    ok,
    problems,
    reencode,
    running,
    search,
    upload,
    upload_subjects,
)
from tests.app.codes import clustered_codes, collection_of
from tests.app.pictures import noise, picture
from tests.app.processes import wait_until


def test_every_kind_of_change_is_announced(settings, photos):
    @contextmanager
    def announcing(images, *, concepts=False, sessions=False):
        before = ok(client.get("/v1/changes"))

        def changes():
            return ok(client.get("/v1/changes", params={"since": before["revision"]}))

        yield
        wait_until(lambda: changes()["images"] == images)
        in_step(client)
        found = changes()
        assert (found["images"], found["concepts"]) == (images, concepts)
        assert (found["sessions"] != before["sessions"]) == sessions

    with running(settings, [photos]) as client:
        in_step(client)
        with announcing([]):
            search(client, positives=[1])
        with announcing([2]):
            (photos / "coffee/1.jpg").rename(photos / "moved.jpg")
        with announcing([3, 5]):
            (photos / "rocket/0.jpg").unlink()
            (photos / "new.jpg").write_bytes(picture("chelsea"))
        with announcing([1, 4]):
            ok(client.post("/v1/tags", json={"ids": [1, 4], "remove": ["x"]}))
        with announcing([], sessions=True):
            ok(client.post("/v1/sessions", json={"positives": [5], "negatives": [1, 2, 4]}))
        with announcing([5], concepts=True):
            ok(client.post("/v1/concepts", json={"name": "cats", "session_id": 1}))
        with announcing([5], concepts=True):
            ok(client.patch("/v1/concepts/1", json={"name": "Cats"}))
        assert ok(client.get("/v1/changes?since=999999"))["images"] is None


def test_a_write_logs_itself_once_and_only_if_it_commits(client):
    upload_subjects(client, 1)
    database, epoch = client.collection.store.database, client.collection.store.state().epoch
    clip = {"sha256": "0" * 64, "name": "a.mov", "media_type": "video/mp4", "size": 1}

    def logged(*writes):
        with database.write() as writing:
            before = read_state(writing).revision
            for write in writes:
                write(writing)
        with database.read() as connection:
            kinds = ("codes", "labels", "concepts")
            spans = {kind: merged(changed_since(connection, before, kind)) for kind in kinds}
        return {kind: [i for span in own for i in span] for kind, own in spans.items() if own}

    def recode(writing):
        same = codes.encoded(writing, epoch, pictures.present(writing, 2))
        codes.set_encoded(writing, epoch, 2, same)

    def tag(writing):
        labels.change_tags(writing, [1, 2], ["new"])

    def fail(writing):
        raise InterruptedError

    in_step(client)
    assert logged(tag) == {"labels": [1, 2]}
    assert logged(tag, recode) == {"codes": [2], "labels": [1]}
    assert logged(lambda writing: labels.set_metadata(writing, 3, {"a": 1})) == {"labels": [3]}
    assert logged(lambda writing: attachments.add(writing, 3, **clip)) == {"labels": [3]}
    assert logged(lambda writing: copies.join(writing, [1, 3])) == {"labels": [1, 3]}
    with pytest.raises(InterruptedError):
        logged(tag, fail)
    assert logged() == {}


def test_the_log_stays_short_and_a_process_left_behind_catches_up(settings, monkeypatch):
    monkeypatch.setattr("app.storage.changes.REVISIONS_KEPT", 3)
    with running(settings) as client:
        upload_subjects(client, 1)
    with running(settings) as writer, open_collection(settings) as behind:
        since = behind.current.view().state.revision
        ok(writer.delete("/v1/images/2"))
        for seed in range(5):
            upload(writer, {"a.png": noise(seed)})
        assert behind.current.view().size == 8
        assert ok(writer.get(f"/v1/changes?since={since}"))["images"] is None
        with behind.store.database.read() as connection:
            assert connection.scalar(select(func.count()).select_from(schema.changes)) == 3


def test_a_writer_that_comes_straight_back_lets_others_in(settings):
    stop, turns = threading.Event(), []

    def hog():
        while not stop.is_set():
            with busy.database.write():
                turns.append(1)
                stop.wait(0.1)

    with closing(Store(settings)) as busy, closing(Store(settings)) as other:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(hog)
            wait_until(lambda: turns)
            waits = []
            for database in (busy.database, other.database) * 3:
                before = len(turns)
                with database.write():
                    waits.append(len(turns) - before)
            stop.set()
        # Turns, not seconds. A thread that the system keeps waiting may miss some.
        assert sorted(waits)[-2] <= 2


@pytest.fixture
def rows_written(monkeypatch):
    """For each transaction on SQLite, how many rows it changed."""
    counts, write = [], Database.write

    @contextmanager
    def counting(database):
        with write(database) as connection:
            before = connection.connection.total_changes
            yield connection
            counts.append(connection.connection.total_changes - before)

    monkeypatch.setattr(Database, "write", counting)
    return counts


def test_bulk_work_holds_the_lock_for_a_part_at_a_time(embedded, tmp_path, rows_written):
    codes, _ = clustered_codes(36_000, classes=3)
    settings = collection_of(codes, embedded, tmp_path)
    ids = list(range(1, len(codes) + 1))
    with running(settings) as client:
        ok(client.post("/v1/tags", json={"ids": ids, "add": ["a", "b"]}))
        ok(client.post("/v1/sessions", json={"positives": [1, 4, 7]}))
        assert (
            ok(client.post("/v1/concepts", json={"name": "c", "session_id": 1}))["images"] > 10_000
        )
        ok(client.delete("/v1/concepts/1"))
        ok(client.post("/v1/images/delete", json={"ids": ids[:4000]}))
        assert sum(rows_written) > 120_000
        assert max(rows_written) < 10_000
        with client.collection.store.database.write():
            assert problems(settings) == []


def test_reencoding_holds_the_lock_for_a_part_at_a_time(
    local, embedded, tmp_path, rows_written, monkeypatch
):
    for batch in ("_FROM_FEATURES_AT_ONCE", "_APPLIED_AT_ONCE"):
        monkeypatch.setattr(f"app.maintenance.reencode.{batch}", 8)
    upload(local, {f"{seed}.png": noise(seed) for seed in range(60)})
    default_descriptor(load_extractor("hog"), None, bits=64).save(tmp_path / "new")
    rows_written.clear()
    reencode(embedded, descriptor=tmp_path / "new")
    assert max(rows_written) <= 16
    assert len(ids_of(search(local, positives=[1], limit=100))) == 59
