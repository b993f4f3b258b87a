"""`add --manifest` and `add --tag`, and what becomes of records whose files lie in folders."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from app.cli.main import likethese
from app.ingestion.sources.folders.scan import FolderIndexer
from app.ingestion.sources.manifests.indexer import ManifestIndexer
from app.ingestion.sources.manifests.manifest import Manifest
from tests.app.api import in_step, listed, ok, problems, reencode, running, upload
from tests.app.pictures import picture
from tests.app.processes import wait_until
from tests.core.metadata import xmp
from tests.core.picture_files import SCENE, dng, saved

ROCKET, COFFEE, CAT = map(picture, ("rocket", "coffee", "chelsea"))


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    for name, content in {"a.jpg": ROCKET, "copy.jpg": ROCKET, "b.jpg": COFFEE}.items():
        (folder / name).write_bytes(content)
    return folder


def load(client, folder, *rows):
    """A row is an external id, a path and any more fields. Returns the counts that are not 0."""
    path = folder.parent / "manifest.jsonl"
    lines = (
        {"external_id": name, "path": f"shop/{file}", **dict(*more)} for name, file, *more in rows
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    manifest = Manifest(path, needs_paths=True)
    done = ManifestIndexer(client.collection.current, manifest, lambda: None, lambda _: None).run()
    return done.model_dump(exclude_defaults=True, exclude={"found"})


def scan(client, folder):
    """As a server that watches it does."""
    collection = client.collection
    FolderIndexer(collection.current, collection._pipeline, watching=True).sync([(folder, folder)])


def state(client, field=None):
    """By external id: that field, or else the names of its files and its bytes."""

    def files(image):
        names = [path.rpartition("/")[2] for path in image["paths"]]
        return (*names, ok(client.get(f"/v1/images/{image['id']}/file")).content)

    images = listed(client)
    found = {each["external_id"]: each[field] if field else files(each) for each in images}
    assert len(found) == len(images)
    return found


ROWS = [("A", "a.jpg"), ("A2", "a.jpg"), ("C", "copy.jpg"), ("B", "b.jpg")]


def test_records_follow_their_files_and_no_others(client, settings, shop, tmp_path):
    (shop / "copy.xmp").write_bytes(xmp("only c"))
    assert load(client, shop, *ROWS) == {"added": 4}
    scan(client, shop)
    assert load(client, shop, *ROWS) == {"unchanged": 4}
    ids = state(client, "id")
    assert state(client, "tags") == {"A": [], "A2": [], "C": ["only c"], "B": []}

    (shop / "a.jpg").write_bytes(COFFEE)
    (shop / "b.jpg").write_bytes(CAT)
    scan(client, shop)
    (shop / "a.jpg").rename(shop / "moved.jpg")
    scan(client, shop)
    (shop / "moved.xmp").write_bytes(xmp("both"))
    scan(client, shop)
    moved = ("moved.jpg", COFFEE)
    expected = {"A": moved, "A2": moved, "C": ("copy.jpg", ROCKET), "B": ("b.jpg", CAT)}
    assert state(client) == expected
    assert state(client, "tags") == {"A": ["both"], "A2": ["both"], "C": ["only c"], "B": []}

    (shop / "moved.jpg").rename(tmp_path / "away.jpg")
    (shop / "b.jpg").unlink()
    scan(client, shop)
    assert state(client).keys() == {"C"}
    (tmp_path / "away.jpg").rename(shop / "moved.jpg")
    (shop / "b.jpg").write_bytes(ROCKET)
    scan(client, shop)
    assert state(client) == expected | {"B": ("b.jpg", ROCKET)}
    assert state(client, "id") == ids
    assert problems(settings) == []


@pytest.mark.parametrize("leaving", ["A", "A2"])
def test_one_of_two_records_of_a_file_can_go_or_be_replaced(local, embedded, shop, leaving):
    [staying] = {"A", "A2"} - {leaving}
    load(local, shop, *ROWS)
    upload(local, {"new.jpg": CAT}, items=json.dumps([{"external_id": leaving}]))
    scan(local, shop)
    assert (state(local)[leaving], state(local)[staying]) == ((CAT,), ("a.jpg", ROCKET))
    assert load(local, shop, *ROWS) == {"updated": 1, "unchanged": 3}
    assert state(local)[leaving] == ("a.jpg", ROCKET)
    ok(local.post("/v1/images/delete", json={"external_ids": [staying, "C"]}))
    scan(local, shop)
    assert state(local) == {leaving: ("a.jpg", ROCKET), "B": ("b.jpg", COFFEE)}
    assert problems(embedded) == []


def test_a_manifest_takes_over_what_was_indexed_and_changes_only_what_it_gave(client, shop):
    scan(client, shop)
    [image_id] = [each["id"] for each in listed(client) if each["name"] == "b.jpg"]
    ok(client.patch(f"/v1/images/{image_id}", json={"tags": ["mine"], "metadata": {"own": 1}}))
    load(client, shop, *ROWS[:3], ("B", "b.jpg", {"tags": ["old"], "price": 1, "sale": True}))
    assert state(client, "id").keys() == {"A", "A2", "B", "C"}
    assert state(client, "id")["B"] == image_id

    rows = [("A", "b.jpg"), *ROWS[1:3], ("B", "a.jpg", {"tags": ["new"], "price": 2, "name": "N"})]
    assert load(client, shop, *rows) == {"updated": 2, "unchanged": 2}
    assert load(client, shop, *rows) == {"unchanged": 4}
    scan(client, shop)
    assert (state(client)["A"], state(client)["B"]) == (("b.jpg", COFFEE), ("a.jpg", ROCKET))
    said = [state(client, field)["B"] for field in ("id", "name", "tags", "metadata")]
    assert said == [image_id, "N", ["mine", "new"], {"own": 1, "price": 2}]
    assert ok(client.get("/v1/stats"))["missing"] == 0


def test_a_record_takes_in_the_picture_that_its_new_file_had_become(local, shop):
    load(local, shop, *ROWS)
    (shop / "new.jpg").write_bytes(CAT)
    scan(local, shop)
    ok(local.post("/v1/tags", json={"ids": [5], "add": ["mine"]}))
    load(local, shop, ("B", "new.jpg"))
    scan(local, shop)
    assert state(local, "id") == {"A": 1, "A2": 2, "C": 3, "B": 4}
    assert (state(local)["B"], state(local, "tags")["B"]) == (("new.jpg", CAT), ["mine"])


def test_a_copy_of_a_records_file_is_not_that_record(local, shop):
    load(local, shop, ("A", "a.jpg", {"cost": 1}), ("B", "b.jpg"))
    scan(local, shop)
    (shop / "copy.jpg").write_bytes(CAT)
    scan(local, shop)
    expected = {"A": ("a.jpg", ROCKET), "B": ("b.jpg", COFFEE), None: ("copy.jpg", CAT)}
    assert state(local) == expected
    assert state(local, "metadata")[None] == {}


def test_a_file_behind_a_link_is_the_one_that_a_scan_finds(local, shop, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "cat.jpg").write_bytes(CAT)
    (shop / "linked").symlink_to(elsewhere)
    load(local, shop, *ROWS, ("cat", "linked/cat.jpg"))
    scan(local, shop)
    assert None not in state(local)


def test_a_listed_raw_is_not_merged_into_its_jpeg(local, shop):
    (shop / "shot.dng").write_bytes(dng())
    load(local, shop, *ROWS, ("raw", "shot.dng"))
    (shop / "shot.jpg").write_bytes(saved(SCENE, "JPEG"))
    for _ in range(2):
        scan(local, shop)
    assert (state(local)["raw"][0], state(local)[None][0]) == ("shot.dng", "shot.jpg")


def test_a_watching_server_and_a_re_encoding_leave_records_as_they_are(embedded, shop):
    with running(embedded, [shop]) as client:
        load(client, shop, *ROWS)
        (shop / "a.jpg").write_bytes(CAT)
        wait_until(lambda: len(set(state(client, "sha256").values())) == 3)
        in_step(client)
        before = state(client)
    reencode(embedded, features="classic")
    with running(replace(embedded, features=None), [shop]) as client:
        in_step(client)
        assert state(client) == before
        assert before.keys() == {"A", "A2", "B", "C"}


def test_the_command_names_bad_rows_and_tags(local, embedded, shop):
    def add(*arguments):
        given = [*map(str, arguments), "--data", str(embedded.data), "--json"]
        return json.loads(CliRunner().invoke(likethese, ["add", *given]).stdout.splitlines()[-1])

    (shop / "broken.jpg").write_bytes(b"no picture")
    rows = ["a.jpg,007,5", "gone.jpg,G,1", "b.jpg,007,1", "broken.jpg,X,1", ".,D,1", "b.jpg,,2"]
    (shop / "list.csv").write_text("\n".join(["path,external_id,price", *rows]))
    done = add("--manifest", shop / "list.csv", "--tag", "listed")
    assert (done["added"], done["failed"]) == (2, 4)
    reasons = {each["name"].split(" (")[0]: each["reason"] for each in done["failures"]}
    assert reasons.keys() == {"line 3", "line 4", "line 5", "line 6"}
    assert reasons["line 4"] == "line 2 has the same external_id"
    assert state(local, "metadata") == {"007": {"price": 5}, None: {"price": 2}}

    done = add(shop, "--tag", "one", "--tag", "two", "--exclude", "b.jpg", "--exclude", "copy.jpg")
    assert done["unchanged"] == 1
    assert state(local, "tags") == {"007": ["listed", "one", "two"], None: ["listed"]}
