"""Whatever a release stored, every later release opens, whole and with as good rankings.

Running this file adds a sample of the current format to formats/. Old samples never change.
"""

import hashlib
import json
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from app.maintenance.archive import backup, restore
from app.settings import Settings
from app.storage import pictures
from app.storage.database import FORMAT
from core.descriptors.descriptor import default_descriptor
from core.features.catalog import feature_mean, load_extractor
from tests.app.api import ids_of, listed, ok, problems, running, search, upload
from tests.app.pictures import SUBJECTS, picture
from tests.app.processes import wait_until

SAMPLES = Path(__file__).with_name("formats")
FORMATS = sorted(path.stem for path in SAMPLES.glob("*.zip"))


def observe(client):
    """Stored data and the order of results. Scores may differ in their last digits by CPU."""
    images = listed(client)
    session = ok(client.get("/v1/sessions/1"))
    queries = [{"positives": [1]}, {"positives": [4, 8], "negatives": [9]}]
    queries.append({"positives": [1], "filter": {"tags": ["été"], "metadata": {"n": 1}}})
    return {
        "images": images,
        "codes": [client.get(f"/v1/images/{each['id']}/code").content.hex() for each in images],
        "rankings": [ids_of(search(client, **query)) for query in queries],
        "session": [ids_of(session), session["round"], session["marks"]],
        "concepts": ok(client.get("/v1/concepts"))["items"],
    }


