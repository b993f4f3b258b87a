"""Sidecars are shared with other programs and other collections, and harm none of them."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from app.maintenance.archive import backup, restore
from app.settings import Settings
from core.exports.keywords import Lists
from core.exports.packet import Packet
from tests.app.api import listed, new_collection, ok, running, upload
from tests.app.pictures import picture
from tests.app.test_giving_back import GPS, add, teach, unzipped, write
from tests.core.exiftool import exiftool, tags_in
from tests.core.metadata import takeout, with_segment, xmp
from tests.core.picture_files import dng, saved, scene
from tests.core.test_sidecar_merging import LIGHTROOM

FACE = "-RegionInfo={RegionList=[{Name=Anna,Type=Face,Area={X=0.5,Y=0.5,W=0.1,H=0.2}}]}"


@pytest.fixture
def original(tmp_path):
    (tmp_path / "library").mkdir()
    (path := tmp_path / "library/a.jpg").write_bytes(picture("rocket"))
    return path


@pytest.fixture
def sidecar(original):
    return original.with_name("a.jpg.xmp")


def edit(path, *changes):
    exiftool("-overwrite_original", *changes, path)


def scanned(client, original):
    add(client, original.parent)
    [image] = listed(client)
    return image


def test_a_keyword_goes_when_a_program_takes_it_out_of_the_lists_that_it_knows(
    local, original, sidecar
):
    def tags(*changes):
        edit(sidecar, *changes)
        return " ".join(scanned(local, original)["tags"])

    sidecar.write_bytes(xmp("a", "b", "c", "flat", lr_hierarchicalSubject=["a", "b", "Up|c"]))
    assert tags("-Rating=1") == "Up a b c flat"
    assert tags("-TagsList=a", "-TagsList=Up/c", "-TagsList=new") == "Up a c flat new"  # Immich
    assert tags("-Subject+=d", "-HierarchicalSubject+=d") == "Up a c d flat new"  # Lightroom
    assert tags("-Subject-=a", "-HierarchicalSubject-=a") == "Up c d flat new"
    assert tags("-TagsList-=Up/c", "-TagsList+=b") == "b d flat new"


def change(client, **fields):
    ok(client.patch("/v1/images/1", json=fields))
    return write(client)


def lists(sidecar):
    return Lists.of(Packet(sidecar.read_bytes()))


def said(path, *names):
    found = tags_in(path)
    return [found.get(name) for name in names]


def exported(client, folder, **asked):
    reply = client.post("/v1/export", json={"ids": [1], "format": "xmp", **asked})
    [content] = unzipped(reply).values()
    (folder / "exported.xmp").write_bytes(content)
    return folder / "exported.xmp"


def test_a_new_sidecar_repeats_the_original_but_for_its_place(local, original, sidecar):
    inside = ["-XMP:Description=Lift-off", "-XMP:Description-de=Start", "-XMP:Rating=4", FACE]
    inside += ["-XMP:Rights=CC0", "-XMP:Label=Red", "-XMP:City=Thun", "-XMP:GPSLatitude=46.5"]
    inside += ["-IPTC:Credit=NASA", "-IPTC:City=Thun", "-EXIF:Artist=Zoë", *GPS]
    edit(original, *inside)
    before = scanned(local, original)
    assert write(local)["created"] == []
    change(local, tags=[*before["tags"], "best"])
    names = ("Description", "Description-de", "Rating", "Rights", "Label", "RegionInfo", "Credit")
    assert said(sidecar, *names) == said(original, *names) and all(said(sidecar, *names))
    assert said(sidecar, "Creator", "Validate") == [["Zoë"], "0 0 0"]
    assert not re.search("GPS|Thun", sidecar.read_text())
    assert scanned(local, original) == before | {"tags": [*before["tags"], "best"]}
    assert write(local)["unchanged"] == 1


@pytest.mark.parametrize("field", ["IPTC:Caption-Abstract", "EXIF:ImageDescription"])
def test_a_caption_outside_xmp_is_repeated_too(local, original, sidecar, field):
    edit(original, f"-{field}=Lift-off", "-EXIF:Copyright=CC0")
    scanned(local, original)
    change(local, tags=["best"])
    assert said(sidecar, "Description", "Rights") == ["Lift-off", "CC0"]


def test_what_a_sidecar_only_repeats_follows_the_original(local, original, sidecar):
    edit(original, "-XMP:Description=First", "-XMP:Rating=1", "-Subject=stays", "-Subject=goes")
    scanned(local, original)
    change(local, tags=["stays", "goes", "best"])
    edit(sidecar, "-Rating=2")
    scanned(local, original)
    edit(original, "-XMP:Description=Second", "-XMP:Rating=3", "-Subject-=goes")
    image = scanned(local, original)
    assert (image["caption"], image["rating"], image["tags"]) == ("Second", 2, ["best", "stays"])
    write(local)
    assert said(sidecar, "Description", "Rating", "Subject") == ["Second", 2, ["stays", "best"]]
    edit(original, "-XMP:Description=Third")
    assert scanned(local, original)["caption"] == "Third"


def test_a_new_sidecar_does_not_revive_what_was_overruled(local, original, sidecar):
    stale = ["-XMP:Description=Old", "-XMP:DateCreated=2001:01:01", "-XMP:Orientation#=6"]
    stale += ["-XMP-crs:AlreadyApplied=True", "-XMP-crs:Exposure2012=1", "-LastKeywordXMP=old"]
    edit(original, *stale, "-EXIF:Orientation#=1", "-EXIF:DateTimeOriginal=2017:07:14 12:00:00")
    original.with_name("a.jpg.json").write_bytes(takeout(description="Newer"))
    before = scanned(local, original)
    change(local, tags=["best"])
    assert scanned(local, original) == before | {"tags": ["best"]}
    assert said(sidecar, "Description", "DateCreated") == ["Newer", "2017:07:14 12:00:00"]
    assert not re.search("Orientation|crs:[A-Z]|LastKeyword", sidecar.read_text())


def test_a_new_sidecar_repeats_the_raw_and_extended_xmp(local, original):
    original.with_suffix(".dng").write_bytes(dng())
    edit(original.with_suffix(".dng"), "-XMP-crs:Exposure2012=1", "-XMP:Rights=CC0")
    more = xmp(xmp_Label="Red").replace(b"rdf:", b"r:").replace(b":rdf=", b":r=")
    segment = b"http://ns.adobe.com/xmp/extension/\0" + bytes(40) + more
    original.write_bytes(with_segment(saved(scene(), "JPEG"), 0xE1, segment))
    scanned(local, original)
    change(local, tags=["best"])
    assert said(original.with_suffix(".xmp"), "Exposure2012", "Rights", "Label") == [
        1,
        "CC0",
        "Red",
    ]


def test_a_sidecar_that_an_earlier_release_made_is_completed(local, original, sidecar):
    edit(original, "-XMP:Rights=CC0")
    old = xmp("old", "cat", lr_hierarchicalSubject=["old", "likethese|cat"])
    sidecar.write_bytes(old.replace(b"<x:xmpmeta", b'<x:xmpmeta x:xmptk="likethese"'))
    scanned(local, original)
    assert change(local, tags=[])["updated"] == [str(sidecar)]
    # Nothing says who wrote these keywords.
    assert said(sidecar, "Rights", "Subject") == ["CC0", ["old", "cat"]]
    assert write(local)["unchanged"] == 1


def test_what_is_set_here_is_written_once(local, original, sidecar):
    edit(original, "-XMP:Description=Inside", "-XMP:Description-de=Innen", "-XMP:Rating=1")
    scanned(local, original)
    caption, place = "<Ours> &\nmore", {"latitude": -46.5, "longitude": 7.25}
    change(local, caption=caption, rating=5, taken_at="2020-02-03T04:05:06", place=place)
    names = ("Description", "Description-de", "Rating", "DateTimeOriginal", "GPSLatitude")
    assert said(sidecar, *names) == [caption, "Innen", 5, "2020:02:03 04:05:06", None]
    with_place = exported(local, original.parents[1], place=True)
    assert said(with_place, "GPSLatitude", "GPSLongitude") == [-46.5, 7.25]

    edit(sidecar, "-Rating=3")
    scanned(local, original)
    assert write(local)["unchanged"] == 1
    change(local, reset=["caption", "rating", "taken_at"])
    assert said(sidecar, *names) == ["Inside", "Innen", 3, None, None]
    change(local, caption=None, rating=None)
    assert said(sidecar, *names) == ["", None, 0, None, None]
    assert write(local)["unchanged"] == 1


def test_a_rating_changes_nothing_else_in_a_sidecar(local, original, sidecar):
    sidecar.write_text(LIGHTROOM)
    scanned(local, original)
    change(local, rating=2)
    added = r"\s*(<xmp:Rating .*>2</xmp:Rating>|<likethese:Written.*</likethese:Written>)"
    assert re.subn(added, "", sidecar.read_text(), flags=re.DOTALL) == (LIGHTROOM, 2)


def test_an_uploads_sidecar_says_what_came_with_it(client, original, tmp_path):
    edit(original, "-XMP:Rights=CC0", "-HierarchicalSubject=Trips|Florida")
    sent = xmp(
        *("Anna", "gone"),
        lr_hierarchicalSubject=["People|Anna", "People|gone"],
        digiKam_TagsList=["People/Anna", "People/gone"],
        dc_description="Lift-off",
        xmp_Rating=4,
        exif_DateTimeOriginal="2020-02-03T04:05:06",
        exif_GPSLatitude="46,30N",
        exif_GPSLongitude="7,30W",
    )
    upload(client, {"a.jpg": original.read_bytes(), "a.jpg.xmp": sent})
    ok(client.post("/v1/tags", json={"ids": [1], "add": ["best"], "remove": ["gone"]}))
    names = ("Description", "Rating", "DateTimeOriginal", "Rights", "GPSLongitude")
    expected = ["Lift-off", 4, "2020:02:03 04:05:06", "CC0"]
    assert said(made := exported(client, tmp_path), *names) == [*expected, None]
    assert lists(made).lightroom == ["People|Anna", "Trips|Florida", "best"]
    assert lists(made).digikam == ["People/Anna", "Trips/Florida", "best"]
    assert said(exported(client, tmp_path, place=True), *names) == [*expected, -7.5]


def test_a_tag_is_withdrawn_only_if_it_was_written_from_here(local, original, sidecar):
    sidecar.write_bytes(xmp("theirs", digiKam_TagsList=["theirs"]))
    scanned(local, original)
    ok(local.post("/v1/tags", json={"ids": [1], "add": ["theirs", "ours", "Up|down", "typo"]}))
    write(local)
    scanned(local, original)
    change(local, tags=["Typo", "Up", "down"])
    assert lists(sidecar) == (["theirs", "Typo"],) * 3
    assert scanned(local, original)["tags"] == ["Typo"]


def test_two_collections_keep_each_others_keywords(local, photos):
    def keywords():
        return sorted(lists(photos / "rocket/0.jpg.xmp").lightroom)

    ids, other = add(local, photos), new_collection(local, "other")
    with local.collections.using(local.collections.stores.require("other")) as collection:
        collection.add([photos], lambda *_: None)
    rockets, cups = ([ids[f"{kind}/{n}.jpg"] for n in (0, 1)] for kind in ("rocket", "coffee"))
    for client, name in ((local, "a"), (other, "b")):
        teach(client, rockets, cups, "both")
        teach(client, rockets, cups, name)
        ok(client.post("/v1/tags", json={"ids": rockets, "add": ["shared", f"tag {name}"]}))
        write(client)
    concepts = ["likethese|a", "likethese|b", "likethese|both"]
    assert write(local)["updated"] == write(other)["updated"] == []
    assert keywords() == [*concepts, "shared", "tag a", "tag b"]
    assert sorted(tags_in(photos / "rocket/0.jpg.xmp")["Confirmed"]) == ["a", "b", "both"]

    for client, left in ((local, [*concepts[1:], "shared", "tag b"]), (other, [])):
        for number in (1, 2):
            ok(client.delete(f"/v1/concepts/{number}"))
        ok(client.patch(f"/v1/images/{rockets[0]}", json={"tags": []}))
        write(client)
        assert keywords() == left
    assert lists(photos / "rocket/0.jpg.xmp").flat == []


def test_a_restored_collection_withdraws_what_it_wrote(local, original, sidecar, tmp_path):
    scanned(local, original)
    change(local, tags=["early"])
    backup(local.collection.store, tmp_path / "backup.zip")
    change(local, tags=["early", "late"])
    restore(tmp_path / "backup.zip", Settings(tmp_path / "restored"))
    with running(Settings(tmp_path / "restored")) as restored:
        change(restored, tags=[])
    assert lists(sidecar).flat == ["late"]  # Nobody removed it.


@pytest.mark.parametrize("scans_first", [False, True])
def test_what_another_program_took_out_is_not_written_again(local, original, sidecar, scans_first):
    every = ["a", "b", "c"]
    sidecar.write_bytes(xmp(*every, lr_hierarchicalSubject=every, digiKam_TagsList=every))
    scanned(local, original)
    change(local, tags=[*every, "typed", "also"])
    edit(sidecar, "-TagsList-=a", "-TagsList-=typed")
    for word in ("b", "also"):
        edit(sidecar, f"-TagsList-={word}", f"-Subject-={word}", f"-HierarchicalSubject-={word}")
    if scans_first:
        assert scanned(local, original)["tags"] == ["also", "c", "typed"]
    ok(local.post("/v1/tags", json={"ids": [1], "add": ["new"]}))
    write(local)
    assert lists(sidecar).digikam == ["c", "new"]
    assert lists(sidecar).flat == ["a", "c", "typed", "new"]
    assert write(local, rewrite=True)["updated"] == [str(sidecar)]
    assert lists(sidecar).digikam == ["c", "new", "also", "typed"]
    assert write(local, rewrite=True)["unchanged"] == 1


def test_the_next_run_clears_away_what_a_killed_one_left(local, original):
    left, theirs = (original.with_name(f"{n}.0123abcd.partial") for n in ("a.jpg.xmp", "film.mp4"))
    left.touch(), theirs.touch()
    scanned(local, original)
    write(local, dry_run=True)
    assert left.exists()
    write(local)
    assert not left.exists() and theirs.exists()


KILLED_AS_IT_SYNCS = """
import os, pathlib, signal, sys
from core.exports import sidecar_file
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
sidecar_file.write(path := pathlib.Path(sys.argv[1]), b"new", b"old", path)
"""


def test_a_kill_leaves_nothing_among_the_photos(original, sidecar):
    try:
        os.close(os.open(original.parent, os.O_TMPFILE | os.O_RDWR))
    except (AttributeError, OSError):
        pytest.skip("this file system has no files without names")
    sidecar.write_bytes(b"old")
    done = subprocess.run([sys.executable, "-c", KILLED_AS_IT_SYNCS, sidecar], check=False)
    assert done.returncode == -signal.SIGKILL and sidecar.read_bytes() == b"old"
    assert set(original.parent.iterdir()) == {original, sidecar}


def test_the_manuals_exiftool_line_reaches_every_picture(local, original):
    folder = original.parent
    kinds = {"b.JPEG": "JPEG", "c.png": "PNG", "d.tif": "TIFF", "e.tiff": "TIFF", "f.jpg": "JPEG"}
    for number, (name, kind) in enumerate(kinds.items()):
        (folder / name).write_bytes(picture("coffee", number, format=kind))
    (folder / "g.dng").write_bytes(dng())
    (folder / "f.xmp").write_bytes(xmp())
    (folder / "c.XMP").write_bytes(xmp())
    ids = add(local, folder)
    for name, image_id in ids.items():
        ok(local.patch(f"/v1/images/{image_id}", json={"tags": [name]}))
    write(local)
    (folder / "h.tif").write_bytes(picture("chelsea", format="TIFF"))
    (folder / "h.xmp").write_bytes(xmp("of the RAW"))
    (folder / "h.NEF").write_bytes(dng())
    page = Path(__file__).parents[2] / "docs/reference/exports.md"
    manual = page.read_text().replace("\\\n", "")
    [line] = re.findall(r"^exiftool (.*) ~/Pictures$", manual, re.MULTILINE)
    exiftool(*shlex.split(line), folder)
    found = tags_in(*(folder / name for name in ids))
    assert [each["Subject"] for each in found] == [[name] for name in ids]
    assert "Subject" not in tags_in(folder / "h.tif")
