"""A library goes in, is taught a concept, and comes back out."""

import csv
import io
import json
import zipfile

import pytest
from click.testing import CliRunner

from app.cli.main import likethese
from app.storage import concepts
from tests.app.api import bearer, names, ok, refused, upload
from tests.app.pictures import picture, write_pictures
from tests.core.exiftool import exiftool, tags_in
from tests.core.picture_files import dng, saved, scene
from tests.core.test_sidecar_merging import LIGHTROOM

GPS = ["-GPSLatitude=46.5", "-GPSLatitudeRef=N", "-GPSLongitude=7.5", "-GPSLongitudeRef=E"]


def add(client, folder):
    client.collection.add([folder], lambda *_: None)
    return names(client)


def teach(client, right, wrong, name="launch"):
    session = ok(client.post("/v1/sessions", json={"positives": right, "negatives": wrong}))
    ok(client.post("/v1/concepts", json={"name": name, "session_id": session["id"]}))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def unzipped(response):
    with zipfile.ZipFile(io.BytesIO(ok(response).content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(client, **asked):
    return ok(client.post("/v1/sidecars", json=asked))


@pytest.fixture
def library(client, photos):
    """Both rockets are in a concept, and the second has a sidecar from Lightroom."""
    (photos / "rocket/1.XMP").write_text(LIGHTROOM)
    ids = add(client, photos)
    teach(client, *([ids[f"{kind}/{n}.jpg"] for n in (0, 1)] for kind in ("rocket", "coffee")))
    return ids


def test_old_and_new_keywords_come_out_together(client, photos):
    original, old = photos / "rocket/0.jpg", photos / "rocket/1.XMP"
    inside = ["-IPTC:Keywords=pad", "-XPKeywords=sky", "-HierarchicalSubject=Trips|Florida"]
    exiftool("-overwrite_original", *inside, *GPS, original)
    original.chmod(0o640)
    old.write_text(LIGHTROOM)
    old.chmod(0o660)
    ids = add(client, photos)
    rockets = [ids["rocket/0.jpg"], ids["rocket/1.jpg"]]
    teach(client, rockets, [ids["coffee/0.jpg"], ids["coffee/1.jpg"]])
    ok(client.post("/v1/tags", json={"ids": rockets, "add": ["best"]}))
    before, new = contents(photos), photos / "rocket/0.jpg.xmp"

    planned = write(client, dry_run=True)
    assert (planned["created"], planned["updated"]) == ([str(new)], [str(old)])
    assert contents(photos) == before
    assert write(client) == planned
    after = contents(photos)
    assert {name for name in after if after[name] != before.get(name)} == {
        "rocket/0.jpg.xmp",
        "rocket/1.XMP",
    }
    assert [each.stat().st_mode & 0o777 for each in (new, old)] == [0o640, 0o660]
    made, merged = tags_in(new, old)
    assert set(made["Subject"]) >= {"pad", "sky", "Florida", "best", "launch"}
    assert set(made["HierarchicalSubject"]) == {
        *("pad", "sky", "Trips|Florida", "best", "likethese|launch")
    }
    assert made["Confirmed"] == ["launch"] and "GPSLatitude" not in made
    assert merged["Subject"] == ["Anna", "R&D", "best", "launch"]
    assert (merged["GPSLatitude"], merged["Exposure2012"]) == (46.5, "+0.35")

    add(client, photos)
    assert "launch" not in ok(client.get(f"/v1/images/{rockets[0]}"))["tags"]
    assert write(client)["unchanged"] == 4 and contents(photos) == after

    ok(client.patch("/v1/concepts/1", json={"name": "lift-off"}))
    ok(client.post("/v1/sessions/1/feedback", json={"negatives": rockets[1:]}))
    ok(client.post("/v1/concepts", json={"name": "lift-off", "session_id": 1}))
    write(client)
    made, merged = tags_in(new, old)
    assert "lift-off" in made["Subject"] and "launch" not in made["Subject"]
    assert merged["Subject"] == ["Anna", "R&D", "best"]


def test_what_cannot_be_merged_is_named_and_left_alone(client, photos, library):
    ok(client.post("/v1/tags", json={"ids": list(library.values()), "add": ["all"]}))
    (photos / "rocket/1.XMP").write_text(LIGHTROOM[:-40])
    (photos / "coffee/0.jpg").write_bytes(picture("chelsea"))
    (photos / "elsewhere").write_text(LIGHTROOM)
    (photos / "coffee/1.jpg.xmp").symlink_to(photos / "elsewhere")
    upload(client, {"sent.jpg": picture("astronaut")})

    report = write(client)
    reasons = {each["path"]: each["reason"] for each in report["skipped"]}
    assert "not valid XMP" in reasons.pop(str(photos / "rocket/1.XMP"))
    assert "has changed" in reasons.pop(str(photos / "coffee/0.jpg"))
    assert (reasons, report["without_files"]) == ({}, 1)
    assert (photos / "rocket/1.XMP").read_text() == LIGHTROOM[:-40]
    assert (photos / "coffee/1.jpg.xmp").is_symlink()
    assert ">all<" in (photos / "elsewhere").read_text()
    found = unzipped(client.get("/v1/concepts/1/export?format=xmp"))
    assert "rocket/1.XMP" not in found and b"1.XMP: not valid XMP" in found["missing.txt"]


def test_two_pictures_with_one_stem_keep_their_keywords_apart(local, photos):
    (photos / "rocket/0.png").write_bytes(picture("chelsea", format="PNG"))
    (photos / "rocket/0.xmp").write_text(LIGHTROOM)
    ids = add(local, photos)
    ok(local.post("/v1/tags", json={"ids": [ids["rocket/0.png"]], "add": ["cat"]}))
    report = write(local, naming="stem")
    assert (report["created"], report["updated"]) == ([str(photos / "rocket/0.png.xmp")], [])
    assert tags_in(photos / "rocket/0.png.xmp")["Subject"] == ["Anna", "R&D", "cat"]


def test_a_raw_and_its_jpeg_share_the_sidecar_that_lightroom_reads(local, photos):
    (photos / "a.dng").write_bytes(dng())
    (photos / "a.JPG").write_bytes(saved(scene(), "JPEG"))
    ids = add(local, photos)
    assert "a.dng" not in ids
    ok(local.post("/v1/tags", json={"ids": [ids["a.JPG"]], "add": ["both"]}))
    assert write(local)["created"] == [str(photos / "a.xmp")]


def test_a_zip_of_originals_holds_the_raw_beside_a_jpeg(local, tmp_path):
    pair = {"a.JPG": saved(scene(), "JPEG"), "a.dng": dng()}
    (folder := tmp_path / "pair").mkdir()
    for name, content in pair.items():
        (folder / name).write_bytes(content)
    chosen = {"ids": [add(local, folder)["a.JPG"]], "format": "zip"}
    assert unzipped(local.post("/v1/export", json=chosen)) == {f"1-{n}": pair[n] for n in pair}
    (folder / "a.dng").write_bytes(b"something else")
    found = unzipped(local.post("/v1/export", json=chosen))
    assert "1-a.dng" not in found and b"a.dng has changed" in found["missing.txt"]


def test_a_tag_that_a_record_loses_does_not_come_back_from_its_sidecar(local, photos):
    image_id = add(local, photos)["rocket/0.jpg"]
    ok(local.patch(f"/v1/images/{image_id}", json={"external_id": "A", "tags": ["sale"]}))
    write(local)
    add(local, photos)
    again = {"0.jpg": (photos / "rocket/0.jpg").read_bytes()}
    upload(local, again, items='[{"external_id": "A", "tags": ["new"]}]')
    assert ok(local.get(f"/v1/images/{image_id}"))["tags"] == ["new"]


def test_a_zip_of_sidecars_lies_as_the_pictures_do(client, photos, library, tmp_path):
    before = contents(photos)
    found = unzipped(client.get("/v1/sessions/1/export?format=xmp"))
    assert list(found) == ["rocket/0.jpg.xmp", "places-left-out.txt"]
    assert found["places-left-out.txt"].endswith(b"\nrocket/1.XMP\n")
    with_place = unzipped(client.get("/v1/concepts/1/export?format=xmp&place=true"))
    assert contents(photos) == before
    write(client)
    written = ("rocket/0.jpg.xmp", "rocket/1.XMP")
    assert with_place == {name: (photos / name).read_bytes() for name in written}
    assert all(each in with_place["rocket/1.XMP"] for each in (b"Thun", b"crs:", b">launch<"))

    write_pictures(tmp_path / "more", ["astronaut"], 1)
    other = add(client, tmp_path / "more")["astronaut/0.jpg"]
    sent = [upload(client, {"../up/a.jpg": picture("chelsea", n)})[0]["id"] for n in range(2)]
    chosen = {"ids": [library["rocket/0.jpg"], other, *sent], "format": "xmp"}
    assert list(unzipped(client.post("/v1/export", json=chosen))) == [
        "photos/rocket/0.jpg.xmp",
        "more/astronaut/0.jpg.xmp",
        "up/a.jpg.xmp",
        f"up/{sent[1]}-a.jpg.xmp",
    ]


def test_a_place_goes_out_only_when_asked_for(local, photos):
    original = photos / "rocket/0.jpg"
    exiftool("-overwrite_original", *GPS, "-XMP:City=Thun", "-Comment=Thun", original)
    image_id = add(local, photos)["rocket/0.jpg"]
    for size in ("thumbnail", "preview"):
        (photos / size).write_bytes(ok(local.get(f"/v1/images/{image_id}/{size}")).content)
    held = [str(each) for each in tags_in(original, photos / "thumbnail", photos / "preview")]
    assert [("GPS" in each, "Thun" in each) for each in held] == [(1, 1), (0, 0), (0, 0)]
    for form in ("csv", "jsonl"):
        for asked in ({}, {"place": True}):
            text = ok(
                local.post("/v1/export", json={"ids": [image_id], "format": form, **asked})
            ).text
            assert ('"place"' in text, "latitude" in text) == (bool(asked),) * 2
    placeless = {"ids": [1], "format": "zip", "place": False}
    refused(local.post("/v1/export", json=placeless), 422, "unchanged")


def test_exports_tell_judgements_from_guesses(local):
    ids = [each["id"] for each in upload(local, {str(n): picture("rocket", n) for n in range(3)})]
    crop = {"id": ids[1], "box": [0.1, 0.2, 0.9, 1.0]}
    ok(local.post("/v1/sessions", json={"positives": ids[:1], "crops": [crop]}))
    ok(local.post("/v1/concepts", json={"name": "launch", "session_id": 1}))
    with local.collection.store.database.write() as connection:
        concepts.add_members(connection, 1, ids)  # Whatever so few examples would make of it.

    lines = ok(local.get("/v1/concepts/1/export?format=jsonl")).text.splitlines()
    fields = ("confirmed", "box_confirmed", "box", "confirmed_concepts")
    assert [[json.loads(line)[each] for each in fields] for line in lines] == [
        [True, False, None, ["launch"]],
        [True, True, crop["box"], ["launch"]],
        [False, False, None, []],
    ]
    rows = csv.DictReader(io.StringIO(ok(local.get("/v1/sessions/1/export")).text[1:]))
    assert {int(row["id"]) for row in rows if row["confirmed"] == "true"} == set(ids[:2])
    originals = zipfile.ZipFile(io.BytesIO(local.get("/v1/concepts/1/export?format=zip").content))
    assert [json.loads(each.comment)["confirmed"] for each in originals.infolist()] == [1, 1, 0]
    sidecars = unzipped(local.get("/v1/concepts/1/export?format=xmp"))
    assert [b"likethese:Guessed" in each for each in sidecars.values()] == [False, False, True]


def test_exports_of_matches_say_how_probable_each_is(local):
    files = {f"{name}{n}": picture(name, n) for name in ("rocket", "coffee") for n in range(3)}
    ids = [each["id"] for each in upload(local, files)]
    session = ok(local.post("/v1/sessions", json={"positives": ids[:2], "min_probability": 0}))
    ok(local.post("/v1/concepts", json={"name": "launch", "session_id": 1}))
    expected = dict.fromkeys(ids[:2], 1) | {r["id"]: r["probability"] for r in session["results"]}
    assert len(set(expected.values())) > 2
    for source in ("sessions", "concepts"):
        rows = csv.DictReader(io.StringIO(ok(local.get(f"/v1/{source}/1/export")).text[1:]))
        found = {int(row["id"]): float(row["probability"]) for row in rows}
        assert found == pytest.approx(expected, rel=1e-3)
    chosen = ok(local.post("/v1/export", json={"ids": ids[:1], "format": "jsonl"}))
    assert list(chosen.json().items())[-1] == ("probability", None)


def test_only_a_key_that_can_write_writes_sidecars(local):
    refused(local.post("/v1/sidecars", json={}, headers=bearer(local, can_write=False)), 403)
    refused(local.post("/v1/sidecars", json={"dryrun": True}), 422)


def test_the_commands(local, embedded, photos, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(likethese, [*map(str, arguments), "--data", str(embedded.data)])

    ids = list(add(local, photos).values())
    teach(local, ids[:2], ids[2:])
    assert "2 to create, 0 to update, 2 unchanged" in run("sidecars", "--dry-run").output
    assert not list(photos.rglob("*.xmp"))
    assert "0 created" in run("sidecars", "--filter", '{"tags": ["none"]}').output
    assert run("sidecars").exit_code == 0
    broken, _ = photos.rglob("*.xmp")
    broken.write_text("<")
    again = run("sidecars")
    assert again.exit_code == 1 and f"skipped: {broken}" in again.output
    run("session", "export", 1, "--format", "xmp", "--out", tmp_path / "a.zip")
    run("duplicates", "--export", tmp_path / "b.xmp.zip")
    assert run("session", "export", 1, "--format", "zip").stdout_bytes.startswith(b"PK")
    for name in ("a.zip", "b.xmp.zip"):
        assert zipfile.ZipFile(tmp_path / name).namelist()[0].endswith(".jpg.xmp")