def is_within(old, new):
    """A later release may add fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def recorded(name):
    return json.loads((SAMPLES / f"{name}.json").read_text())


def comparable(observed, is_refitted):
    """A later engine may order the strangers otherwise, but the same subject must lead."""

    def loosely(ranking, leading):
        return [sorted(ranking[:leading]), sorted(ranking[leading:])]

    ranking, *session = observed["session"]
    return observed | {
        "rankings": list(map(loosely, observed["rankings"], (2, 0, 1))),
        "session": [loosely(ranking, 1), *session],
        "concepts": [
            each | {"up_to_date": False} if is_refitted else each for each in observed["concepts"]
        ],
    }


def assert_opens(settings, name):
    expected, is_refitted = recorded(name), name < "0014"
    with running(settings, key_required=True) as client:
        client.headers["Authorization"] = f"Bearer {expected.pop('key')}"
        found = observe(client)
        assert is_within(comparable(expected, is_refitted), comparable(found, False)), found
        for image in found["images"]:
            original = ok(client.get(f"/v1/images/{image['id']}/file")).content
            assert hashlib.sha256(original).hexdigest() == image["sha256"]
        cat, rocket = upload(client, {"a": picture("chelsea", 7), "b": picture("rocket", 7)})
        assert cat["id"] == 13
        tagged = [ok(client.get(f"/v1/images/{each['id']}"))["concepts"] for each in (cat, rocket)]
        assert tagged == [["cats"], []]
        assert ok(client.post("/v1/sessions/1/undo"))["round"] == 0
    assert problems(settings) == []


def test_the_current_format_has_a_sample():
    assert FORMAT in FORMATS


@pytest.mark.parametrize("name", FORMATS)
def test_a_data_folder_opens(name, tmp_path):
    with zipfile.ZipFile(SAMPLES / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    assert_opens(Settings(tmp_path), name)


def test_a_collection_from_before_regions_gains_them_and_keeps_all_else(tmp_path):
    with zipfile.ZipFile(SAMPLES / "0001.zip") as archive:
        archive.extractall(tmp_path)
    expected = recorded("0001")
    with running(Settings(tmp_path, regions=24)) as client:
        wait_until(lambda: all(each["box"] for each in search(client, positives=[1])["results"]))
        found = observe(client)
        for kept in ("images", "codes", "concepts"):
            assert is_within(comparable(expected, True)[kept], found[kept])
        assert is_within(expected["session"][1:], found["session"][1:])
        cat, rocket = upload(client, {"a": picture("chelsea", 7), "b": picture("rocket", 7)})
        tagged = [ok(client.get(f"/v1/images/{each['id']}"))["concepts"] for each in (cat, rocket)]
        assert tagged == [["cats"], []]
    assert problems(Settings(tmp_path)) == []


@pytest.mark.parametrize("name", FORMATS)
def test_a_backup_restores(name, settings):
    settings = replace(settings, features=None)
    restore(SAMPLES / f"{name}.zip", settings, keep_keys=True)
    assert_opens(settings, name)


@pytest.mark.parametrize("name", ["0001", "0010"])
@pytest.mark.parametrize("is_undone", [False, True])
def test_an_earlier_concept_tags_as_it_was_saved_whatever_was_taught_since(
    tmp_path, name, is_undone
):
    """The cats are 2, 6 and 10 and the rockets 4 and 8. A round that was undone leaves no trace."""
    with zipfile.ZipFile(SAMPLES / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / "collection.sqlite")) as database, database:
        database.executescript(f"""
            DELETE FROM marks WHERE {is_undone} AND round = 1;
            UPDATE marks SET retired = 2 WHERE positive;
            INSERT INTO marks (session_id, round, positive, image_id)
                VALUES (1, 2, 1, 8), (1, 2, 0, 2), (1, 2, 0, 6);
            UPDATE sessions SET round = 2, updated_at = '2099-01-01 00:00:00.000000';
        """)

    def cats():
        return [each["id"] for each in listed(client) if each["concepts"]]

    with running(Settings(tmp_path)) as client:
        before = cats()
        assert {2, 6} <= set(before)
        upload(client, {"a": picture("chelsea", 7), "b": picture("rocket", 7)})
        assert cats() == [*before, 13]
        assert not ok(client.get("/v1/concepts/1"))["up_to_date"]
    with running(Settings(tmp_path)) as client:
        assert ok(client.post("/v1/concepts", json={"name": "cats", "session_id": 1}))["up_to_date"]
        assert cats() == [4, 8, 14]


def test_an_earlier_audit_goes_on(tmp_path):
    with zipfile.ZipFile(SAMPLES / "0010.zip") as archive:
        archive.extractall(tmp_path)
    with running(Settings(tmp_path)) as client:
        waiting = ok(client.get("/v1/sessions/1/audit"))["ids"]
        drawn = ids_of(ok(client.post("/v1/sessions/1/audit", json={"size": 9})), "items")
        assert len(waiting) == 3 and drawn[:3] == waiting
        marks = {"positives": [10], "negatives": [each for each in drawn if each != 10]}
        estimate = ok(client.post("/v1/sessions/1/feedback", json=marks))["estimate"]
        assert (estimate["total"], estimate["judged"]) == ([3, 3], 7)


def test_what_an_interrupted_scan_of_format_0001_left_is_put_right(tmp_path):
    """Image 2 was edited twice, into 6 and then 10; image 3 was renamed, and image 12 deleted."""
    with zipfile.ZipFile(SAMPLES / "0001.zip") as archive:
        archive.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / "collection.sqlite")) as database, database:
        database.executescript("""
            UPDATE images SET uploaded = 0 WHERE id IN (2, 3, 6, 10);
            UPDATE images SET name = 'my cup' WHERE id = 3;
            INSERT INTO tags VALUES (2, 'kept');
            INSERT INTO superseded VALUES (2, 6), (6, 10);
            INSERT INTO files SELECT CAST('/p/' || id AS BLOB), '/p', 'file', sha256, '', '', id
                FROM images WHERE id IN (3, 10);
            INSERT INTO files VALUES (CAST('/p/12' AS BLOB), '/p', 'file', 'abc', '', '', NULL);
        """)
    with running(Settings(tmp_path)) as client:
        assert ids_of(ok(client.get("/v1/missing")), "items") == [2, 6]
        assert not {2, 6} & set(ids_of(search(client, positives=[1])))
        assert "kept" in ok(client.get("/v1/images/10"))["tags"]
        assert 10 in [mark["image_id"] for mark in ok(client.get("/v1/sessions/1"))["marks"]]
        assert {"name": "rocket", "images": 2} in ok(client.get("/v1/facets"))["folders"]
        with client.collection.store.database.read() as connection:
            assert pictures.with_id(connection, 3).named
            assert pictures.is_excluded(connection, "abc")


def test_a_stored_filter_keeps_its_meaning_beside_the_operators(tmp_path):
    with zipfile.ZipFile(SAMPLES / "0001.zip") as archive:
        archive.extractall(tmp_path)
    wanted = {"concepts": [], "metadata": {"size": {"in": 3}}}
    with closing(sqlite3.connect(tmp_path / "collection.sqlite")) as database, database:
        database.execute("UPDATE sessions SET filter = ?", [json.dumps(wanted)])
        database.execute("UPDATE images SET metadata = ? WHERE id = 4", ['{"size": {"in": 3}}'])
    with running(Settings(tmp_path)) as client:
        assert ids_of(ok(client.get("/v1/sessions/1"))) == [4]


def write_sample(folder):
    """A backup, with the snapshot added so that it also unpacks to a whole data folder."""
    sample = SAMPLES / f"{FORMAT}.zip"
    assert not sample.exists(), f"{sample} exists, and must never be rewritten"
    descriptor = default_descriptor(load_extractor("dinov2"), feature_mean("dinov2"), bits=128)
    descriptor.save(folder / "descriptor")
    with running(Settings(folder / "data", descriptor=folder / "descriptor", regions=8)) as client:
        for n in range(3):
            files = {
                f"{s}/{n}.jpg": picture(s, n, taken=f"2024:06:0{n + 1} 12:00:00") for s in SUBJECTS
            }
            upload(client, files, tags=["été"] * (n % 2), metadata=json.dumps({"n": n}))
        facts = {"caption": "Zoë", "rating": 4, "place": {"latitude": 1.5, "longitude": -2}}
        ok(client.patch("/v1/images/5", json=facts | {"external_id": "007"}))
        ok(client.post("/v1/sessions", json={"positives": [2, 6]}))
        crop = {"id": 2, "box": [0.1, 0.1, 0.9, 0.9]}
        judged = {"negatives": [1, 3, 12], "crops": [crop], "finished": [2]}
        ok(client.post("/v1/sessions/1/feedback", json=judged))
        ok(client.delete("/v1/images/12"))
        ok(client.post("/v1/sessions/1/audit", json={"size": 3}))
        ok(client.post("/v1/concepts", json={"name": "cats", "session_id": 1}))
        expected = observe(client) | {"key": client.keys.create_first()}
        backup(client.collection.store, folder / "backup.zip")
    unpacked = folder / "unpacked"
    shutil.unpack_archive(folder / "backup.zip", unpacked)
    with running(Settings(unpacked)):
        pass  # Stopping writes the snapshot.
    SAMPLES.mkdir(exist_ok=True)
    shutil.make_archive(SAMPLES / FORMAT, "zip", unpacked)
    sample.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(Path(scratch))
